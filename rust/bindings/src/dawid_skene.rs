//! `labelworth._core.dawid_skene`.

use std::iter::zip;

use labelworth_core::dawid_skene::{self, Answer};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::convert::{row_major, value_error};
use crate::run::on_this_thread;

type Floats<'py> = Bound<'py, PyArray1<f64>>;

/// A source's fixed terms, and some of its answers.
#[pyclass(frozen, module = "labelworth._core.dawid_skene")]
struct Likelihood {
    model: dawid_skene::ConfusionModel,
    answers: Vec<Answer>,
}

#[pymethods]
impl Likelihood {
    /// A row of `answers` is a unit, a worker, a label, a level or -1, and whether it is given.
    #[new]
    fn new(
        workers: u32,
        usual: PyReadonlyArray2<'_, f64>,
        usual_levels: PyReadonlyArray2<'_, f64>,
        basis: PyReadonlyArray2<'_, f64>,
        sides: [f64; 2],
        answers: PyReadonlyArray2<'_, i64>,
    ) -> PyResult<Self> {
        let model = dawid_skene::ConfusionModel::new(
            usual.shape()[0],
            workers as usize,
            row_major("usual", &usual)?.to_vec(),
            row_major("usual_levels", &usual_levels)?.to_vec(),
            row_major("basis", &basis)?.to_vec(),
            sides,
        );
        if answers.shape()[1] != 5 {
            return Err(value_error("answers must have five columns"));
        }
        let position = |number: i64| usize::try_from(number).map_err(value_error);
        let answer = |row: &[i64]| {
            Ok(Answer {
                unit: position(row[0])?,
                worker: position(row[1])?,
                label: position(row[2])?,
                level: usize::try_from(row[3]).ok(),
                given: row[4] != 0,
            })
        };
        let rows = row_major("answers", &answers)?.chunks(5);
        Ok(Self {
            model: model.map_err(value_error)?,
            answers: rows.map(answer).collect::<PyResult<_>>()?,
        })
    }

    /// Each answer's log-likelihood under each class, row after row.
    fn logs<'py>(
        &self,
        py: Python<'py>,
        parameters: PyReadonlyArray1<'py, f64>,
    ) -> PyResult<Floats<'py>> {
        let parameters = row_major("parameters", &parameters)?;
        let rows = on_this_thread(py, || self.model.log_likelihoods(parameters, &self.answers))?;
        Ok(rows.map_err(value_error)?.into_pyarray(py))
    }
}

/// The loss, its gradient in `prior` row after row, and that in all the `parameters`.
#[pyfunction]
fn conditional_loss<'py>(
    py: Python<'py>,
    prior: PyReadonlyArray2<'py, f64>,
    known: PyReadonlyArray1<'py, i64>,
    sources: Vec<PyRef<'py, Likelihood>>,
    parameters: Vec<PyReadonlyArray1<'py, f64>>,
) -> PyResult<(f64, Floats<'py>, Floats<'py>)> {
    if sources.len() != parameters.len() {
        return Err(value_error("each source needs its parameters"));
    }
    let (classes, prior) = (prior.shape()[1], row_major("prior", &prior)?);
    let known = row_major("known", &known)?.iter();
    let known: Vec<_> = known.map(|&class| usize::try_from(class).ok()).collect();
    let mut joined = Vec::new();
    for (source, own) in zip(&sources, &parameters) {
        joined.push((
            &source.model,
            row_major("parameters", own)?,
            &source.answers[..],
        ));
    }
    let found = on_this_thread(py, || {
        dawid_skene::conditional_loss(classes, prior, &known, &joined)
    })?;
    let loss = found.map_err(value_error)?;
    Ok((
        loss.value,
        loss.by_prior.into_pyarray(py),
        loss.by_parameters.into_pyarray(py),
    ))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Likelihood>()?;
    module.add_function(wrap_pyfunction!(conditional_loss, module)?)
}
