//! `labelworth._core.tagger`.

use labelworth_core::tagger::{
    self as core, Grammar, Learned, Lexicon, SLOTS, Settings, Vectors, Words,
};
use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString};
use serde::Serialize;

use crate::convert::{row_major, value_error};
use crate::run::{caught, detached};

type Sentences<'py> = Vec<Vec<Bound<'py, PyString>>>;

/// Lone surrogates, which Python allows in a string, become replacement characters.
fn texts<'a>(sentences: &'a Sentences<'_>) -> Vec<Vec<std::borrow::Cow<'a, str>>> {
    let words = |sentence: &'a Vec<Bound<'_, PyString>>| {
        sentence.iter().map(|word| word.to_string_lossy()).collect()
    };
    sentences.iter().map(words).collect()
}

fn positions(name: &str, array: &PyReadonlyArray1<'_, i64>) -> PyResult<Vec<usize>> {
    let convert = |&at| {
        usize::try_from(at)
            .map_err(|_| value_error(format!("{name} holds the negative number {at}")))
    };
    array.as_array().iter().map(convert).collect()
}

/// Words for a covariance: a row of features and a vector, which may be empty, for each.
type Described<'py> = (PyReadonlyArray2<'py, u32>, PyReadonlyArray2<'py, f32>);

fn words<'a>((features, vectors): &'a Described<'_>) -> PyResult<Words<'a>> {
    Ok(Words {
        features: rows_of("features", features)?,
        vectors: row_major("vectors", vectors)?,
    })
}

fn rows_of<'a, T: numpy::Element, const N: usize>(
    name: &str,
    array: &'a PyReadonlyArray2<'_, T>,
) -> PyResult<&'a [[T; N]]> {
    if array.shape()[1] != N {
        return Err(value_error(format!(
            "{name} needs {N} columns, but has shape {:?}",
            array.shape()
        )));
    }
    Ok(row_major(name, array)?.as_chunks().0)
}

/// Vectors come in blocks, so that a large pool's are never all held as floats.
fn gathered(blocks: &Bound<'_, PyAny>, size: usize) -> PyResult<Vectors> {
    let mut vectors = Vectors::new(size);
    for block in blocks.try_iter()? {
        let block: PyReadonlyArray2<'_, f32> = block?.extract()?;
        vectors
            .extend(row_major("vectors", &block)?)
            .map_err(value_error)?;
    }
    Ok(vectors)
}

fn grammar(
    follows: &PyReadonlyArray2<'_, bool>,
    opens: &PyReadonlyArray1<'_, bool>,
) -> PyResult<Grammar> {
    Grammar::new(
        row_major("follows", follows)?.to_vec(),
        row_major("opens", opens)?.to_vec(),
    )
    .map_err(value_error)
}

/// A new matrix, filled without the GIL. NumPy allocates it, since it asks for huge pages.
/// `fill` must write every entry: clearing them first would be work for one thread.
fn filled<T: numpy::Element>(
    py: Python<'_>,
    shape: [usize; 2],
    fill: impl FnOnce(&mut [T]) -> Result<(), core::Error> + Send,
) -> PyResult<Bound<'_, PyArray2<T>>> {
    let empty = py.import("numpy")?.getattr("empty")?;
    let array: Bound<'_, PyArray2<T>> = empty.call1((shape, T::get_dtype(py)))?.cast_into()?;
    let mut view = array.readwrite();
    let out = view.as_slice_mut().map_err(value_error)?;
    detached(py, || fill(out))?.map_err(value_error)?;
    Ok(array)
}

type Reduced<'py> = (Bound<'py, PyAny>, (Bound<'py, PyBytes>,));

/// What `pickle` and `copy` need: the class's `_restore`, and the state to give it.
fn reduce<'py>(this: &Bound<'py, PyAny>, state: &impl Serialize) -> PyResult<Reduced<'py>> {
    let state = postcard::to_stdvec(state).map_err(value_error)?;
    let restore = this.get_type().getattr("_restore")?;
    Ok((restore, (PyBytes::new(this.py(), &state),)))
}

fn matrix<T: numpy::Element>(
    py: Python<'_>,
    entries: Vec<T>,
    columns: usize,
) -> PyResult<Bound<'_, PyArray2<T>>> {
    let shape = [entries.len() / columns, columns];
    entries.into_pyarray(py).reshape(shape)
}

/// A dictionary of a grammar and of `Settings`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options<'py> {
    follows: PyReadonlyArray2<'py, bool>,
    opens: PyReadonlyArray1<'py, bool>,
    priors: [f32; SLOTS],
    transition_prior: f32,
    vector_priors: Vec<f32>,
    vector_rate: f32,
    biases: Vec<f32>,
    rate: f32,
    patience: f32,
    dropout: f32,
    epochs: usize,
    replay: usize,
    sharpness: f32,
    seed: u64,
}

