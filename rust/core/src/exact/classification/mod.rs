//! Popovici's section 3.2.2, for K classes: the solutions are all functions from m inputs to the
//! classes, and the metric is 1 for an error.
//!
//! Of the N = K^m solutions, N / K get any one test right. Each test is an urn drawn without
//! replacement, so a solution that has not met test t errs on it with the probability
//! E(t) = (N - N / K - errors seen) / (N - solutions seen). Evaluating one solution thus moves
//! the expectations of all the others.

mod belief;
mod domain;
mod endgame;
mod last_step;
mod rational;
mod relaxation;
mod symmetry;
mod table;

pub use domain::Classification;
pub use table::{Evaluation, Table};

use super::error::Error;
use super::history::History;
use super::ids::{SolutionId, TestId};
use super::planner::{Belief, Options, Plan, plan_breaking_ties};

impl Classification {
    /// What is known after `history`.
    ///
    /// # Errors
    /// If the history has too many solutions or tests, a value other than 0 or 1, or more
    /// solutions with one value on a test than there are such functions.
    pub fn belief(&self, history: &History) -> Result<Table, Error> {
        self.check(history)?;
        Ok(Table::new(*self, history, false))
    }

    /// The solution with the fewest expected errors; `None` is one never evaluated, and loses
    /// ties. It is exact for any number of inputs, and takes one pass over the history.
    ///
    /// # Errors
    /// As [`Classification::belief`].
    pub fn best_output(&self, history: &History) -> Result<Option<SolutionId>, Error> {
        self.check(history)?;
        Ok(Table::new(*self, history, true).best_output())
    }

    pub(super) fn check(&self, history: &History) -> Result<(), Error> {
        history.check(self.solutions(), self.tests, &[0.0, 1.0])?;
        for (test, tally) in (0..).zip(history.tests()) {
            let ones = tally.total as u32;
            for (value, count, most) in [
                (0, tally.seen() - ones, self.right),
                (1, ones, self.wrong()),
            ] {
                if f64::from(count) > most {
                    return Err(Error::TooManyAlike {
                        test: TestId(test),
                        value,
                        count,
                        most: most as u64,
                    });
                }
            }
        }
        Ok(())
    }
}

impl Table {
    fn best_output(&self) -> Option<SolutionId> {
        let cut = self.best_score() - self.tolerance();
        let close: Vec<_> = self.rows.iter().filter(|row| row.score >= cut).collect();
        let newcomer_close = self.fresh > 0 && cut <= 0.0;
        match close[..] {
            [] => None,
            [row] if !newcomer_close => Some(row.id),
            _ => rational::best_output(self, &close, newcomer_close),
        }
    }

    /// Like [`plan`](crate::exact::plan), but the choice is exact for any number of inputs:
    /// first evaluations too close for floats are compared as fractions.
    pub fn plan(&self, budget: u64, options: &Options) -> Plan<Option<Evaluation>> {
        plan_breaking_ties(self, budget, options, rational::break_tie)
    }
}
