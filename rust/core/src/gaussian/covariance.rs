//! Covariances between any points and a fixed set of them, the columns.

use std::ops::Range;

use multiversion::multiversion;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, CowArray, Ix2, s};
use rayon::prelude::*;

use super::dense::{self, Real};
use super::sparse::{self, Csr, Inverted};
use crate::evsi::Error;
use crate::evsi::checks::{check_length, check_range};

/// Below this many entries, waking a second thread costs more than it saves.
const ENTRIES_WORTH_THREADS: usize = 10_000;

/// A vector for each of some points.
#[derive(Debug, Clone, Copy)]
pub enum Vectors<'a, T> {
    /// A row for each.
    Dense(ArrayView2<'a, T>),
    /// The same, where most entries are zero.
    Sparse(Csr<'a, T>),
    /// Not the vectors but their products, with a column for each point that may be a column.
    Known(ArrayView2<'a, T>),
}

/// Some points, as one term of a covariance sees them.
#[derive(Debug, Clone, Copy)]
pub struct Points<'a, T> {
    /// The vectors of these points, and perhaps of others.
    pub vectors: Vectors<'a, T>,
    /// Their squared lengths. Only [`Shape::Radial`] reads them.
    pub lengths: &'a [T],
    /// Which of them are meant.
    pub chosen: &'a [i64],
}

impl<T: Real> Points<'_, T> {
    fn check(
        &self,
        shape: Shape,
        count: usize,
        known: impl Fn(&[usize]) -> usize,
    ) -> Result<(), Error> {
        let mut held = match self.vectors {
            Vectors::Dense(vectors) => vectors.nrows(),
            Vectors::Sparse(rows) => rows.starts.count().saturating_sub(1),
            Vectors::Known(products) => known(products.shape()),
        };
        if matches!(shape, Shape::Radial(_)) {
            held = held.min(self.lengths.len());
        }
        check_length("the chosen points", self.chosen.len(), count)?;
        check_range(
            "the chosen points",
            "among the vectors",
            self.chosen,
            |at| (at as usize) < held,
        )
    }
}

/// How a term depends on the product p of two vectors.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shape {
    /// `p (1 - s + s p)` for this sharpness s. At zero it is the product itself.
    Quadratic(f64),
    /// `exp(-s d)`, where d is their squared distance.
    Radial(f64),
}

#[derive(Debug)]
enum Columns<T> {
    Dense(Array2<T>),
    Sparse(Inverted<T>),
    Known(Vec<usize>),
}

#[derive(Debug)]
struct Term<T> {
    weight: T,
    shape: Shape,
    columns: Columns<T>,
    lengths: Vec<T>,
}

/// A constant plus weighted terms, prepared for a fixed set of columns.
#[derive(Debug)]
pub struct Covariance<T> {
    constant: T,
    terms: Vec<Term<T>>,
    width: usize,
}

/// These rows of a matrix, without a copy if they lie together.
fn gathered<'a, T: Real>(matrix: ArrayView2<'a, T>, rows: &[i64]) -> CowArray<'a, T, Ix2> {
    if rows.windows(2).all(|pair| pair[1] == pair[0] + 1) {
        let first = rows.first().map_or(0, |&row| row as usize);
        return matrix.slice_move(s![first..first + rows.len(), ..]).into();
    }
    let mut found = Vec::with_capacity(rows.len() * matrix.ncols());
    for row in rows.iter().map(|&row| matrix.row(row as usize)) {
        match row.as_slice() {
            Some(entries) => found.extend_from_slice(entries),
            None => found.extend(row),
        }
    }
    let found = Array2::from_shape_vec((rows.len(), matrix.ncols()), found);
    found.expect("a whole row for each").into()
}

impl<T: Real> Covariance<T> {
    /// Each term has a weight, a shape, and the columns as it sees them.
    pub fn new(constant: f64, terms: &[(f64, Shape, Points<T>)]) -> Result<Self, Error> {
        let width = terms.first().map_or(0, |(.., points)| points.chosen.len());
        let prepare = |&(weight, shape, points): &(f64, Shape, Points<T>)| {
            points.check(shape, width, |known| known[1])?;
            let chosen = points.chosen.iter().map(|&at| at as usize);
            Ok(Term {
                weight: T::of(weight),
                shape,
                lengths: match shape {
                    Shape::Radial(_) => chosen.clone().map(|at| points.lengths[at]).collect(),
                    Shape::Quadratic(_) => Vec::new(),
                },
                columns: match points.vectors {
                    Vectors::Dense(all) => {
                        Columns::Dense(gathered(all, points.chosen).into_owned())
                    }
                    Vectors::Sparse(all) => Columns::Sparse(Inverted::new(&all, points.chosen)),
                    Vectors::Known(_) => Columns::Known(chosen.collect()),
                },
            })
        };
        Ok(Self {
            constant: T::of(constant),
            terms: terms.iter().map(prepare).collect::<Result<_, _>>()?,
            width,
        })
    }

