//! `labelworth._core.gaussian`.

use labelworth_core::gaussian::{
    self, Beliefs, Csr, Evidence, Forest, Indices, Landmarks, Points, Real, Rows, Shape,
    SoftmaxPrior, Vectors,
};
use numpy::{
    Element, IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyReadwriteArray1, PyReadwriteArray2, PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use crate::convert::{row_major, value_error};
use crate::run::{caught, detached};

#[derive(FromPyObject)]
enum IndexArray<'py> {
    Narrow(PyReadonlyArray1<'py, i32>),
    Wide(PyReadonlyArray1<'py, i64>),
}

impl IndexArray<'_> {
    fn view(&self) -> PyResult<Indices<'_>> {
        Ok(match self {
            Self::Narrow(indices) => Indices::Narrow(row_major("indices", indices)?),
            Self::Wide(indices) => Indices::Wide(row_major("indices", indices)?),
        })
    }
}

enum Held<'py, T: Element> {
    Dense(PyReadonlyArray2<'py, T>),
    Known(PyReadonlyArray2<'py, T>),
    Sparse(PyReadonlyArray1<'py, T>, IndexArray<'py>, IndexArray<'py>),
}

/// A `labelworth.features.products.Side`, borrowed.
pub struct Side<'py, T: Element> {
    held: Held<'py, T>,
    lengths: Option<PyReadonlyArray1<'py, T>>,
    chosen: PyReadonlyArray1<'py, i64>,
}

impl<'py, T: Element + Real> Side<'py, T> {
    fn borrow(side: &Bound<'py, PyAny>) -> PyResult<Self> {
        let vectors = side.getattr("vectors")?;
        let held = if side.getattr("known")?.is_truthy()? {
            Held::Known(vectors.extract()?)
        } else if vectors.cast::<PyArray2<T>>().is_ok() {
            Held::Dense(vectors.extract()?)
        } else {
            Held::Sparse(
                vectors.getattr("data")?.extract()?,
                vectors.getattr("indices")?.extract()?,
                vectors.getattr("indptr")?.extract()?,
            )
        };
        Ok(Self {
            held,
            lengths: side.getattr("lengths")?.extract()?,
            chosen: side.getattr("chosen")?.extract()?,
        })
    }

    fn points(&self) -> PyResult<Points<'_, T>> {
        let lengths = self.lengths.as_ref().map(|all| row_major("lengths", all));
        Ok(Points {
            vectors: match &self.held {
                Held::Dense(vectors) => Vectors::Dense(vectors.as_array()),
                Held::Known(products) => Vectors::Known(products.as_array()),
                Held::Sparse(values, features, starts) => Vectors::Sparse(Csr {
                    values: row_major("data", values)?,
                    features: features.view()?,
                    starts: starts.view()?,
                }),
            },
            lengths: lengths.transpose()?.unwrap_or_default(),
            chosen: row_major("chosen", &self.chosen)?,
        })
    }
}

/// A weight, whether the shape is radial, its sharpness, and the columns.
type Term<'py> = (f64, bool, f64, Bound<'py, PyAny>);

fn prepare<T: Element + Real>(
    py: Python<'_>,
    constant: f64,
    terms: &[Term<'_>],
) -> PyResult<gaussian::Covariance<T>> {
    let sides = terms.iter().map(|(.., side)| Side::<T>::borrow(side));
    let sides = sides.collect::<PyResult<Vec<_>>>()?;
    let terms = terms.iter().zip(&sides);
    let terms = terms.map(|(&(weight, radial, sharpness, _), side)| {
        let shape = if radial {
            Shape::Radial
        } else {
            Shape::Quadratic
        };
        Ok((weight, shape(sharpness), side.points()?))
    });
    let terms = terms.collect::<PyResult<Vec<_>>>()?;
    detached(py, || gaussian::Covariance::new(constant, &terms))?.map_err(value_error)
}

/// Runs `work` on the rows that a covariance has for these sides.
pub fn with_rows<T: Element + Real, Found>(
    covariance: &gaussian::Covariance<T>,
    sides: &[Bound<'_, PyAny>],
    work: impl FnOnce(Rows<T>) -> PyResult<Found>,
) -> PyResult<Found> {
    let sides = sides.iter().map(Side::<T>::borrow);
    let sides = sides.collect::<PyResult<Vec<_>>>()?;
    let points = sides.iter().map(Side::points);
    let points = points.collect::<PyResult<Vec<_>>>()?;
    work(caught(|| covariance.rows(&points))?.map_err(value_error)?)
}

fn matrix<'py, T: Element + Real>(py: Python<'py>, rows: Rows<T>) -> PyResult<Bound<'py, PyAny>> {
    // NumPy's own memory comes in huge pages, which a large matrix fills much sooner.
    let matrix = PyArray2::<T>::zeros(py, rows.shape(), false);
    let mut entries = matrix.readwrite();
    let entries = entries.as_slice_mut().map_err(value_error)?;
    detached(py, || rows.fill_all(entries))?;
    Ok(matrix.clone().into_any())
}

