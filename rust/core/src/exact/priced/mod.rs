//! Popovici's section 3.4: priors that are not uniform, and costs in one currency.
//!
//! Each solution may have its own prior, which may learn from its results. An evaluation costs its
//! solution's price plus its test's, and the first on a test pays for the label too. The recursion
//! is that of section 3.3, over the evaluations that the money left can pay for.
//!
//! ```
//! use labelworth_core::exact::{
//!     Candidate, History, IndependentMetric, Options, Priced, Prior, Quality, Terms, TestPrices,
//! };
//!
//! // Two solutions with Beta(1, 1) pass rates, of which only the second is cheap enough to try.
//! let metric = IndependentMetric::new(2, 4, &[0.0, 1.0], Quality::Sum, true)?;
//! let prior = Some(Prior { weights: vec![1.0, 1.0], learns: true });
//! let terms = Terms {
//!     solutions: [5, 3].map(|price| Candidate { prior: prior.clone(), price }).to_vec(),
//!     tests: vec![TestPrices::default(); 4],
//!     money: 4,
//!     labels: None,
//! };
//! let belief = Priced::independent(&metric, &History::default(), &terms)?;
//! let plan = belief.plan(u64::MAX, &Options::default());
//! assert!(plan.choice == Some((1, 0)) && (plan.value - 2.5).abs() < 1e-12);
//! # Ok::<(), labelworth_core::exact::Error>(())
//! ```

mod belief;
mod prior;
mod problem;

use std::sync::Arc;

pub use belief::Priced;
use belief::Step;
pub use prior::Prior;
use problem::Problem;
pub use problem::{Candidate, Terms, TestPrices};

use super::classification::Classification;
use super::error::Error;
use super::history::History;
use super::ids::{SolutionId, TestId};
use super::independent::IndependentMetric;
use super::planner::{Belief, Options, Plan, plan, value_actions};

/// The positions of a solution and a test in the [`Terms`].
pub type Pair = (u32, u32);

impl Priced {
    /// What is known after `history` about a metric whose solutions are independent.
    ///
    /// # Errors
    /// If the history or the terms do not fit the metric.
    pub fn independent(
        metric: &IndependentMetric,
        history: &History,
        terms: &Terms,
    ) -> Result<Self, Error> {
        history.check(metric.solutions, metric.tests, &metric.values)?;
        let problem = Problem::new(metric.clone(), None, history, terms)?;
        Ok(Self::new(Arc::new(problem), terms))
    }

    /// The same for classification, where values that differ by less than rounding are ties.
    ///
    /// # Errors
    /// If the history or the terms do not fit the model.
    pub fn classification(
        model: &Classification,
        history: &History,
        terms: &Terms,
    ) -> Result<Self, Error> {
        model.check(history)?;
        let mut metric = IndependentMetric::of_errors(model.tests, model.prior_error());
        metric.solutions = model.solutions();
        let problem = Problem::new(metric, Some(*model), history, terms)?;
        Ok(Self::new(Arc::new(problem), terms))
    }

    /// E(g(s)), if the terms have such a solution.
    pub fn expected_quality(&self, solution: u32) -> Option<f64> {
        self.find(solution).map(|row| self.report(row.score))
    }

    /// The solution of best expected quality; among equals, the first.
    pub fn best_output(&self) -> Option<u32> {
        let cut = self.output(&mut ()) - self.tolerance();
        let close = self.rows.iter().filter(|row| row.score >= cut);
        close.map(|row| row.id).min()
    }

    /// The optimal use of the money and at most that many evaluations. Nothing is chosen if no
    /// evaluation that can be paid for is expected to improve the output.
    pub fn plan(&self, evaluations: u64, options: &Options) -> Plan<Option<Pair>> {
        let plan = plan(self, evaluations.min(self.most_actions()), options);
        let now = self.output(&mut ());
        let rounding = (self.report(now + self.tolerance()) - self.report(now)).abs();
        let useless = plan.exact && (plan.value - self.report(now)).abs() <= rounding;
        let saves_money = useless && self.problem.price_range.1 > 0;
        plan.map(|step| self.pairs(step.filter(|_| !saves_money)?).next())
    }

    /// The value of starting with each evaluation that can be paid for.
    pub fn interaction_values(
        &self,
        evaluations: u64,
        options: &Options,
    ) -> Plan<Vec<(Pair, f64)>> {
        let steps: Vec<_> = self.rows.iter().flat_map(|row| self.steps(row)).collect();
        let plan = value_actions(self, &steps, evaluations.min(self.most_actions()), options);
        let spread = |(step, value)| self.pairs(step).map(move |pair| (pair, value));
        plan.map(|values| steps.into_iter().zip(values).flat_map(spread).collect())
    }

    /// The evaluations that a first step stands for.
    fn pairs(&self, step: Step) -> impl Iterator<Item = Pair> {
        let problem = &*self.problem;
        let fits = move |&test: &u32| {
            problem.group_of[test as usize] == step.group
                && problem.has_label(test as usize) != step.buys_label
                && (problem.history.get(SolutionId(step.solution), TestId(test))).is_none()
        };
        let tests = (0..problem.metric.tests).filter(fits);
        tests.map(move |test| (step.solution, test))
    }
}