    /// The rows of some points, which are given once for each term. Nothing is worked out yet.
    pub fn rows<'a>(&'a self, points: &'a [Points<'a, T>]) -> Result<Rows<'a, T>, Error> {
        check_length("the terms", points.len(), self.terms.len())?;
        let count = points.first().map_or(0, |points| points.chosen.len());
        for (term, points) in self.terms.iter().zip(points) {
            points.check(term.shape, count, |known| known[0])?;
            let fits = match (&term.columns, points.vectors) {
                (Columns::Dense(columns), Vectors::Dense(rows)) => columns.ncols() == rows.ncols(),
                (Columns::Known(columns), Vectors::Known(products)) => {
                    columns.iter().all(|&column| column < products.ncols())
                }
                (Columns::Sparse(_), Vectors::Sparse(_)) => true,
                _ => false,
            };
            check_range("the rows' vectors", "like the columns'", &[fits], |fits| {
                fits
            })?;
        }
        Ok(Rows {
            covariance: self,
            points,
            count,
        })
    }
}

/// A covariance matrix that is worked out a few rows at a time.
#[derive(Debug, Clone, Copy)]
pub struct Rows<'a, T> {
    covariance: &'a Covariance<T>,
    points: &'a [Points<'a, T>],
    count: usize,
}

impl<T: Real> Rows<'_, T> {
    /// The numbers of rows and of columns.
    pub fn shape(&self) -> [usize; 2] {
        [self.count, self.covariance.width]
    }

    /// How many rows to make at once: enough to repay packing the columns, in jobs enough to share.
    pub fn job(&self) -> usize {
        (self.count / 2).next_multiple_of(16).clamp(32, 128)
    }

    /// Writes these rows.
    pub fn fill(&self, rows: Range<usize>, entries: &mut [T]) {
        entries.fill(self.covariance.constant);
        let mut products = Vec::new();
        for (term, points) in self.covariance.terms.iter().zip(self.points) {
            let chosen = &points.chosen[rows.clone()];
            if term.shape == Shape::Quadratic(0.0) && matches!(term.columns, Columns::Dense(_)) {
                term.add_products(term.weight, points.vectors, chosen, entries);
                continue;
            }
            products.clear();
            products.resize(entries.len(), T::zero());
            term.add_products(T::one(), points.vectors, chosen, &mut products);
            let width = self.covariance.width.max(1);
            let pairs = entries.chunks_mut(width).zip(products.chunks(width));
            for ((entries, products), &row) in pairs.zip(chosen) {
                let length = points.lengths.get(row as usize).copied();
                add_shaped(term, length.unwrap_or(T::zero()), products, entries);
            }
        }
    }

    /// Writes all the rows, on all threads.
    pub fn fill_all(&self, entries: &mut [T]) {
        let (job, width) = (self.job(), self.covariance.width.max(1));
        let fill = |(at, entries): (usize, &mut [T])| {
            self.fill(at * job..at * job + entries.len() / width, entries);
        };
        if entries.len() < ENTRIES_WORTH_THREADS {
            entries.chunks_mut(job * width).enumerate().for_each(fill);
        } else {
            entries
                .par_chunks_mut(job * width)
                .enumerate()
                .for_each(fill);
        }
    }

    /// All the rows, one after another.
    pub fn matrix(&self) -> Vec<T> {
        let mut entries = vec![T::zero(); self.count * self.covariance.width];
        self.fill_all(&mut entries);
        entries
    }
}

impl<T: Real> Term<T> {
    /// Only dense products take a `weight` other than one.
    fn add_products(&self, weight: T, vectors: Vectors<T>, chosen: &[i64], sums: &mut [T]) {
        let width = sums.len().checked_div(chosen.len()).unwrap_or(0).max(1);
        match (&self.columns, vectors) {
            (Columns::Dense(columns), Vectors::Dense(rows)) => {
                let shape = (chosen.len(), columns.nrows());
                let sums = ArrayViewMut2::from_shape(shape, sums).expect("an entry for each pair");
                dense::add_products(weight, gathered(rows, chosen).view(), columns.view(), sums);
            }
            (Columns::Sparse(index), Vectors::Sparse(rows)) => {
                for (sums, &row) in sums.chunks_mut(width).zip(chosen) {
                    sparse::add_products(index, &rows, row as usize, sums);
                }
            }
            (Columns::Known(columns), Vectors::Known(products)) => {
                for (sums, &row) in sums.chunks_mut(width).zip(chosen) {
                    let known = products.row(row as usize);
                    for (sum, &column) in sums.iter_mut().zip(columns) {
                        *sum += known[column];
                    }
                }
            }
            _ => unreachable!("`Covariance::rows` has checked the kinds"),
        }
    }
}

#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq+avx512bw", "x86_64+avx2"))]
fn add_shaped<T: Real>(term: &Term<T>, length: T, products: &[T], entries: &mut [T]) {
    let (pairs, weight) = (entries.iter_mut().zip(products), term.weight);
    match term.shape {
        Shape::Quadratic(sharpness) => {
            let (flat, sharp) = (T::of(1.0 - sharpness), T::of(sharpness));
            for (entry, &product) in pairs {
                *entry += weight * (product * (flat + sharp * product));
            }
        }
        Shape::Radial(sharpness) => {
            let sharp = T::of(sharpness);
            for ((entry, &product), &other) in pairs.zip(&term.lengths) {
                let exponent = (product + product - length - other) * sharp;
                let exponent = if exponent > T::zero() {
                    T::zero()
                } else {
                    exponent
                };
                *entry += weight * exponent.decay();
            }
        }
    }
}
