//! Either of Popovici's models, with priors for each solution and prices.

use labelworth_core::exact::{self, Candidate, Pair, Prior, Terms, TestPrices};
use pyo3::prelude::*;

use super::history::History;
use super::limits::{Limits, Outcome, outcome};
use super::metrics::{Metric, Model};

/// A prior's weights, and whether it learns.
type Weights = (Vec<f64>, bool);

/// A snapshot, so the history may grow while a search runs.
#[pyclass(frozen, module = "labelworth._core.exact")]
pub struct Priced(exact::Priced);

#[pymethods]
impl Priced {
    #[new]
    #[pyo3(signature = (model, history, solutions, tests, money, labels))]
    fn new(
        model: &Model,
        history: PyRef<'_, History>,
        solutions: Vec<(Option<Weights>, u128)>,
        tests: Vec<(u128, u128)>,
        money: u128,
        labels: Option<u32>,
    ) -> PyResult<Self> {
        let candidate = |(prior, price): (Option<Weights>, u128)| Candidate {
            prior: prior.map(|(weights, learns)| Prior { weights, learns }),
            price,
        };
        let prices = |(evaluation, label)| TestPrices { evaluation, label };
        let terms = Terms {
            solutions: solutions.into_iter().map(candidate).collect(),
            tests: tests.into_iter().map(prices).collect(),
            money,
            labels,
        };
        let record = &history.record;
        let belief = match &model.0 {
            Metric::Independent(model) => exact::Priced::independent(model, record, &terms),
            Metric::Classification(model) => exact::Priced::classification(model, record, &terms),
        };
        belief
            .map(Self)
            .map_err(|error| history.explain(history.py(), error))
    }

    fn expected_quality(&self, solution: u32) -> Option<f64> {
        self.0.expected_quality(solution)
    }

    fn best_output(&self) -> Option<u32> {
        self.0.best_output()
    }

    fn plan(&self, py: Python<'_>, budget: u64, limits: Limits) -> PyResult<Outcome<Option<Pair>>> {
        limits.run(py, |options, _| outcome(self.0.plan(budget, options)))
    }

    fn value_actions(
        &self,
        py: Python<'_>,
        budget: u64,
        limits: Limits,
    ) -> PyResult<Outcome<Vec<(Pair, f64)>>> {
        limits.run(py, |options, _| {
            outcome(self.0.interaction_values(budget, options))
        })
    }
}
