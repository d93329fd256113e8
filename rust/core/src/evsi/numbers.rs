//! The value of one label where the answer is a number.
//!
//! A target's number is believed to be normal, with mean m and deviation s. A label elsewhere
//! moves m by a normal amount of deviation t, its *move*, and leaves `s' = sqrt(s^2 - t^2)`.
//! Under each [`Loss`] the best estimate is `m + lean * s`, and the label gains
//!
//! ```text
//! squared     c t^2
//! absolute    c (s - s')
//! threshold   the fall in the expected cost of a wrong side, by a bivariate normal integral
//! ```
//!
//! ```
//! use labelworth_core::evsi::{Loss, Shape};
//!
//! let loss = Loss::new(Shape::Squared, 1.0, 1.0)?;
//! // One target of mean 3 and deviation 2, and a candidate that would move its mean by 0.5.
//! let gains = loss.gains(&[3.0, 2.0], &[1.0], &[0.5])?;
//! assert!((gains[0] - 0.25).abs() < 1e-12);
//! # Ok::<(), labelworth_core::evsi::Error>(())
//! ```

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use rayon::prelude::*;

use super::{CANDIDATES_PER_JOB, Error, check_amounts, check_length, check_range};

/// A decision that takes a move of this many deviations to turn is as good as settled.
const OUT_OF_REACH: f64 = 6.0;
/// Half of the nodes of twelve-point Gauss-Legendre quadrature, with their weights.
const QUADRATURE: [(f64, f64); 6] = [
    (0.125_233_408_511_468_9, 0.249_147_045_813_402_8),
    (0.367_831_498_998_180_2, 0.233_492_536_538_354_8),
    (0.587_317_954_286_617_5, 0.203_167_426_723_065_9),
    (0.769_902_674_194_304_7, 0.160_078_328_543_346_2),
    (0.904_117_256_370_474_9, 0.106_939_325_995_318_4),
    (0.981_560_634_246_719_2, 0.047_175_336_386_511_8),
];

/// How a loss grows with the error.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shape {
    /// As its square.
    Squared,
    /// As its size.
    Absolute,
    /// All at once, when the estimate and the truth are on different sides of this number.
    Threshold(f64),
}

/// What an error in a number costs.
#[derive(Debug, Clone, Copy)]
pub struct Loss {
    shape: Shape,
    too_high: f64,
    too_low: f64,
    lean: f64,
}

fn density(z: f64) -> f64 {
    (-z * z / 2.0).exp() / TAU.sqrt()
}

fn below(z: f64) -> f64 {
    libm::erfc(-z * FRAC_1_SQRT_2) / 2.0
}

/// The mean of `max(z - v, 0)` for a standard normal v.
fn excess(z: f64) -> f64 {
    z * below(z) + density(z)
}

/// The probability that two standard normals of this correlation are below `h` and `k`: Sheppard's
/// integral over the angle whose sine is the correlation.
fn both_below(h: f64, k: f64, correlation: f64) -> f64 {
    let half = correlation.asin() / 2.0;
    let height = |node: f64| {
        let sine = (half * (1.0 + node)).sin();
        ((2.0 * h * k * sine - h * h - k * k) / (2.0 * (1.0 - sine * sine))).exp()
    };
    let area = |&(node, weight): &(f64, f64)| weight * (height(node) + height(-node));
    below(h) * below(k) + half * QUADRATURE.iter().map(area).sum::<f64>() / TAU
}

/// Where a rising function passes zero.
fn root(rising: impl Fn(f64) -> f64) -> f64 {
    let (mut middle, mut step) = (0.0, 20.0);
    for _ in 0..64 {
        let value = rising(middle);
        if value == 0.0 {
            break;
        }
        middle -= step * value.signum();
        step /= 2.0;
    }
    middle
}

fn beliefs_of(beliefs: &[f64]) -> Result<&[[f64; 2]], Error> {
    let (rows, _) = beliefs.as_chunks();
    check_length("beliefs", beliefs.len(), 2 * rows.len())?;
    let range = "a finite mean and a deviation above zero";
    check_range("beliefs", range, rows, |[mean, deviation]: [f64; 2]| {
        mean.is_finite() && deviation.is_finite() && deviation > 0.0
    })?;
    Ok(rows)
}

