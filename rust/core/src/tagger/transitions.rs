//! Steps on the weights of pairs of neighbouring tags.
//!
//! A step reads only the rows of the earlier tags that the chain kept. What the prior takes from
//! the other rows is noted, and is taken when they are next read.

use super::chain::Links;
use super::lanes::{self, Aligned, Lane, ZERO};

/// The gradient of one visit, laid out as in `Links`.
pub struct Pairs {
    width: usize,
    sums: Aligned,
    /// Whether each row of `sums` may hold anything.
    touched: Vec<bool>,
    /// The share of each row of weights that the prior has left since it was last written.
    left: Vec<f32>,
}

impl Pairs {
    pub fn new(tags: usize, width: usize) -> Self {
        Self {
            width,
            sums: Aligned::zeros(tags * width),
            touched: vec![false; tags],
            left: vec![1.0; tags],
        }
    }

    #[inline(always)]
    fn rows(&mut self) -> impl Iterator<Item = (usize, &mut [Lane])> {
        let rows = self.sums.chunks_exact_mut(self.width).enumerate();
        rows.filter(|&(tag, _)| self.touched[tag])
    }

    /// Starts a visit. If `whole`, its step will write every row.
    #[inline(always)]
    pub fn clear(&mut self, whole: bool) {
        self.rows().for_each(|(_, row)| row.fill(ZERO));
        self.touched.fill(whole);
    }

    /// For each tag and its probability in `before`, adds their product with `factor` and `after`.
    #[inline(always)]
    pub fn add(
        &mut self,
        before: impl Iterator<Item = (usize, f32)> + Clone,
        factor: f32,
        after: &[Lane],
    ) {
        before.clone().for_each(|(tag, _)| self.touched[tag] = true);
        let terms = before.map(|(tag, probability)| (tag, probability * factor, 1.0));
        lanes::spread(&mut self.sums, terms, after);
    }

    /// Turns the sums into expected counts, and adds the pairs of these tags.
    #[inline(always)]
    pub fn count(&mut self, links: &Links, seen: &[i32]) {
        let width = self.width;
        for (tag, row) in self.rows() {
            for (pair, &link) in row.iter_mut().zip(&links.forward[tag * width..]) {
                *pair = lanes::mul(*pair, link);
            }
        }
        for pair in seen.windows(2) {
            let (a, b) = (pair[0] as usize, pair[1] as usize);
            self.touched[a] = true;
            self.sums[a * width..].as_flattened_mut()[b] += 1.0;
        }
    }

    /// Adds `size` times the gradient to the weights, of which the prior then leaves `keep`.
    #[inline(always)]
    pub fn step(&mut self, weights: &mut [Lane], links: &mut Links, size: f32, keep: f32) {
        for (tag, row) in weights.chunks_exact_mut(self.width).enumerate() {
            if !self.touched[tag] {
                self.left[tag] *= keep;
                continue;
            }
            let left = std::mem::replace(&mut self.left[tag], 1.0);
            for (lane, &pair) in row.iter_mut().zip(&self.sums[tag * self.width..]) {
                lanes::in_turn();
                let moved = lanes::add(lanes::scale(*lane, left), lanes::scale(pair, size));
                *lane = lanes::scale(moved, keep);
            }
        }
        links.set(weights, 1.0, &self.touched);
    }

    /// Takes from the weights what the prior is still owed.
    pub fn finish(self, weights: &mut [Lane]) {
        for (row, left) in weights.chunks_exact_mut(self.width).zip(self.left) {
            row.as_flattened_mut()
                .iter_mut()
                .for_each(|weight| *weight *= left);
        }
    }
}
