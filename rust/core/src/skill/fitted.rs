//! Estimates and predictions from a fitted model.

use super::error::Error;
use super::model::{Model, Table};

/// What is believed about one solution's average over all tests.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Estimate {
    /// The observed values and the predicted ones, averaged.
    pub mean: f64,
    /// The standard deviation of the part that is this solution's own, which decides comparisons.
    pub own_sd: f64,
    /// The whole standard deviation, with the uncertainty about unused tests that all solutions
    /// share.
    pub sd: f64,
}

/// A belief that is up to date with its history.
pub struct Fitted<'a> {
    pub(super) table: &'a Table,
    pub(super) model: &'a dyn Model,
}

impl Fitted<'_> {
    /// Each solution's average. It is exact for a solution that has seen every test.
    pub fn estimates(&self) -> Vec<Estimate> {
        let (origin, unit) = self.model.scale();
        let per_test = unit / self.table.tests as f64;
        (self.model.totals(self.table))
            .iter()
            .map(|total| Estimate {
                mean: origin + per_test * total.mean,
                own_sd: per_test * (total.noise + total.skill).sqrt(),
                sd: per_test * (total.noise + total.skill + total.shared).sqrt(),
            })
            .collect()
    }

    /// The mean and standard deviation of a solution's value on each used test, and last on an
    /// unused one. The deviation is zero where the value is known.
    pub fn predict(&self, solution: usize) -> Result<Vec<(f64, f64)>, Error> {
        let row = self.table.rows.get(solution);
        let row = row.ok_or(Error::UnknownSolution(solution))?;
        let (origin, unit) = self.model.scale();
        let mut predictions: Vec<_> = (self.model.forecasts(solution).iter())
            .map(|f| (origin + unit * f.mean, unit * f.variance.sqrt()))
            .collect();
        for &(test, value) in row {
            predictions[test] = (value, 0.0);
        }
        Ok(predictions)
    }
}
