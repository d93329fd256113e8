//! Temperature scaling with class biases: the slope and biases of a softmax that fit some labels.
//!
//! The negative log posterior is convex. Newton's method minimises it, and conjugate gradients find
//! each step, so that its cost grows only linearly with the classes. A *point* is the biases
//! followed by the slope.

use multiversion::multiversion;

use super::softmax::softmax;
use crate::evsi::Error;
use crate::evsi::checks::{check_length, check_range};

const MAX_STEPS: usize = 50;
/// The last step is the first whose product with the gradient is below this.
const TOLERANCE: f64 = 1e-5;
/// Conjugate gradients stop once the squared residual has fallen to this share.
const STEP_TOLERANCE: f64 = 1e-4;

/// A gamma prior on the slope, and a normal one on each bias.
#[derive(Debug, Clone, Copy)]
pub struct SoftmaxPrior<'a> {
    /// The most probable point.
    pub mode: &'a [f64],
    /// The deviation of the slope, relative to its mode.
    pub slope_sd: f64,
    /// The deviation of each bias.
    pub bias_sd: f64,
}

/// A point, with what it predicts and its negative log posterior.
struct Fit {
    point: Vec<f64>,
    probabilities: Vec<f64>,
    loss: f64,
}

impl SoftmaxPrior<'_> {
    /// The most probable point, given a row of `means` and a class for each labelled item.
    pub fn fit(self, means: &[f64], classes: &[i64], start: &[f64]) -> Result<Vec<f64>, Error> {
        let width = self.mode.len().saturating_sub(1).max(1);
        check_length("the mode", self.mode.len(), width + 1)?;
        check_length("the start", start.len(), width + 1)?;
        check_length("means", means.len(), classes.len() * width)?;
        check_range("means", "finite", means, f64::is_finite)?;
        check_range("classes", "a class", classes, |at| (at as usize) < width)?;
        let scales = [self.slope_sd, self.bias_sd, self.mode[width], start[width]];
        check_range("slopes and deviations", "above zero", &scales, |x| x > 0.0)?;

        let mut fit = self.evaluate(means, classes, start.to_vec())?;
        for _ in 0..MAX_STEPS {
            let (step, fall) = newton_step(self, means, classes, &fit);
            let moved = |size: f64| -> Vec<f64> {
                let pairs = fit.point.iter().zip(&step);
                pairs.map(|(here, step)| here - size * step).collect()
            };
            if fall < TOLERANCE {
                return Ok(moved(1.0));
            }
            let mut better = None;
            for halvings in 0..40 {
                let trial = self.evaluate(means, classes, moved(0.5_f64.powi(halvings)))?;
                // The loss of a negative slope is NaN.
                if trial.loss <= fit.loss {
                    better = Some(trial);
                    break;
                }
            }
            let Some(better) = better else { break };
            fit = better;
        }
        Ok(fit.point)
    }

    fn evaluate(self, means: &[f64], classes: &[i64], point: Vec<f64>) -> Result<Fit, Error> {
        let width = point.len() - 1;
        let (biases, slope) = (&point[..width], point[width]);
        let mut probabilities = vec![0.0; means.len()];
        softmax(means, slope, biases, &mut probabilities)?;
        let rows = probabilities.chunks(width).zip(classes);
        let own = rows.map(|(row, &class)| row[class as usize].max(f64::MIN_POSITIVE));
        let offsets = biases.iter().zip(self.mode).map(|(bias, mode)| bias - mode);
        let loss = offsets.map(|x| (x / self.bias_sd).powi(2)).sum::<f64>() / 2.0
            + (slope / self.mode[width] - slope.ln()) / self.slope_sd.powi(2)
            - own.map(f64::ln).sum::<f64>();
        Ok(Fit {
            point,
            probabilities,
            loss,
        })
    }
}

#[inline(always)]
fn dot(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(a, b)| a * b).sum()
}

#[inline(always)]
fn add_scaled(sums: &mut [f64], factor: f64, values: &[f64]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += factor * value;
    }
}

/// The step to subtract from the point, and its product with the gradient.
///
/// The Hessian is `diagonal`, less the probabilities' Gram matrix, bordered by `cross`.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq+avx512bw", "x86_64+avx2"))]
fn newton_step(
    prior: SoftmaxPrior<'_>,
    means: &[f64],
    classes: &[i64],
    fit: &Fit,
) -> (Vec<f64>, f64) {
    let width = fit.point.len() - 1;
    let (slope, precision) = (fit.point[width], prior.bias_sd.powi(-2));
    let shape = prior.slope_sd.powi(-2);
    let offsets = fit.point.iter().zip(prior.mode);
    let mut gradient: Vec<f64> = offsets.map(|(x, mode)| (x - mode) * precision).collect();
    let (mut diagonal, mut cross) = (vec![precision; width + 1], vec![0.0; width]);
    gradient[width] = shape * (1.0 / prior.mode[width] - 1.0 / slope);
    diagonal[width] = shape / (slope * slope);
    let rows = || fit.probabilities.chunks_exact(width);
    for ((row, means), &class) in rows().zip(means.chunks_exact(width)).zip(classes) {
        let expected = dot(row, means);
        add_scaled(&mut gradient, 1.0, row);
        add_scaled(&mut diagonal, 1.0, row);
        gradient[class as usize] -= 1.0;
        gradient[width] += expected - means[class as usize];
        for ((cross, p), mean) in cross.iter_mut().zip(row).zip(means) {
            *cross += p * (mean - expected);
            diagonal[width] += p * (mean - expected).powi(2);
        }
    }

    let (mut step, mut direction) = (vec![0.0; width + 1], vec![0.0; width + 1]);
    let (mut residual, mut last, mut first) = (gradient.clone(), f64::INFINITY, None);
    for _ in 0..2 * (width + 1) {
        let mut scaled: Vec<f64> = residual.iter().zip(&diagonal).map(|(r, d)| r / d).collect();
        let size = dot(&residual, &scaled);
        if size <= STEP_TOLERANCE * *first.get_or_insert(size) {
            break;
        }
        add_scaled(&mut scaled, size / last, &direction);
        (direction, last) = (scaled, size);
        let mut image: Vec<f64> = (direction.iter().zip(&diagonal).map(|(x, d)| x * d)).collect();
        add_scaled(&mut image, direction[width], &cross);
        image[width] += dot(&cross, &direction[..width]);
        for row in rows() {
            add_scaled(&mut image, -dot(row, &direction[..width]), row);
        }
        let length = size / dot(&direction, &image);
        add_scaled(&mut step, length, &direction);
        add_scaled(&mut residual, -length, &image);
    }
    let fall = dot(&gradient, &step);
    (step, fall)
}
