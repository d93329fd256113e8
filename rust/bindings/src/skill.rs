//! `labelworth._core.skill`.

use labelworth_core::skill::{self, Fresh};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::convert::value_error;
use crate::run::detached;

type Floats<'py> = Bound<'py, PyArray1<f64>>;

/// Far more than fits in memory once evaluated; refused so that a slip cannot abort the process.
const MOST: usize = 50_000_000;

fn within_reason(name: &str, count: usize) -> PyResult<usize> {
    if count > MOST {
        return Err(value_error(format!(
            "{name} must be at most {MOST}, not {count}"
        )));
    }
    Ok(count)
}

/// How good solutions are and how easy tests are, learned from evaluations. Higher is better.
#[pyclass(module = "labelworth._core.skill")]
struct SkillBelief(skill::SkillBelief);

#[pymethods]
impl SkillBelief {
    #[new]
    fn new(solutions: usize, tests: usize) -> PyResult<Self> {
        Ok(Self(skill::SkillBelief::new(
            within_reason("solutions", solutions)?,
            tests,
        )))
    }

    /// Whether the metric has shown at most two values.
    #[getter]
    fn is_pass_fail(&self) -> bool {
        self.0.is_pass_fail()
    }

    /// Raise the number of solutions.
    fn grow(&mut self, solutions: usize) -> PyResult<()> {
        self.0.grow(within_reason("solutions", solutions)?);
        Ok(())
    }

    /// Record `(solution, test, value)` triples.
    fn observe(&mut self, evaluations: Vec<(usize, usize, f64)>) -> PyResult<()> {
        for (solution, test, value) in evaluations {
            let test = within_reason("a test's number", test)?;
            self.0.observe(solution, test, value).map_err(value_error)?;
        }
        Ok(())
    }

    /// Fit, then give each solution's mean, own standard deviation and whole standard deviation.
    fn estimates<'py>(
        &mut self,
        py: Python<'py>,
        sweeps: u8,
    ) -> PyResult<(Floats<'py>, Floats<'py>, Floats<'py>)> {
        let estimates = detached(py, || self.0.fit(sweeps.into()).estimates())?;
        let column =
            |pick: fn(&skill::Estimate) -> f64| PyArray1::from_iter(py, estimates.iter().map(pick));
        Ok((column(|e| e.mean), column(|e| e.own_sd), column(|e| e.sd)))
    }

    /// For each of `solutions`, means and standard deviations on each used test and one unused.
    fn predict<'py>(
        &mut self,
        py: Python<'py>,
        solutions: Vec<usize>,
    ) -> PyResult<Vec<(Floats<'py>, Floats<'py>)>> {
        let rows: Result<Vec<_>, _> = detached(py, || {
            let fitted = self.0.fit(0);
            solutions
                .iter()
                .map(|&solution| fitted.predict(solution))
                .collect()
        })?;
        let arrays = |row: Vec<(f64, f64)>| {
            let (means, deviations): (Vec<_>, Vec<_>) = row.into_iter().unzip();
            (means.into_pyarray(py), deviations.into_pyarray(py))
        };
        Ok(rows.map_err(value_error)?.into_iter().map(arrays).collect())
    }

    /// Fit, then choose the next tests for each `(solution, count)`.
    fn next_tests(
        &mut self,
        py: Python<'_>,
        sweeps: u8,
        wanted: Vec<(usize, usize)>,
        fresh_tests: usize,
        fresh_price: f64,
    ) -> PyResult<Vec<Vec<usize>>> {
        let counts = wanted.iter().map(|&(_, count)| count);
        within_reason("a round", counts.fold(0, usize::saturating_add))?;
        if fresh_price.is_nan() || fresh_price < 1.0 {
            return Err(value_error(format!(
                "fresh_price must be at least 1, not {fresh_price}"
            )));
        }
        let fresh = Fresh {
            tests: fresh_tests,
            price: fresh_price,
        };
        let tests: Result<Vec<_>, _> = detached(py, || {
            let fitted = self.0.fit(sweeps.into());
            let next = |&(solution, count)| fitted.next_tests(solution, count, fresh);
            wanted.iter().map(next).collect()
        })?;
        tests.map_err(value_error)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<SkillBelief>()
}
