//! What further answers about an item are worth to the decision on that item.
//!
//! One more answer often cannot turn a decision that two can (Carroll's Observation 6.2). This is
//! his equation 8 for one item and one source, which is what [`crate::exact`] would plan. Here
//! there is nothing to choose between answers and their order does not matter, so the search is a
//! walk over the tallies of answers, quick enough for every item of a pool.

use rayon::prelude::*;

use super::checks::{Error, row_count};
use super::confusion::Confusion;
use super::end_use::{EndUse, best, class_count, largest};

const ROWS_PER_JOB: usize = 256;

struct Walk<'a> {
    end_use: &'a EndUse,
    confusion: &'a Confusion,
    /// The decision as things stand.
    chosen: usize,
    expected: Vec<f64>,
}

impl Walk<'_> {
    /// Adds the gains of all tallies that extend one of `size` answers. Its highest answer is
    /// `last`, given `run` times, and `joints` starts with its joint with each class.
    fn extend(&mut self, joints: &mut [f64], tally: (usize, usize, usize), gains: &mut [f64]) {
        let Some((gain, deeper)) = gains.split_first_mut() else {
            return;
        };
        let (classes, (size, last, run)) = (self.end_use.classes, tally);
        let (joint, rest) = joints.split_at_mut(classes);
        let answers = self.confusion.by_answer.chunks_exact(classes);
        for (answer, probabilities) in answers.enumerate().skip(last) {
            let run = if answer == last { run + 1 } else { 1 };
            // The multinomial coefficient grows by this factor.
            let orders = (size + 1) as f64 / run as f64;
            for ((next, before), probability) in rest.iter_mut().zip(&*joint).zip(probabilities) {
                *next = before * probability * orders;
            }
            self.end_use.expect(&rest[..classes], &mut self.expected);
            *gain += self.end_use.weight * (largest(&self.expected) - self.expected[self.chosen]);
            self.extend(rest, (size + 1, answer, run), deeper);
        }
    }
}

/// For each row of `beliefs`, what one, two and up to `depth` independent answers about it would
/// add to its best expected utility. The time grows as (answers + depth) choose depth.
pub fn opinion_gains(
    beliefs: &[f64],
    uses: &[EndUse],
    confusion: &Confusion,
    depth: usize,
) -> Result<Vec<f64>, Error> {
    let classes = class_count(uses)?;
    confusion.check(classes)?;
    let mut gains = vec![0.0; row_count("beliefs", beliefs, classes)? * depth];
    let jobs = gains.par_chunks_mut(ROWS_PER_JOB * depth.max(1));
    jobs.zip(beliefs.par_chunks(ROWS_PER_JOB * classes))
        .for_each(|(gains, beliefs)| {
            let mut joints = vec![0.0; (depth + 1) * classes];
            for end_use in uses {
                let mut walk = Walk {
                    end_use,
                    confusion,
                    chosen: 0,
                    expected: vec![0.0; end_use.decisions],
                };
                for (gains, belief) in gains.chunks_mut(depth).zip(beliefs.chunks(classes)) {
                    end_use.expect(belief, &mut walk.expected);
                    walk.chosen = best(&walk.expected);
                    joints[..classes].copy_from_slice(belief);
                    walk.extend(&mut joints, (0, 0, 0), gains);
                }
            }
        });
    Ok(gains)
}