impl Options<'_> {
    fn convert(self) -> PyResult<(Grammar, Settings)> {
        let settings = Settings {
            priors: self.priors,
            transition_prior: self.transition_prior,
            vector_priors: self.vector_priors,
            vector_rate: self.vector_rate,
            biases: self.biases,
            rate: self.rate,
            patience: self.patience,
            dropout: self.dropout,
            epochs: self.epochs,
            replay: self.replay,
            sharpness: self.sharpness,
            seed: self.seed,
        };
        Ok((grammar(&self.follows, &self.opens)?, settings))
    }
}

/// A dictionary such as `Chain.learned` gives.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Arrays<'py> {
    records: PyReadonlyArray2<'py, u64>,
    classes: PyReadonlyArray2<'py, u64>,
    features: PyReadonlyArray1<'py, u64>,
    weights: PyReadonlyArray2<'py, f32>,
    transitions: PyReadonlyArray2<'py, f32>,
    vector_weights: PyReadonlyArray2<'py, f32>,
}

/// A linear-chain conditional random field over a pool of sentences.
#[pyclass(module = "labelworth._core.tagger")]
struct Chain(core::Tagger);

#[pymethods]
impl Chain {
    #[new]
    fn new(py: Python<'_>, studied: Sentences<'_>, options: Options<'_>) -> PyResult<Self> {
        let (studied, (grammar, settings)) = (texts(&studied), options.convert()?);
        detached(py, || core::Tagger::new(&studied, grammar, settings))?
            .map(Self)
            .map_err(value_error)
    }

    #[staticmethod]
    fn from_learned(arrays: Arrays<'_>, options: Options<'_>) -> PyResult<Self> {
        let (grammar, settings) = options.convert()?;
        let list = |name, array| row_major(name, array).map(<[f32]>::to_vec);
        let learned = Learned {
            lexicon: Lexicon {
                records: rows_of("records", &arrays.records)?.to_vec(),
                classes: rows_of("classes", &arrays.classes)?.to_vec(),
            },
            features: arrays.features.as_array().to_vec(),
            weights: list("weights", &arrays.weights)?,
            transitions: list("transitions", &arrays.transitions)?,
            vector_weights: list("vector_weights", &arrays.vector_weights)?,
        };
        caught(|| core::Tagger::from_learned(&learned, grammar, settings))?
            .map(Self)
            .map_err(value_error)
    }

    fn learned<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (learned, tags) = (caught(|| self.0.learned())?, self.0.tags());
        let Lexicon { records, classes } = learned.lexicon;
        let arrays = PyDict::new(py);
        arrays.set_item("records", matrix(py, records.into_flattened(), 5)?)?;
        arrays.set_item("classes", matrix(py, classes.into_flattened(), 4)?)?;
        arrays.set_item("features", learned.features.into_pyarray(py))?;
        arrays.set_item("weights", matrix(py, learned.weights, tags)?)?;
        arrays.set_item("transitions", matrix(py, learned.transitions, tags)?)?;
        arrays.set_item("vector_weights", matrix(py, learned.vector_weights, tags)?)?;
        Ok(arrays)
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Reduced<'py>> {
        reduce(this, &this.borrow().0)
    }

    #[staticmethod]
    fn _restore(state: &[u8]) -> PyResult<Self> {
        postcard::from_bytes(state).map(Self).map_err(value_error)
    }

    fn add(
        &mut self,
        py: Python<'_>,
        sentences: Sentences<'_>,
        vectors: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let (sentences, vectors) = (texts(&sentences), gathered(vectors, self.0.vector_size())?);
        detached(py, || self.0.add(&sentences, vectors))?.map_err(value_error)
    }

    fn truncate(&mut self, sentences: usize) -> PyResult<()> {
        caught(|| self.0.truncate(sentences))
    }

    fn teach(&mut self, sentence: usize, tags: Vec<i32>) -> PyResult<()> {
        caught(|| self.0.teach(sentence, &tags))?.map_err(value_error)
    }

    fn weigh(&mut self, sentence: usize, likelihoods: PyReadonlyArray2<'_, f32>) -> PyResult<()> {
        let likelihoods = row_major("likelihoods", &likelihoods)?;
        caught(|| self.0.weigh(sentence, likelihoods))?.map_err(value_error)
    }

    fn update(&mut self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.0.update())
    }

    fn marginals<'py>(
        &self,
        py: Python<'py>,
        sentences: PyReadonlyArray1<'_, i64>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let sentences = positions("sentences", &sentences)?;
        let words = self.0.words_in(&sentences).map_err(value_error)?;
        filled(py, [words, self.0.tags()], |out| {
            self.0.marginals(&sentences, out)
        })
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        sentences: Sentences<'_>,
        vectors: &Bound<'_, PyAny>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (sentences, vectors) = (texts(&sentences), gathered(vectors, self.0.vector_size())?);
        let words = sentences.iter().map(Vec::len).sum();
        filled(py, [words, self.0.tags()], |out| {
            self.0.predict(&sentences, vectors, out)
        })
    }

    fn features<'py>(
        &self,
        py: Python<'py>,
        words: PyReadonlyArray1<'_, i64>,
    ) -> PyResult<Bound<'py, PyArray2<u32>>> {
        let words = positions("words", &words)?;
        let features = detached(py, || self.0.features(&words))?.map_err(value_error)?;
        matrix(py, features.into_flattened(), SLOTS)
    }

    fn vectors<'py>(
        &self,
        py: Python<'py>,
        words: PyReadonlyArray1<'_, i64>,
        size: usize,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        let words = positions("words", &words)?;
        let entries = detached(py, || self.0.vectors(&words, size))?.map_err(value_error)?;
        entries.into_pyarray(py).reshape([words.len(), size])
    }

    fn repeats<'py>(&self, py: Python<'py>, first: usize) -> PyResult<Bound<'py, PyArray1<f32>>> {
        Ok(detached(py, || self.0.repeats(first))?.into_pyarray(py))
    }

    fn frequencies<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<u32>>> {
        Ok(detached(py, || self.0.frequencies())?.into_pyarray(py))
    }

    fn priors<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f32>> {
        PyArray1::from_slice(py, self.0.priors())
    }
}

