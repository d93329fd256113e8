//! `labelworth._core.evsi`.

use labelworth_core::evsi::{self, Confusion, EndUse, Shape};
use labelworth_core::gaussian::{Real, Rows, Scaled};
use numpy::{
    Element, IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use crate::convert::{row_major, value_error};
use crate::gaussian::{Covariance, Precision, with_rows};
use crate::run::{caught, detached};

type Tables<'py> = Vec<(f64, PyReadonlyArray2<'py, f64>)>;
type Values<'py> = PyResult<Bound<'py, PyArray1<f64>>>;

/// The end uses, and the number of classes that they are over.
fn end_uses(tables: &Tables<'_>) -> PyResult<(Vec<EndUse>, usize)> {
    let uses = tables.iter().map(|(weight, table)| {
        EndUse::new(*weight, row_major("utility", table)?, table.shape()[0]).map_err(value_error)
    });
    let classes = tables.first().map_or(0, |(_, table)| table.shape()[0]);
    Ok((uses.collect::<PyResult<_>>()?, classes))
}

fn rows_of<'a, T: Element>(
    name: &str,
    array: &'a PyReadonlyArray2<'_, T>,
    columns: usize,
) -> PyResult<&'a [T]> {
    if array.shape()[1] != columns {
        let shape = array.shape();
        return Err(value_error(format!(
            "{name} has shape {shape:?}, but needs {columns} columns"
        )));
    }
    row_major(name, array)
}

fn confusion_of(table: &PyReadonlyArray2<'_, f64>, classes: usize) -> PyResult<Confusion> {
    Confusion::new(row_major("confusion", table)?, classes, table.shape()[1]).map_err(value_error)
}

fn values<'py>(
    py: Python<'py>,
    work: impl FnOnce() -> Result<Vec<f64>, evsi::Error> + Send,
) -> Values<'py> {
    Ok(detached(py, work)?.map_err(value_error)?.into_pyarray(py))
}

/// A `labelworth.models.base.Deferred`, in the precision that it is asked for.
#[derive(FromPyObject)]
struct Deferred<'py> {
    covariance: Bound<'py, Covariance>,
    sides: Vec<Bound<'py, PyAny>>,
    scales: Bound<'py, PyAny>,
    own: PyReadonlyArray1<'py, i64>,
    idle: PyReadonlyArray1<'py, i64>,
}

impl<'py> Deferred<'py> {
    fn gains<T: Element + Real>(
        &self,
        rows: Rows<T>,
        work: impl FnOnce(&Scaled<T>) -> Result<Vec<f64>, evsi::Error> + Send,
    ) -> Values<'py> {
        let scales: PyReadonlyArray1<T> = self.scales.extract()?;
        let (own, idle) = (row_major("own", &self.own)?, row_major("idle", &self.idle)?);
        let scaled = Scaled::new(rows, row_major("scales", &scales)?, own, idle);
        values(self.own.py(), || work(&scaled?))
    }
}

/// Target items and end uses, prepared for valuing any number of candidates.
#[pyclass(frozen, module = "labelworth._core.evsi")]
struct Kernel {
    kernel: evsi::Kernel,
    classes: usize,
    targets: usize,
}

#[pymethods]
impl Kernel {
    #[new]
    fn new(
        probabilities: PyReadonlyArray2<'_, f64>,
        weights: PyReadonlyArray1<'_, f64>,
        uses: Tables<'_>,
    ) -> PyResult<Self> {
        let (uses, classes) = end_uses(&uses)?;
        let probabilities = rows_of("probabilities", &probabilities, classes)?;
        let weights = row_major("weights", &weights)?;
        let kernel =
            caught(|| evsi::Kernel::new(probabilities, weights, uses))?.map_err(value_error)?;
        Ok(Self {
            kernel,
            classes,
            targets: weights.len(),
        })
    }

    /// Each candidate's gain where its label shifts the targets' logits. With a `confusion`,
    /// true class by answer, the gain of a noisy answer.
    #[pyo3(signature = (candidates, shifts, confusion=None))]
    fn logit_gains<'py>(
        &self,
        candidates: PyReadonlyArray2<'py, f64>,
        shifts: PyReadonlyArray2<'py, f32>,
        confusion: Option<PyReadonlyArray2<'py, f64>>,
    ) -> Values<'py> {
        let py = candidates.py();
        let candidates = rows_of("candidates", &candidates, self.classes)?;
        let shifts = rows_of("shifts", &shifts, self.targets)?;
        let confusion = confusion
            .map(|table| confusion_of(&table, self.classes))
            .transpose()?;
        values(py, || {
            self.kernel
                .answer_gains(candidates, shifts, confusion.as_ref())
        })
    }

    /// Each candidate's gain where its label adds to the targets' counts.
    fn count_gains<'py>(
        &self,
        candidates: PyReadonlyArray2<'py, f64>,
        added: PyReadonlyArray2<'py, f64>,
        mass: PyReadonlyArray1<'py, f64>,
    ) -> Values<'py> {
        let py = candidates.py();
        let candidates = rows_of("candidates", &candidates, self.classes)?;
        let added = rows_of("added", &added, self.targets)?;
        let mass = row_major("mass", &mass)?;
        values(py, || self.kernel.count_gains(candidates, added, mass))
    }

    /// `logit_gains` or, given `mass`, `count_gains`, with a coupling that is made as it is used.
    fn deferred_gains<'py>(
        &self,
        candidates: PyReadonlyArray2<'py, f64>,
        coupling: Deferred<'py>,
        confusion: Option<PyReadonlyArray2<'py, f64>>,
        mass: Option<PyReadonlyArray1<'py, f64>>,
    ) -> Values<'py> {
        let (kernel, sides) = (&self.kernel, &coupling.sides);
        let candidates = rows_of("candidates", &candidates, self.classes)?;
        let confusion = confusion
            .map(|table| confusion_of(&table, self.classes))
            .transpose()?;
        let mass = mass.as_ref().map(|mass| row_major("mass", mass));
        match (&coupling.covariance.get().0, mass.transpose()?) {
            (Precision::Single(shifts), None) => with_rows(shifts, sides, |rows| {
                coupling.gains(rows, |shifts| {
                    kernel.answer_gains_with(candidates, shifts, confusion.as_ref())
                })
            }),
            (Precision::Double(added), Some(mass)) => with_rows(added, sides, |rows| {
                coupling.gains(rows, |added| {
                    kernel.count_gains_with(candidates, added, mass)
                })
            }),
            _ => Err(value_error(
                "shifts need single precision, and counts double",
            )),
        }
    }
}

