//! Products of sparse rows, through an inverted index of one side.

use std::ops::Range;

use multiversion::multiversion;
use rustc_hash::FxHashMap;

use super::dense::Real;

/// A feature that more than one row in this many has is kept as a dense run, which vectorises.
const COMMON: usize = 12;
const FILTER_BITS: usize = 1 << 17;

/// Positions in either of the widths that SciPy uses.
#[derive(Debug, Clone, Copy)]
pub enum Indices<'a> {
    /// Of 32 bits.
    Narrow(&'a [i32]),
    /// Of 64 bits.
    Wide(&'a [i64]),
}

impl Indices<'_> {
    pub(super) fn count(self) -> usize {
        match self {
            Self::Narrow(indices) => indices.len(),
            Self::Wide(indices) => indices.len(),
        }
    }

    #[inline(always)]
    fn at(self, place: usize) -> usize {
        match self {
            Self::Narrow(indices) => indices[place] as usize,
            Self::Wide(indices) => indices[place] as usize,
        }
    }
}

/// Compressed sparse rows.
#[derive(Debug, Clone, Copy)]
pub struct Csr<'a, T> {
    /// The entries that are not zero, row after row.
    pub values: &'a [T],
    /// The column of each.
    pub features: Indices<'a>,
    /// Where each row starts among them, and where the last one ends.
    pub starts: Indices<'a>,
}

impl<T: Real> Csr<'_, T> {
    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> impl Iterator<Item = (usize, T)> {
        let (start, end) = (self.starts.at(row), self.starts.at(row + 1));
        let values = self.values[start..end].iter().zip(start..);
        values.map(|(&value, place)| (self.features.at(place), value))
    }
}

#[derive(Debug)]
enum Holders {
    /// Where its run starts in `runs`.
    Many(usize),
    /// Its part of `postings`.
    Few(Range<usize>),
}

/// Some rows by feature.
#[derive(Debug)]
pub(super) struct Inverted<T> {
    /// A bit that is set for every feature held. Most lookups end here, in the nearest cache.
    filter: Vec<u64>,
    slots: FxHashMap<usize, u32>,
    holders: Vec<Holders>,
    postings: Vec<(u32, T)>,
    runs: Vec<T>,
}

impl<T: Real> Inverted<T> {
    pub fn new(rows: &Csr<T>, chosen: &[i64]) -> Self {
        let entries = || {
            let own = |(&row, place)| rows.row(row as usize).map(move |entry| (place, entry));
            chosen.iter().zip(0_u32..).flat_map(own)
        };
        let (mut slots, mut counts) = (FxHashMap::default(), Vec::<usize>::new());
        let mut filter = vec![0_u64; FILTER_BITS / 64];
        let met: Vec<u32> = entries()
            .map(|(_, (feature, _))| {
                let slot = *slots.entry(feature).or_insert_with(|| {
                    filter[feature % FILTER_BITS / 64] |= 1 << (feature % 64);
                    counts.push(0);
                    counts.len() as u32 - 1
                });
                counts[slot as usize] += 1;
                slot
            })
            .collect();
        let (mut in_runs, mut in_postings) = (0, 0);
        let mut holders: Vec<_> = counts
            .into_iter()
            .map(|count| {
                if count > (chosen.len() / COMMON).max(4) {
                    in_runs += chosen.len();
                    Holders::Many(in_runs - chosen.len())
                } else {
                    in_postings += count;
                    Holders::Few(in_postings - count..in_postings - count)
                }
            })
            .collect();
        let mut runs = vec![T::zero(); in_runs];
        let mut postings = vec![(0, T::zero()); in_postings];
        for ((place, (_, value)), slot) in entries().zip(met) {
            match &mut holders[slot as usize] {
                Holders::Many(start) => runs[*start + place as usize] += value,
                Holders::Few(filled) => {
                    postings[filled.end] = (place, value);
                    filled.end += 1;
                }
            }
        }
        Self {
            filter,
            slots,
            holders,
            postings,
            runs,
        }
    }
}

/// Adds to `sums` the products of one of `rows` with each row of the index.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq+avx512bw", "x86_64+avx2"))]
pub(super) fn add_products<T: Real>(
    index: &Inverted<T>,
    rows: &Csr<T>,
    row: usize,
    sums: &mut [T],
) {
    for (feature, value) in rows.row(row) {
        if index.filter[feature % FILTER_BITS / 64] >> (feature % 64) & 1 == 0 {
            continue;
        }
        match index
            .slots
            .get(&feature)
            .map(|&slot| &index.holders[slot as usize])
        {
            Some(Holders::Many(start)) => {
                for (sum, &other) in sums.iter_mut().zip(&index.runs[*start..]) {
                    *sum += value * other;
                }
            }
            Some(Holders::Few(part)) => {
                for &(place, other) in &index.postings[part.clone()] {
                    sums[place as usize] += value * other;
                }
            }
            None => {}
        }
    }
}
