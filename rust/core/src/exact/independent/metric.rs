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

/// A metric whose interactions are independent draws from one distribution over its values.
#[derive(Clone, Debug)]
pub struct IndependentMetric {
    pub(crate) solutions: u64,
    pub(crate) tests: u32,
    /// In ascending order.
    pub(crate) values: Vec<f64>,
    pub(crate) quality: Quality,
    /// Turns a value into a gain, of which more is better.
    pub(crate) sign: f64,
    /// In ascending order.
    pub(crate) gains: Vec<f64>,
    pub(crate) probabilities: Vec<f64>,
    pub(crate) mean: f64,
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

    /// The same metric with a weight for each value, in ascending order, in place of equal ones.
    ///
    /// # Errors
    /// Unless there is a finite weight above zero for each value.
    pub fn with_probabilities(mut self, weights: &[f64]) -> Result<Self, Error> {
        let total: f64 = weights.iter().sum();
        self.probabilities = self.by_gain(weights)?.iter().map(|w| w / total).collect();
        self.mean = self
            .gains
            .iter()
            .zip(&self.probabilities)
            .map(|(g, p)| g * p)
            .sum();
        Ok(self)
    }

    /// Checks weights that are in the order of the values, and puts them in that of the gains.
    pub(crate) fn by_gain(&self, weights: &[f64]) -> Result<Vec<f64>, Error> {
        require(
            weights.len() == self.values.len()
                && weights.iter().all(|w| (1e-150..1e150).contains(w)),
            "a prior needs a finite number above zero for each value",
        )?;
        let mut weights = weights.to_vec();
        if self.sign < 0.0 {
            weights.reverse();
        }
        Ok(weights)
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

    pub(crate) fn top(&self) -> f64 {
        self.gains[self.gains.len() - 1]
    }

    /// The probability that a draw is better than the worst value.
    pub(crate) fn survival(&self) -> f64 {
        1.0 - self.probabilities[0]
    }
}
