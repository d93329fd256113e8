//! Carroll's model: posteriors, and what labels are worth to them.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use labelworth_core::exact::{self, Cost, EndUse, Error, Label, Options, Plan, Sampling};
use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3,
};
use pyo3::prelude::*;

use super::limits::{Limits, Outcome, outcome};
use crate::convert::input_error;
use crate::run::detached;

fn labels(pairs: Vec<(usize, usize)>) -> Vec<Label> {
    pairs
        .into_iter()
        .map(|(item, class)| Label { item, class })
        .collect()
}

#[pyclass(frozen, module = "labelworth._core.exact")]
pub struct Posterior(exact::Posterior);

#[pymethods]
impl Posterior {
    #[staticmethod]
    fn hypotheses(
        probabilities: PyReadonlyArray3<'_, f64>,
        prior: PyReadonlyArray1<'_, f64>,
        noise: PyReadonlyArray2<'_, f64>,
    ) -> PyResult<Self> {
        let posterior = exact::Posterior::hypotheses(
            probabilities.as_array().to_owned(),
            prior.as_array().to_owned(),
            noise.as_array().to_owned(),
        );
        posterior.map(Self).map_err(input_error)
    }

    #[staticmethod]
    fn dirichlet(
        counts: PyReadonlyArray2<'_, f64>,
        kernel: Option<PyReadonlyArray2<'_, f64>>,
    ) -> PyResult<Self> {
        let kernel = kernel.map(|kernel| kernel.as_array().to_owned());
        let posterior = exact::Posterior::dirichlet(counts.as_array().to_owned(), kernel);
        posterior.map(Self).map_err(input_error)
    }

    fn observe(&self, pairs: Vec<(usize, usize)>) -> PyResult<Self> {
        self.0
            .observe(&labels(pairs))
            .map(Self)
            .map_err(input_error)
    }

    fn predictive<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        Ok(detached(py, || self.0.predictive())?.into_pyarray(py))
    }

    fn weights<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.0.weights().into_pyarray(py)
    }
}

#[derive(FromPyObject)]
enum Price {
    Each(Vec<f64>),
    Set(Py<PyAny>),
}

/// The pool, its prices, whether labels may repeat, and whether buying may end early.
#[derive(FromPyObject)]
struct Terms(Vec<usize>, Price, bool, bool);

impl Terms {
    fn search<T: Send>(
        &self,
        py: Python<'_>,
        limits: &Limits,
        search: impl FnOnce(&Sampling, &Options) -> Result<Plan<T>, Error> + Send,
    ) -> PyResult<Outcome<T>> {
        let Self(pool, price, repeats, may_stop) = self;
        let plan = limits.run(py, |options, failure| {
            // Many states share a set of items, and Python is slow to ask.
            let quotes = Mutex::new(HashMap::<Vec<usize>, f64>::new());
            let quote = |items: &[usize]| {
                let mut quotes = quotes.lock().unwrap_or_else(PoisonError::into_inner);
                *quotes.entry(items.to_vec()).or_insert_with(|| {
                    let Price::Set(function) = price else {
                        return 0.0;
                    };
                    let ask = |py: Python<'_>| function.call1(py, (items,))?.extract::<f64>(py);
                    failure.attempt(ask).unwrap_or(0.0)
                })
            };
            let sampling = Sampling {
                pool,
                cost: match price {
                    Price::Each(prices) => Cost::Each(prices),
                    Price::Set(_) => Cost::Set(&quote),
                },
                repeats: *repeats,
                may_stop: *may_stop,
            };
            search(&sampling, options)
        })?;
        plan.map(outcome).map_err(input_error)
    }
}

#[pyclass(frozen, module = "labelworth._core.exact")]
pub struct Problem(exact::Problem);

#[pymethods]
impl Problem {
    #[new]
    fn new(
        py: Python<'_>,
        posterior: &Posterior,
        end_uses: Vec<(f64, PyReadonlyArray2<'_, f64>)>,
        targets: Vec<(usize, f64)>,
    ) -> PyResult<Self> {
        let end_uses = end_uses.iter().map(|(weight, gains)| EndUse {
            weight: *weight,
            gains: gains.as_array().to_owned(),
        });
        let end_uses: Vec<_> = end_uses.collect();
        let problem = detached(py, || {
            exact::Problem::new(&posterior.0, &end_uses, &targets)
        })?;
        problem.map(Self).map_err(input_error)
    }

    fn voi(&self, py: Python<'_>, pairs: Vec<(usize, usize)>) -> PyResult<f64> {
        detached(py, || self.0.voi(&labels(pairs)))?.map_err(input_error)
    }

    fn evsi(
        &self,
        py: Python<'_>,
        terms: Terms,
        look_ahead: u64,
        limits: Limits,
    ) -> PyResult<Outcome<Vec<f64>>> {
        terms.search(py, &limits, |sampling, options| {
            self.0.evsi(sampling, look_ahead, options)
        })
    }

    fn teaching_set(
        &self,
        py: Python<'_>,
        terms: Terms,
        truth: Vec<usize>,
        size: u64,
        limits: Limits,
    ) -> PyResult<Outcome<Vec<usize>>> {
        terms.search(py, &limits, |sampling, options| {
            self.0.teaching_set(sampling, &truth, size, options)
        })
    }
}
