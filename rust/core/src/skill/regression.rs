//! The two-parameter algebra that both models share.

/// Kept away from 0 and 1, so that its logarithms are finite.
pub(super) fn sigmoid(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit.clamp(-30.0, 30.0)).exp())
}

/// A symmetric matrix over (skill, slope).
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Symmetric {
    pub skill: f64,
    pub cross: f64,
    pub slope: f64,
}

impl Symmetric {
    pub fn diagonal(skill: f64, slope: f64) -> Self {
        Self {
            skill,
            cross: 0.0,
            slope,
        }
    }

    /// Adds `weight` times the outer product of `(1, ease)`.
    pub fn add(&mut self, weight: f64, ease: f64) {
        self.skill += weight;
        self.cross += weight * ease;
        self.slope += weight * ease * ease;
    }

    /// The inverse of a positive definite matrix, kept finite where rounding makes it singular.
    pub fn inverse(self) -> Self {
        let product = self.skill * self.slope;
        let determinant = (product - self.cross * self.cross).max(1e-12 * product);
        Self {
            skill: self.slope / determinant,
            cross: -self.cross / determinant,
            slope: self.skill / determinant,
        }
    }

    pub fn times(self, [x, y]: [f64; 2]) -> [f64; 2] {
        [
            self.skill * x + self.cross * y,
            self.cross * x + self.slope * y,
        ]
    }

    /// The variance along `direction`, if this is a covariance.
    pub fn along(self, direction: [f64; 2]) -> f64 {
        let [x, y] = self.times(direction);
        (x * direction[0] + y * direction[1]).max(0.0)
    }
}

/// A Gaussian posterior over one solution's skill and slope.
#[derive(Debug, Clone, Copy)]
pub(super) struct Line {
    pub skill: f64,
    pub slope: f64,
    pub covariance: Symmetric,
}

/// How a parameter is spread over the solutions.
#[derive(Debug, Clone, Copy)]
pub(super) struct Population {
    pub mean: f64,
    pub variance: f64,
}

impl Population {
    /// From each evaluated solution's posterior `(mean, variance)`, and `weight` assumed
    /// solutions with the variance of `start`. Those keep a lucky start from ending exploration.
    pub fn of(posteriors: &[(f64, f64)], start: Self, weight: f64) -> Self {
        if posteriors.is_empty() {
            return start;
        }
        let count = posteriors.len() as f64;
        let mean = posteriors.iter().map(|p| p.0).sum::<f64>() / count;
        let squares: f64 = posteriors.iter().map(|p| (p.0 - mean).powi(2) + p.1).sum();
        Self {
            mean,
            variance: (squares + weight * start.variance) / (count + weight),
        }
    }
}