pub enum Precision {
    Single(gaussian::Covariance<f32>),
    Double(gaussian::Covariance<f64>),
}

/// A constant plus weighted terms, prepared for a fixed set of columns.
#[pyclass(frozen, module = "labelworth._core.gaussian")]
pub struct Covariance(pub Precision);

#[pymethods]
impl Covariance {
    #[new]
    fn new(py: Python<'_>, constant: f64, terms: Vec<Term<'_>>, double: bool) -> PyResult<Self> {
        Ok(Self(if double {
            Precision::Double(prepare(py, constant, &terms)?)
        } else {
            Precision::Single(prepare(py, constant, &terms)?)
        }))
    }

    /// The matrix for some rows, which are given once for each term.
    fn rows<'py>(
        &self,
        py: Python<'py>,
        sides: Vec<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        match &self.0 {
            Precision::Single(own) => with_rows(own, &sides, |rows| matrix(py, rows)),
            Precision::Double(own) => with_rows(own, &sides, |rows| matrix(py, rows)),
        }
    }
}

fn absorb_in<'py, T: Element + Real>(
    mut explained: PyReadwriteArray2<'py, T>,
    foreseen: PyReadonlyArray2<'py, T>,
    (mut means, mut variances): (PyReadwriteArray2<'py, f64>, PyReadwriteArray1<'py, f64>),
    (surprises, signs): (PyReadonlyArray2<'py, f64>, PyReadonlyArray1<'py, f64>),
) -> PyResult<()> {
    let beliefs = Beliefs {
        explained: explained.as_array_mut(),
        means: means.as_array_mut(),
        variances: variances.as_array_mut(),
    };
    let evidence = Evidence {
        foreseen: foreseen.as_array(),
        surprises: surprises.as_array(),
        signs: signs.as_array(),
    };
    detached(signs.py(), || beliefs.absorb(evidence))?.map_err(value_error)
}

/// Conditions `means`, `variances` and the last columns of `explained` on some evidence, in place.
#[pyfunction]
fn absorb<'py>(
    explained: &Bound<'py, PyAny>,
    means: PyReadwriteArray2<'py, f64>,
    variances: PyReadwriteArray1<'py, f64>,
    foreseen: &Bound<'py, PyAny>,
    surprises: PyReadonlyArray2<'py, f64>,
    signs: PyReadonlyArray1<'py, f64>,
) -> PyResult<()> {
    let (beliefs, evidence) = ((means, variances), (surprises, signs));
    if explained.cast::<PyArray2<f32>>().is_ok() {
        absorb_in::<f32>(explained.extract()?, foreseen.extract()?, beliefs, evidence)
    } else {
        absorb_in::<f64>(explained.extract()?, foreseen.extract()?, beliefs, evidence)
    }
}

/// For each row of `means`, the softmax of `slope * mean + bias`.
#[pyfunction]
fn softmax<'py>(
    means: PyReadonlyArray2<'py, f64>,
    slope: f64,
    biases: PyReadonlyArray1<'py, f64>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let py = means.py();
    let found = PyArray2::zeros(py, [means.shape()[0], biases.len()], false);
    let (means, biases) = (row_major("means", &means)?, row_major("biases", &biases)?);
    let mut entries = found.readwrite();
    let entries = entries.as_slice_mut().map_err(value_error)?;
    detached(py, || gaussian::softmax(means, slope, biases, entries))?.map_err(value_error)?;
    Ok(found.clone())
}