/// What an error in a number costs. Beliefs are rows of a mean and a deviation.
#[pyclass(frozen, module = "labelworth._core.evsi")]
struct Loss(evsi::Loss);

#[pymethods]
impl Loss {
    #[new]
    fn new(too_high: f64, too_low: f64, squared: bool, threshold: Option<f64>) -> PyResult<Self> {
        let shape = match threshold {
            Some(at) => Shape::Threshold(at),
            None if squared => Shape::Squared,
            None => Shape::Absolute,
        };
        let loss = evsi::Loss::new(shape, too_high, too_low);
        loss.map(Self).map_err(value_error)
    }

    /// How many deviations above the mean the best estimate lies.
    #[getter]
    fn lean(&self) -> f64 {
        self.0.lean()
    }

    /// The expected loss of each belief's best estimate.
    fn risks<'py>(&self, beliefs: PyReadonlyArray2<'py, f64>) -> Values<'py> {
        let rows = rows_of("beliefs", &beliefs, 2)?;
        values(beliefs.py(), || self.0.risks(rows))
    }

    /// Each candidate's gain where its label moves the targets' means.
    fn gains<'py>(
        &self,
        beliefs: PyReadonlyArray2<'py, f64>,
        weights: PyReadonlyArray1<'py, f64>,
        moves: PyReadonlyArray2<'py, f32>,
    ) -> Values<'py> {
        let rows = rows_of("beliefs", &beliefs, 2)?;
        let weights = row_major("weights", &weights)?;
        let moves = rows_of("moves", &moves, weights.len())?;
        values(beliefs.py(), || self.0.gains(rows, weights, moves))
    }
}

/// What knowing its class would add to each row's best expected utility.
#[pyfunction]
fn perfect_information<'py>(
    probabilities: PyReadonlyArray2<'py, f64>,
    uses: Tables<'py>,
) -> Values<'py> {
    let (uses, classes) = end_uses(&uses)?;
    let rows = rows_of("probabilities", &probabilities, classes)?;
    values(probabilities.py(), || {
        evsi::perfect_information(rows, &uses)
    })
}

/// Rows by `depth`: what one, two and more answers about each row add to its best expected utility.
#[pyfunction]
fn opinion_gains<'py>(
    beliefs: PyReadonlyArray2<'py, f64>,
    uses: Tables<'py>,
    confusion: PyReadonlyArray2<'py, f64>,
    depth: u8,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (uses, classes) = end_uses(&uses)?;
    let rows = rows_of("beliefs", &beliefs, classes)?;
    let (confusion, depth) = (confusion_of(&confusion, classes)?, depth.into());
    values(beliefs.py(), || {
        evsi::opinion_gains(rows, &uses, &confusion, depth)
    })?
    .reshape([beliefs.shape()[0], depth])
}

/// The probability that each row's likeliest class is wrong.
#[pyfunction]
fn error_probabilities(probabilities: PyReadonlyArray2<'_, f64>) -> Values<'_> {
    let classes = probabilities.shape()[1];
    let rows = row_major("probabilities", &probabilities)?;
    values(probabilities.py(), || {
        evsi::error_probabilities(rows, classes)
    })
}

type Sample<'py> = (Bound<'py, PyArray1<i64>>, Bound<'py, PyArray1<f64>>);

/// About `count` positions by systematic sampling from `start`, and each one's probability.
#[pyfunction]
fn sample_in_proportion(
    importance: PyReadonlyArray1<'_, f64>,
    count: usize,
    start: f64,
) -> PyResult<Sample<'_>> {
    let (py, sizes) = (importance.py(), row_major("importance", &importance)?);
    let found = caught(|| evsi::sample_in_proportion(sizes, count, start))?;
    let (drawn, probabilities) = found.map_err(value_error)?;
    Ok((drawn.into_pyarray(py), probabilities.into_pyarray(py)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Kernel>()?;
    module.add_class::<Loss>()?;
    module.add_function(wrap_pyfunction!(error_probabilities, module)?)?;
    module.add_function(wrap_pyfunction!(opinion_gains, module)?)?;
    module.add_function(wrap_pyfunction!(sample_in_proportion, module)?)?;
    module.add_function(wrap_pyfunction!(perfect_information, module)?)
}
