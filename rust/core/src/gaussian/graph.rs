//! The nearest-neighbour graph of a pool, and random walks on it.

use multiversion::multiversion;
use rayon::prelude::*;

use super::sparse::Csr;
use crate::evsi::Error;
use crate::evsi::checks::{check_length, check_range};
use crate::evsi::lanes::{Lanes, in_turn};

/// Distances are compared with the farthest neighbour so far this many at a time.
const RUN: usize = 32;
const ROWS_PER_JOB: usize = 256;

/// The points among which neighbours are sought.
#[derive(Debug, Clone, Copy)]
pub struct Landmarks<'a> {
    /// Their squared lengths.
    pub lengths: &'a [f32],
    /// Whether vectors are compared as if their length were one.
    pub by_angle: bool,
}

impl Landmarks<'_> {
    /// The `count` nearest landmarks of each point in order, each with its squared distance.
    ///
    /// A point has a squared length, and a row of `products` with the landmarks. Of two landmarks
    /// at one distance, the earlier comes first.
    pub fn nearest(
        self,
        products: &[f32],
        lengths: &[f32],
        count: usize,
    ) -> Result<Vec<(i64, f32)>, Error> {
        let width = self.lengths.len();
        check_length("products", products.len(), lengths.len() * width)?;
        let possible = |count| (1..=width).contains(&count);
        check_range("count", "from one to the landmarks'", &[count], possible)?;
        let term = |&length: &f32| match self.by_angle {
            true => (length + 1e-12).sqrt().recip(),
            false => length,
        };
        let terms: Vec<f32> = self.lengths.iter().map(term).collect();
        let mut found = vec![(0, f32::INFINITY); lengths.len() * count];
        (found.par_chunks_mut(count).zip(products.par_chunks(width)))
            .zip(lengths)
            .with_min_len(ROWS_PER_JOB)
            .for_each(|((found, products), length)| {
                keep_nearest(self.by_angle, term(length), &terms, products, found);
            });
        Ok(found)
    }
}

/// A point's term is its squared length or, by angle, one over its length.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq+avx512bw", "x86_64+avx2"))]
fn keep_nearest(
    by_angle: bool,
    own: f32,
    terms: &[f32],
    products: &[f32],
    found: &mut [(i64, f32)],
) {
    let distance = |(&product, &other): (&f32, &f32)| match by_angle {
        true => (2.0 - 2.0 * product * own * other).max(0.0),
        false => (own + other - 2.0 * product).max(0.0),
    };
    let last = found.len() - 1;
    for (run, (products, terms)) in products.chunks(RUN).zip(terms.chunks(RUN)).enumerate() {
        let (distances, farthest) = (products.iter().zip(terms).map(distance), found[last].1);
        if !distances.clone().fold(false, |any, x| any | (x < farthest)) {
            continue;
        }
        for (at, distance) in distances.enumerate() {
            if distance < found[last].1 {
                let place = found.partition_point(|&(_, kept)| kept <= distance);
                found.copy_within(place..last, place + 1);
                found[place] = ((run * RUN + at) as i64, distance);
            }
        }
    }
}

/// A square matrix to the power `steps`, times `values`, which has a row for each of its rows.
pub fn walk(matrix: Csr<f32>, values: &[f32], steps: usize) -> Result<Vec<f32>, Error> {
    let count = matrix.starts.count().saturating_sub(1).max(1);
    let width = (values.len() / count).max(1);
    check_length("values", values.len(), count * width)?;
    let (mut values, mut next) = (values.to_vec(), vec![0.0; values.len()]);
    for _ in 0..steps {
        step(&matrix, &values, width, &mut next);
        std::mem::swap(&mut values, &mut next);
    }
    Ok(values)
}

#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq+avx512bw", "x86_64+avx2"))]
fn step(matrix: &Csr<f32>, values: &[f32], width: usize, next: &mut [f32]) {
    for (row, sums) in next.chunks_exact_mut(width).enumerate() {
        sums.fill(0.0);
        for (column, weight) in matrix.row(row) {
            let (runs, rest) = values[column * width..][..width].as_chunks::<16>();
            let (sum_runs, sum_rest) = sums.as_chunks_mut::<16>();
            for (sums, &run) in in_turn(sum_runs.iter_mut().zip(runs)) {
                *sums = (Lanes(*sums) + Lanes(run) * weight).0;
            }
            for (sum, value) in sum_rest.iter_mut().zip(rest) {
                *sum += value * weight;
            }
        }
    }
}
