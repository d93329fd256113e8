//! The metric's size and values, and how they make a solution's quality.

use crate::exact::error::{Error, require};

/// How a solution's values over all tests make its quality, Popovici's g(s).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quality {
    /// Their sum.
    Sum,
    /// Their mean.
    Average,
    /// The worst of them.
    Worst,
}

/// A metric about which nothing is known but its size and its values.
#[derive(Clone, Debug)]
pub struct IndependentMetric {
    pub(super) solutions: u64,
    pub(super) tests: u32,
    /// In ascending order.
    pub(super) values: Vec<f64>,
    pub(super) quality: Quality,
    /// Turns a value into a gain, of which more is better.
    pub(super) sign: f64,
    /// In ascending order.
    pub(super) gains: Vec<f64>,
    pub(super) probabilities: Vec<f64>,
    pub(super) mean: f64,
}

impl IndependentMetric {
    /// A metric over this many solutions and tests, minimised unless `maximise`.
    ///
    /// # Errors
    /// If there are no solutions, tests or values, or a value is repeated or not finite.
    pub fn new(
        solutions: u64,
        tests: u32,
        values: &[f64],
        quality: Quality,
        maximise: bool,
    ) -> Result<Self, Error> {
        require(
            solutions > 0 && tests > 0,
            "a metric needs a solution and a test",
        )?;
        require(
            !values.is_empty() && values.iter().all(|value| value.abs() < 1e150),
            "values must hold at least one number, and no NaN, infinity or size beyond 1e150",
        )?;
        let mut values = values.to_vec();
        values.sort_by(f64::total_cmp);
        require(
            values.windows(2).all(|pair| pair[0] < pair[1]),
            "values must be distinct",
        )?;
        let sign = if maximise { 1.0 } else { -1.0 };
        let mut gains: Vec<f64> = values.iter().map(|value| sign * value).collect();
        gains.sort_by(f64::total_cmp);
        let count = gains.len() as f64;
        Ok(Self {
            solutions,
            tests,
            values,
            quality,
            sign,
            probabilities: vec![1.0 / count; gains.len()],
            mean: gains.iter().sum::<f64>() / count,
            gains,
        })
    }

    /// Errors that are counted, and made independently with this probability.
    pub(crate) fn of_errors(tests: u32, probability: f64) -> Self {
        Self {
            solutions: u64::MAX,
            tests,
            values: vec![0.0, 1.0],
            quality: Quality::Sum,
            sign: -1.0,
            gains: vec![-1.0, 0.0],
            probabilities: vec![probability, 1.0 - probability],
            mean: -probability,
        }
    }

    pub(super) fn top(&self) -> f64 {
        self.gains[self.gains.len() - 1]
    }

    /// The probability that a draw is better than the worst value.
    pub(super) fn survival(&self) -> f64 {
        1.0 - self.probabilities[0]
    }
}