/// The most probable biases and then the slope, which is also how `mode` and `start` are given.
#[pyfunction]
fn fit_softmax<'py>(
    means: PyReadonlyArray2<'py, f64>,
    classes: PyReadonlyArray1<'py, i64>,
    mode: PyReadonlyArray1<'py, f64>,
    slope_sd: f64,
    bias_sd: f64,
    start: PyReadonlyArray1<'py, f64>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (py, start) = (means.py(), row_major("start", &start)?);
    let (means, classes) = (row_major("means", &means)?, row_major("classes", &classes)?);
    let prior = SoftmaxPrior {
        mode: row_major("mode", &mode)?,
        slope_sd,
        bias_sd,
    };
    let point = detached(py, || prior.fit(means, classes, start))?;
    Ok(point.map_err(value_error)?.into_pyarray(py))
}

/// For each feature, the squared error that its splits remove in an extremely randomised tree.
#[pyfunction]
fn tree_importances<'py>(
    features: PyReadonlyArray2<'py, f32>,
    targets: PyReadonlyArray2<'py, f64>,
    trees: usize,
    tried: usize,
    min_leaf: usize,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (py, features, targets) = (features.py(), features.as_array(), targets.as_array());
    let forest = Forest {
        trees,
        tried,
        min_leaf,
    };
    let found = detached(py, || forest.importances(features, targets))?;
    Ok(found.map_err(value_error)?.into_pyarray(py))
}

type Neighbours<'py> = (Bound<'py, PyArray2<i64>>, Bound<'py, PyArray2<f32>>);

/// Each point's `count` nearest landmarks in order, and its squared distances from them.
#[pyfunction]
fn nearest<'py>(
    products: PyReadonlyArray2<'py, f32>,
    lengths: PyReadonlyArray1<'py, f32>,
    landmark_lengths: PyReadonlyArray1<'py, f32>,
    by_angle: bool,
    count: usize,
) -> PyResult<Neighbours<'py>> {
    let (py, own) = (products.py(), row_major("lengths", &lengths)?);
    let products = row_major("products", &products)?;
    let lengths = row_major("landmark_lengths", &landmark_lengths)?;
    let landmarks = Landmarks { lengths, by_angle };
    let found = detached(py, || landmarks.nearest(products, own, count))?;
    let (places, distances): (Vec<_>, Vec<_>) = found.map_err(value_error)?.into_iter().unzip();
    Ok((
        places.into_pyarray(py).reshape([own.len(), count])?,
        distances.into_pyarray(py).reshape([own.len(), count])?,
    ))
}

/// A square CSR array, given by its three parts, to the power `steps` and times `values`.
#[pyfunction]
fn walk<'py>(
    data: PyReadonlyArray1<'py, f32>,
    indices: IndexArray<'py>,
    starts: IndexArray<'py>,
    values: PyReadonlyArray2<'py, f32>,
    steps: usize,
) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let matrix = Csr {
        values: row_major("data", &data)?,
        features: indices.view()?,
        starts: starts.view()?,
    };
    let (py, rows) = (values.py(), row_major("values", &values)?);
    let found = detached(py, || gaussian::walk(matrix, rows, steps))?.map_err(value_error)?;
    found
        .into_pyarray(py)
        .reshape([values.shape()[0], values.shape()[1]])
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Covariance>()?;
    module.add_function(wrap_pyfunction!(absorb, module)?)?;
    module.add_function(wrap_pyfunction!(fit_softmax, module)?)?;
    module.add_function(wrap_pyfunction!(tree_importances, module)?)?;
    module.add_function(wrap_pyfunction!(nearest, module)?)?;
    module.add_function(wrap_pyfunction!(walk, module)?)?;
    module.add_function(wrap_pyfunction!(softmax, module)?)
}
