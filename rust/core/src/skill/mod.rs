//! A belief that learns how good solutions are and how easy tests are.
//!
//! The exact planner assumes that all metrics are equally likely, so that one evaluation says
//! nothing about another. Real metrics are not like that (Popovici 2017, section 3.4). Here
//!
//! ```text
//! value(solution, test) ~ skill(solution) + slope(solution) * ease(test)
//! ```
//!
//! on the logit scale while the metric has shown at most two values, and with Gaussian noise once
//! it has shown more. Higher values are better. Tests are numbered in the order in which they are
//! first used, and those never used take no memory and no time.
//!
//! ```
//! use labelworth_core::skill::SkillBelief;
//!
//! let mut belief = SkillBelief::new(2, 1_000);
//! for test in 0..30 {
//!     belief.observe(0, test, f64::from(test % 10 != 0))?;
//!     belief.observe(1, test, f64::from(test % 2 != 0))?;
//! }
//! let fitted = belief.fit(20);
//! assert!(fitted.estimates()[0].mean > fitted.estimates()[1].mean);
//! # Ok::<(), labelworth_core::skill::Error>(())
//! ```

mod error;
mod fitted;
mod graded;
mod model;
mod pass_fail;
mod regression;
mod selection;

use rustc_hash::FxHashSet;

pub use error::Error;
pub use fitted::{Estimate, Fitted};
use graded::Graded;
use model::{Model, Table};
use pass_fail::PassFail;
pub use selection::Fresh;

/// Sweeps given at least to a model that starts from nothing.
const FIRST_SWEEPS: usize = 8;

/// A history of evaluations and the model fitted to it.
pub struct SkillBelief {
    table: Table,
    seen: FxHashSet<(usize, usize)>,
    /// The first three distinct values, which decide the kind of model.
    levels: Vec<f64>,
    model: Option<Box<dyn Model>>,
}

impl SkillBelief {
    /// A belief about that many solutions and tests, with nothing observed.
    pub fn new(solutions: usize, tests: usize) -> Self {
        Self {
            table: Table {
                rows: vec![Vec::new(); solutions],
                used: 0,
                tests: tests.max(1),
            },
            seen: FxHashSet::default(),
            levels: Vec::new(),
            model: None,
        }
    }

    /// Raises the number of solutions to `solutions`.
    pub fn grow(&mut self, solutions: usize) {
        if solutions > self.table.rows.len() {
            self.table.rows.resize(solutions, Vec::new());
        }
    }

    /// Whether the metric has shown at most two values.
    pub fn is_pass_fail(&self) -> bool {
        self.levels.len() <= 2
    }

    /// Records one evaluation. Nothing is learned from it until [`fit`](Self::fit).
    pub fn observe(&mut self, solution: usize, test: usize, value: f64) -> Result<(), Error> {
        if solution >= self.table.rows.len() {
            return Err(Error::UnknownSolution(solution));
        }
        if test >= self.table.tests {
            return Err(Error::UnknownTest(test));
        }
        if !value.is_finite() {
            return Err(Error::NotFinite(value));
        }
        if !self.seen.insert((solution, test)) {
            return Err(Error::Repeated(solution, test));
        }
        self.table.rows[solution].push((test, value));
        self.table.used = self.table.used.max(test + 1);
        if self.is_pass_fail() && !self.levels.contains(&value) {
            self.levels.push(value);
            self.model = None;
        }
        Ok(())
    }

    /// Runs that many sweeps of expectation-maximisation, each linear in the history.
    pub fn fit(&mut self, mut sweeps: usize) -> Fitted<'_> {
        let pass_fail = self.is_pass_fail();
        let model = self.model.get_or_insert_with(|| {
            sweeps = sweeps.max(FIRST_SWEEPS);
            if pass_fail {
                Box::new(PassFail::new(&self.levels))
            } else {
                Box::new(Graded::default())
            }
        });
        model.fit(&self.table, sweeps);
        Fitted {
            table: &self.table,
            model: &**model,
        }
    }
}