/// The posterior covariance of feature weights: dense over a head, diagonal over the rest.
#[pyclass(module = "labelworth._core.tagger")]
struct Covariance(core::Covariance);

#[pymethods]
impl Covariance {
    #[new]
    fn new(
        priors: PyReadonlyArray1<'_, f32>,
        head: Vec<u32>,
        vector_priors: Vec<f32>,
        precision: f64,
    ) -> PyResult<Self> {
        caught(|| {
            core::Covariance::new(priors.as_array().to_vec(), head, &vector_priors, precision)
        })?
        .map(Self)
        .map_err(value_error)
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Reduced<'py>> {
        reduce(this, &this.borrow().0)
    }

    #[staticmethod]
    fn _restore(state: &[u8]) -> PyResult<Self> {
        postcard::from_bytes(state).map(Self).map_err(value_error)
    }

    fn set_priors(&mut self, priors: PyReadonlyArray1<'_, f32>) -> PyResult<()> {
        self.0
            .set_priors(priors.as_array().to_vec())
            .map_err(value_error)
    }

    fn observe(&mut self, py: Python<'_>, described: Described<'_>) -> PyResult<()> {
        let words = words(&described)?;
        detached(py, || self.0.observe(words))?.map_err(value_error)
    }

    fn paired<'py>(
        &self,
        py: Python<'py>,
        left: Described<'_>,
        right: Described<'_>,
    ) -> PyResult<Bound<'py, PyArray1<f32>>> {
        let (left, right) = (words(&left)?, words(&right)?);
        Ok(detached(py, || self.0.paired(left, right))?
            .map_err(value_error)?
            .into_pyarray(py))
    }

    fn columns(&self, py: Python<'_>, described: Described<'_>) -> PyResult<Columns> {
        let words = words(&described)?;
        detached(py, || self.0.columns(words))?
            .map(Columns)
            .map_err(value_error)
    }
}

/// The covariance with a fixed list of words.
#[pyclass(frozen, module = "labelworth._core.tagger")]
struct Columns(core::Columns);

#[pymethods]
impl Columns {
    fn rows<'py>(
        &self,
        py: Python<'py>,
        described: Described<'_>,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        let words = words(&described)?;
        filled(py, [words.features.len(), self.0.count()], |out| {
            self.0.rows(words, out)
        })
    }
}

/// The well-formed tags of highest total score, for each sentence.
#[pyfunction]
fn best_paths<'py>(
    py: Python<'py>,
    scores: PyReadonlyArray2<'_, f64>,
    offsets: PyReadonlyArray1<'_, i64>,
    follows: PyReadonlyArray2<'_, bool>,
    opens: PyReadonlyArray1<'_, bool>,
) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let (grammar, offsets) = (grammar(&follows, &opens)?, positions("offsets", &offsets)?);
    let scores = row_major("scores", &scores)?;
    let paths =
        detached(py, || core::best_paths(&grammar, scores, &offsets))?.map_err(value_error)?;
    Ok(PyArray1::from_iter(
        py,
        paths.into_iter().map(|tag| tag as i64),
    ))
}

/// A class for each word number of a text, by the exchange algorithm.
#[pyfunction]
fn cluster(py: Python<'_>, text: Vec<u16>, classes: u8, sweeps: usize) -> PyResult<Vec<usize>> {
    let text: Vec<u32> = text.into_iter().map(u32::from).collect();
    detached(py, || {
        core::Bigrams::new(&text).cluster(classes.into(), sweeps)
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("TEMPLATES", core::TEMPLATES)?;
    module.add_class::<Chain>()?;
    module.add_class::<Covariance>()?;
    module.add_class::<Columns>()?;
    module.add_function(wrap_pyfunction!(best_paths, module)?)?;
    module.add_function(wrap_pyfunction!(cluster, module)?)
}
