//! How much each feature says of some targets, by extremely randomised trees (Geurts, Ernst and
//! Wehenkel 2006). Only the importances are kept, and not the trees.

use ndarray::ArrayView2;
use rayon::prelude::*;

use crate::evsi::Error;
use crate::evsi::checks::{check_length, check_range};
use crate::random::{next, uniform};

/// A fall in the squared error below this share of the targets' sum of squares is rounding.
const NEGLIGIBLE: f64 = 1e-12;

/// The settings of a forest. Tree number `t` draws its splits from the seed `t`.
#[derive(Debug, Clone, Copy)]
pub struct Forest {
    /// How many trees are grown.
    pub trees: usize,
    /// How many features are tried at a node, among those that vary there.
    pub tried: usize,
    /// The fewest items on either side of a split.
    pub min_leaf: usize,
}

/// The items, laid out for reading one feature at a time.
struct Sample {
    count: usize,
    width: usize,
    outputs: usize,
    by_feature: Vec<f32>,
    targets: Vec<f64>,
    least_gain: f64,
}

impl Sample {
    fn feature(&self, feature: usize) -> &[f32] {
        &self.by_feature[feature * self.count..][..self.count]
    }

    fn sum_targets(&self, items: &[usize], sums: &mut [f64]) {
        sums.fill(0.0);
        for item in items {
            for (sum, target) in sums.iter_mut().zip(&self.targets[item * self.outputs..]) {
                *sum += target;
            }
        }
    }
}

impl Forest {
    /// For each feature, the mean over the trees of the squared error that its splits remove.
    ///
    /// `features` and `targets` both have a row for each item.
    pub fn importances(
        self,
        features: ArrayView2<f32>,
        targets: ArrayView2<f64>,
    ) -> Result<Vec<f64>, Error> {
        let (count, width) = features.dim();
        check_length("a column of targets", targets.nrows(), count)?;
        let sample = Sample {
            count,
            width,
            outputs: targets.ncols(),
            by_feature: features.t().iter().copied().collect(),
            targets: targets.iter().copied().collect(),
            least_gain: NEGLIGIBLE * targets.iter().map(|y| y * y).sum::<f64>(),
        };
        check_range("features", "finite", &sample.by_feature, f32::is_finite)?;
        check_range("targets", "finite", &sample.targets, f64::is_finite)?;
        let seeds = (0..self.trees as u64).into_par_iter();
        let gains: Vec<_> = seeds.map(|seed| self.grow(&sample, seed)).collect();
        let mean = |at| gains.iter().map(|own| own[at]).sum::<f64>() / self.trees.max(1) as f64;
        Ok((0..width).map(mean).collect())
    }

    /// What each feature gains in one tree, which is grown depth first and from the left.
    fn grow(self, sample: &Sample, mut random: u64) -> Vec<f64> {
        let min_leaf = self.min_leaf.max(1);
        let mut gains = vec![0.0; sample.width];
        let mut order: Vec<usize> = (0..sample.width).collect();
        let (mut total, mut part) = (vec![0.0; sample.outputs], vec![0.0; sample.outputs]);
        let mut left = vec![0; sample.count];
        let mut nodes = vec![(0..sample.count).collect::<Vec<_>>()];
        while let Some(items) = nodes.pop() {
            if items.len() < 2 * min_leaf {
                continue;
            }
            sample.sum_targets(&items, &mut total);
            let (mut most, mut best, mut tried) = (sample.least_gain, None, 0);
            for place in 0..sample.width {
                if tried == self.tried {
                    break;
                }
                let drawn = next(&mut random) % (sample.width - place) as u64;
                order.swap(place, place + drawn as usize);
                let values = sample.feature(order[place]);
                let own = items.iter().map(|&item| values[item]);
                let (low, high) = own.fold((f32::MAX, f32::MIN), |(low, high), value| {
                    (low.min(value), high.max(value))
                });
                if low == high {
                    continue;
                }
                tried += 1;
                let (low, high) = (f64::from(low), f64::from(high));
                let threshold = low + uniform(&mut random) * (high - low);
                // Without a branch, since the side that an item takes cannot be predicted.
                let mut size = 0;
                for &item in &items {
                    left[size] = item;
                    size += usize::from(f64::from(values[item]) <= threshold);
                }
                if size.min(items.len() - size) < min_leaf {
                    continue;
                }
                sample.sum_targets(&left[..size], &mut part);
                let (size, share) = (size as f64, size as f64 / items.len() as f64);
                let excess = part.iter().zip(&total).map(|(own, all)| own - share * all);
                let gain = excess.map(|each| each * each).sum::<f64>() / (size * (1.0 - share));
                if gain > most + sample.least_gain {
                    (most, best) = (gain, Some((order[place], threshold)));
                }
            }
            if let Some((feature, threshold)) = best {
                gains[feature] += most;
                let values = sample.feature(feature);
                let is_right = |&item: &usize| f64::from(values[item]) > threshold;
                let sides: (Vec<_>, Vec<_>) = items.into_iter().partition(is_right);
                nodes.extend([sides.0, sides.1]);
            }
        }
        gains
    }
}