impl Loss {
    /// `too_high` multiplies the loss where the estimate is above the truth, `too_low` where not.
    pub fn new(shape: Shape, too_high: f64, too_low: f64) -> Result<Self, Error> {
        let costs = [too_high, too_low];
        check_range("costs", "finite and above zero", &costs, |cost| {
            cost > 0.0 && cost.is_finite()
        })?;
        if let Shape::Threshold(at) = shape {
            check_range("the threshold", "finite", &[at], f64::is_finite)?;
        }
        let slope = if shape == Shape::Squared {
            excess
        } else {
            below
        };
        Ok(Self {
            shape,
            too_high,
            too_low,
            lean: root(|z| too_high * slope(z) - too_low * slope(-z)),
        })
    }

    /// How many deviations above the mean the best estimate lies.
    pub fn lean(&self) -> f64 {
        self.lean
    }

    /// The expected loss of the best estimate, for each (mean, deviation) of `beliefs`.
    /// Knowing the number would save all of it.
    pub fn risks(&self, beliefs: &[f64]) -> Result<Vec<f64>, Error> {
        let risk = |&[mean, deviation]: &[f64; 2]| self.risk(mean, deviation);
        Ok(beliefs_of(beliefs)?.iter().map(risk).collect())
    }

    fn risk(&self, mean: f64, deviation: f64) -> f64 {
        let sides = |part: fn(f64) -> f64| {
            self.too_high * part(self.lean) + self.too_low * part(-self.lean)
        };
        match self.shape {
            Shape::Squared => sides(|z| z * excess(z) + below(z)) * deviation * deviation,
            Shape::Absolute => sides(excess) * deviation,
            Shape::Threshold(at) => {
                let k = (at - mean) / deviation;
                (self.too_high * below(k)).min(self.too_low * below(-k))
            }
        }
    }

    /// What a label saves of a target's `risk`, if it moves the mean by this share of a deviation.
    fn gain(&self, [mean, deviation]: [f64; 2], risk: f64, share: f64) -> f64 {
        let settled = share * share;
        let left = (1.0 - settled).sqrt();
        match self.shape {
            Shape::Squared => risk * settled,
            Shape::Absolute => risk * settled / (1.0 + left),
            Shape::Threshold(at) => {
                let k = (at - mean) / deviation;
                let h = (k - self.lean * left) / share;
                if share == 0.0 || h.abs() > OUT_OF_REACH {
                    return 0.0;
                }
                let both = both_below(h, k, share);
                let after = self.too_high * (below(k) - both) + self.too_low * (below(h) - both);
                (risk - after).clamp(0.0, risk)
            }
        }
    }

    /// Each candidate's weighted gain.
    ///
    /// `beliefs` has a mean and a deviation for each target, and `weights` its p(x). `moves` has a
    /// row over the targets for each candidate. A move beyond a target's deviation counts as that.
    pub fn gains(
        &self,
        beliefs: &[f64],
        weights: &[f64],
        moves: &[f32],
    ) -> Result<Vec<f64>, Error> {
        let risks = self.risks(beliefs)?;
        let beliefs = beliefs_of(beliefs)?;
        check_length("weights", weights.len(), beliefs.len())?;
        check_amounts("weights", weights)?;
        check_range("moves", "finite", moves, f32::is_finite)?;
        let width = weights.len().max(1);
        check_length("moves", moves.len(), moves.len() / width * weights.len())?;
        let total = |row: &[f32]| {
            let gain = |(x, step): (usize, &f32)| {
                let share = (f64::from(step.abs()) / beliefs[x][1]).min(1.0);
                weights[x] * self.gain(beliefs[x], risks[x], share)
            };
            row.iter().enumerate().map(gain).sum()
        };
        let rows = moves.par_chunks(width).with_min_len(CANDIDATES_PER_JOB);
        Ok(rows.map(total).collect())
    }
}
