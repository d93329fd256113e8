//! The parts of a Gaussian process that touch every item of a pool.
//!
//! A [`Covariance`] is a sum of terms, each a function of the inner products of some vectors. That
//! form holds the prior, and with one linear term of weight -1 also the posterior (Rasmussen and
//! Williams 2006, eq. 2.19). Its rows are made a few at a time, so that
//! [`Kernel::answer_gains_with`](crate::evsi::Kernel::answer_gains_with) uses them while they are
//! in cache. [`Beliefs::absorb`] moves every item's mean and variance when labels come or go.
//! [`SoftmaxPrior::fit`] calibrates a classifier, and a [`Forest`] weighs a table's columns.
//!
//! Work is cut into jobs by its size alone, so the number of threads cannot change a result.
//!
//! ```
//! use labelworth_core::gaussian::{Covariance, Points, Shape, Vectors};
//! use ndarray::array;
//!
//! let vectors = array![[0.0_f64], [2.0]];
//! let points = Points { vectors: Vectors::Dense(vectors.view()), lengths: &[0.0, 4.0], chosen: &[0, 1] };
//! let covariance = Covariance::new(0.0, &[(1.0, Shape::Radial(0.25), points)])?;
//! assert!((covariance.rows(&[points])?.matrix()[1] - (-1.0_f64).exp()).abs() < 1e-15);
//! # Ok::<(), labelworth_core::evsi::Error>(())
//! ```

mod coupling;
mod covariance;
mod dense;
mod graph;
mod softmax;
mod sparse;
mod temperature;
mod trees;
mod update;

pub use coupling::Scaled;
pub use covariance::{Covariance, Points, Rows, Shape, Vectors};
pub use dense::Real;
pub use graph::{Landmarks, walk};
pub use softmax::softmax;
pub use sparse::{Csr, Indices};
pub use temperature::SoftmaxPrior;
pub use trees::Forest;
pub use update::{Beliefs, Evidence};
