//! From latent means to probabilities, for a whole pool.

use multiversion::multiversion;
use rayon::prelude::*;

use super::dense::Real;
use crate::evsi::Error;
use crate::evsi::checks::check_length;
use crate::evsi::end_use::largest;

/// Numbers in a job, which stay in the nearest cache through its three passes.
const JOB: usize = 2048;
const JOBS_FOR_A_THREAD: usize = 32;

/// Writes, for each row of `means`, the softmax of `slope * mean + bias`.
pub fn softmax(
    means: &[f64],
    slope: f64,
    biases: &[f64],
    probabilities: &mut [f64],
) -> Result<(), Error> {
    let classes = biases.len().max(1);
    check_length("means", means.len(), means.len() / classes * biases.len())?;
    check_length("probabilities", probabilities.len(), means.len())?;
    let job = JOB.div_ceil(classes) * classes;
    probabilities
        .par_chunks_mut(job)
        .zip(means.par_chunks(job))
        .with_min_len(JOBS_FOR_A_THREAD)
        .for_each(|(probabilities, means)| fill(means, slope, biases, probabilities));
    Ok(())
}

#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq+avx512bw", "x86_64+avx2"))]
fn fill(means: &[f64], slope: f64, biases: &[f64], probabilities: &mut [f64]) {
    let classes = biases.len();
    for (logits, means) in probabilities.chunks_mut(classes).zip(means.chunks(classes)) {
        for ((logit, mean), bias) in logits.iter_mut().zip(means).zip(biases) {
            *logit = slope * mean + bias;
        }
        let top = largest(logits);
        for logit in logits {
            *logit -= top;
        }
    }
    for logit in &mut *probabilities {
        *logit = logit.decay();
    }
    for odds in probabilities.chunks_mut(classes) {
        let share = 1.0 / total(odds);
        for probability in odds {
            *probability *= share;
        }
    }
}

/// Eight running sums keep the chain of waits short.
#[inline(always)]
fn total(values: &[f64]) -> f64 {
    let (eights, rest) = values.as_chunks::<8>();
    let sums = eights.iter().fold([0.0; 8], |sums: [f64; 8], eight| {
        std::array::from_fn(|lane| sums[lane] + eight[lane])
    });
    let spread = if eights.is_empty() { &[][..] } else { &sums };
    rest.iter().chain(spread).sum()
}
