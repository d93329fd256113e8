//! Popovici's two models, behind one interface.

use labelworth_core::exact::{
    Classification, Evaluation, IndependentMetric, Quality, SolutionId, Standings, Table, TestId,
    plan, value_actions,
};
use pyo3::prelude::*;

use super::history::History;
use super::limits::{Limits, Outcome, outcome};
use crate::convert::{InputError, input_error};

/// A solution (`None` for a new one) and a test (`None` for any that it has not met).
type Step = (Option<u32>, Option<u32>);

fn on_test(evaluation: Evaluation) -> Step {
    (evaluation.solution.map(|id| id.0), Some(evaluation.test.0))
}

fn on_any_test(solution: Option<SolutionId>) -> Step {
    (solution.map(|id| id.0), None)
}

#[pyclass(frozen, module = "labelworth._core.exact")]
pub struct Model(pub Metric);

pub enum Metric {
    Independent(IndependentMetric),
    Classification(Classification),
}

#[pymethods]
impl Model {
    #[staticmethod]
    #[pyo3(signature = (solutions, tests, values, quality, maximise, probabilities))]
    fn independent(
        solutions: u64,
        tests: u32,
        values: Vec<f64>,
        quality: &str,
        maximise: bool,
        probabilities: Option<Vec<f64>>,
    ) -> PyResult<Self> {
        let quality = match quality {
            "sum" => Quality::Sum,
            "average" => Quality::Average,
            "worst" => Quality::Worst,
            other => {
                let message = format!("quality is '{other}'; choose 'sum', 'average' or 'worst'");
                return Err(InputError::new_err(message));
            }
        };
        let mut model = IndependentMetric::new(solutions, tests, &values, quality, maximise);
        if let Some(probabilities) = probabilities {
            model = model.and_then(|model| model.with_probabilities(&probabilities));
        }
        Ok(Self(Metric::Independent(model.map_err(input_error)?)))
    }

    #[staticmethod]
    fn classification(inputs: u64, classes: u32, tests: u32) -> PyResult<Self> {
        let model = Classification::new(inputs, classes, tests);
        Ok(Self(Metric::Classification(model.map_err(input_error)?)))
    }

    fn best_output<'py>(
        &self,
        history: PyRef<'py, History>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let best = match &self.0 {
            Metric::Independent(model) => model.best_output(&history.record),
            Metric::Classification(model) => model.best_output(&history.record),
        };
        let best = best.map_err(|error| history.explain(history.py(), error))?;
        best.map(|id| history.solution_name(history.py(), id))
            .transpose()
    }

    fn belief(&self, py: Python<'_>, history: PyRef<'_, History>) -> PyResult<Belief> {
        let state = match &self.0 {
            Metric::Independent(model) => model.belief(&history.record).map(State::Standings),
            Metric::Classification(model) => model.belief(&history.record).map(State::Table),
        };
        state
            .map(Belief)
            .map_err(|error| history.explain(py, error))
    }
}

/// A snapshot, so the history may grow while a search runs.
#[pyclass(frozen, module = "labelworth._core.exact")]
pub struct Belief(State);

enum State {
    Standings(Standings),
    Table(Table),
}

#[pymethods]
impl Belief {
    fn expected_quality(&self, solution: Option<u32>) -> Option<f64> {
        match &self.0 {
            State::Standings(standings) => standings.expected_quality(solution.map(SolutionId)),
            State::Table(table) => table.expected_quality(solution.map(SolutionId)),
        }
    }

    fn expected_error(&self, test: u32) -> Option<f64> {
        match &self.0 {
            State::Standings(_) => None,
            State::Table(table) => Some(table.expected_error(TestId(test))),
        }
    }

    fn plan(&self, py: Python<'_>, budget: u64, limits: Limits) -> PyResult<Outcome<Option<Step>>> {
        limits.run(py, |options, _| {
            outcome(match &self.0 {
                State::Standings(state) => plan(state, budget, options).map(|a| a.map(on_any_test)),
                State::Table(table) => table.plan(budget, options).map(|a| a.map(on_test)),
            })
        })
    }

    fn plan_within(
        &self,
        py: Python<'_>,
        tolerance: f64,
        budget: u64,
        limits: Limits,
    ) -> PyResult<Option<(Outcome<Option<Step>>, f64)>> {
        let State::Table(table) = &self.0 else {
            return Ok(None);
        };
        limits.run(py, |options, _| {
            let (plan, bound) = table.plan_within(tolerance, budget, options)?;
            Some((outcome(plan.map(|a| a.map(on_test))), bound))
        })
    }

    fn value_actions(
        &self,
        py: Python<'_>,
        budget: u64,
        limits: Limits,
    ) -> PyResult<Outcome<Vec<(Step, f64)>>> {
        limits.run(py, |options, _| {
            outcome(match &self.0 {
                State::Standings(standings) => {
                    let open = standings.open_actions();
                    let plan = value_actions(standings, &open, budget, options);
                    plan.map(|values| open.into_iter().map(on_any_test).zip(values).collect())
                }
                State::Table(table) => {
                    let open = table.open_actions();
                    let plan = value_actions(table, &open, budget, options);
                    plan.map(|values| open.into_iter().map(on_test).zip(values).collect())
                }
            })
        })
    }
}
