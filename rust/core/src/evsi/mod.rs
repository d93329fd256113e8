//! The expected value of one label, for many candidates at once.
//!
//! This is equations 7 and 8 of Carroll et al. (2008) with a look-ahead of one. A model supplies
//! class probabilities and a *coupling*: how far a label at a candidate moves each target. The
//! [`Kernel`] turns those into the expected gain in the targets' best expected utility, without
//! refitting anything. It knows two rules: [`Kernel::logit_gains`] and [`Kernel::count_gains`].
//! Where the answer is a number, [`Loss`] takes its place.
//! A noisy source's answers are valued by [`Kernel::answer_gains`] for what they teach of other
//! items, and by [`opinion_gains`] for what they say of their own.
//!
//! ```
//! use labelworth_core::evsi::{EndUse, Kernel};
//!
//! let zero_one = EndUse::new(1.0, &[0.0, -1.0, -1.0, 0.0], 2)?;
//! let kernel = Kernel::new(&[0.55, 0.45], &[1.0], vec![zero_one])?;
//! // Two candidates at even odds: one close to the target, one too far to turn its decision.
//! let gains = kernel.logit_gains(&[0.5, 0.5, 0.5, 0.5], &[2.0, 0.01])?;
//! assert!(gains[0] > 0.1 && gains[1] == 0.0);
//! # Ok::<(), labelworth_core::evsi::Error>(())
//! ```

pub(crate) mod checks;
mod confusion;
mod contenders;
mod counts;
pub(crate) mod end_use;
mod evpi;
pub(crate) mod lanes;
mod logits;
mod numbers;
mod opinions;
mod sampling;

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;

pub use checks::Error;
use checks::{check_amounts, check_length, check_range, row_count};
pub use confusion::Confusion;
pub use end_use::EndUse;
use end_use::class_count;
pub use evpi::{error_probabilities, perfect_information};
pub use numbers::{Loss, Shape};
pub use opinions::opinion_gains;
pub use sampling::sample_in_proportion;

/// Candidates given to a thread at a time. Each is summed alone, so threads cannot change a result.
const CANDIDATES_PER_JOB: usize = 16;
/// Below this many pairs, waking a second thread costs more than it saves.
const PAIRS_WORTH_THREADS: usize = 50_000;

/// How far a label at each candidate moves each target, made when it is asked for.
pub trait Coupling<T: Clone>: Sync {
    /// How many candidates it is best asked for at a time.
    fn job(&self) -> usize {
        CANDIDATES_PER_JOB
    }
    /// The number of its entries.
    fn pairs(&self) -> usize;
    /// The rows of these candidates, one after another, each over that many targets.
    fn rows(&self, candidates: Range<usize>, targets: usize) -> Cow<'_, [T]>;
}

impl<T: Clone + Sync> Coupling<T> for [T] {
    fn pairs(&self) -> usize {
        self.len()
    }

    fn rows(&self, candidates: Range<usize>, targets: usize) -> Cow<'_, [T]> {
        Cow::Borrowed(&self[candidates.start * targets..candidates.end * targets])
    }
}

/// Target items and end uses, prepared for valuing any number of candidates.
#[derive(Debug)]
pub struct Kernel {
    classes: usize,
    probabilities: Vec<f64>,
    weights: Vec<f64>,
    uses: Vec<EndUse>,
    for_logits: std::sync::OnceLock<Vec<logits::Targets>>,
}

impl Kernel {
    /// `probabilities` has a row of classes for each target, and `weights` its p(x).
    pub fn new(probabilities: &[f64], weights: &[f64], uses: Vec<EndUse>) -> Result<Self, Error> {
        let classes = class_count(&uses)?;
        let targets = row_count("target probabilities", probabilities, classes)?;
        check_length("weights", weights.len(), targets)?;
        check_amounts("weights", weights)?;
        Ok(Self {
            classes,
            probabilities: probabilities.to_vec(),
            weights: weights.to_vec(),
            uses,
            for_logits: std::sync::OnceLock::new(),
        })
    }

    /// Each candidate's weighted gain where a label shifts logits, in single precision.
    ///
    /// `shifts` has a row of a(x, c) over the targets for each row q of `candidates`. The joint of
    /// the candidate's label y and a target's class j is `q[y]` times the softmax over j of
    /// `ln p[j] + a * ([j = y] - q[j])`, with each column then rescaled to sum to `p[j]`. That
    /// keeps every gain between zero and the value of perfect information. Shifts are clamped to
    /// -10..=30, beyond which a label is as good as certain knowledge.
    ///
    /// With over 64 classes that each have their own decision, those that cannot become a target's
    /// decision are taken as alike wherever that leaves each probability in the joint within 2%.
    pub fn logit_gains(&self, candidates: &[f64], shifts: &[f32]) -> Result<Vec<f64>, Error> {
        self.answer_gains(candidates, shifts, None)
    }

    /// [`Kernel::logit_gains`] for a source with this confusion, or for an exact one.
    ///
    /// The joint is multiplied by the confusion on the label's side, so no gain exceeds that of
    /// an exact label, and a source whose answers ignore the class gains nothing.
    pub fn answer_gains(
        &self,
        candidates: &[f64],
        shifts: &[f32],
        confusion: Option<&Confusion>,
    ) -> Result<Vec<f64>, Error> {
        let gains = self.answer_gains_with(candidates, shifts, confusion)?;
        // A shift that is not finite spoils its gain, so the shifts need no pass of their own.
        if gains.iter().any(|gain| gain.is_nan()) {
            check_range("shifts", "finite", shifts, f32::is_finite)?;
        }
        Ok(gains)
    }

    /// [`Kernel::answer_gains`], where each thread makes the finite shifts that it is about to use.
    pub fn answer_gains_with(
        &self,
        candidates: &[f64],
        shifts: &(impl Coupling<f32> + ?Sized),
        confusion: Option<&Confusion>,
    ) -> Result<Vec<f64>, Error> {
        confusion.map_or(Ok(()), |confusion| confusion.check(self.classes))?;
        let prepared = self.for_logits.get_or_init(|| {
            let prepare =
                |end_use| logits::Targets::new(&self.probabilities, &self.weights, end_use);
            self.uses.iter().map(prepare).collect()
        });
        self.each_job(candidates, shifts, |candidates, shifts, gains| {
            for targets in prepared {
                logits::add_gains(targets, candidates, shifts, confusion, gains);
            }
        })
    }

    /// Each candidate's weighted gain where a label adds to Dirichlet counts, in double precision.
    ///
    /// A target holds `mass` counts, shared out as its probabilities are, and a label adds that
    /// candidate's entry of `added` to one class. Such a model's expected posterior is not its
    /// prior, so a gain can be negative.
    pub fn count_gains(
        &self,
        candidates: &[f64],
        added: &[f64],
        mass: &[f64],
    ) -> Result<Vec<f64>, Error> {
        check_amounts("added counts", added)?;
        self.count_gains_with(candidates, added, mass)
    }

    /// [`Kernel::count_gains`], where each thread makes the counts that it is about to use.
    pub fn count_gains_with(
        &self,
        candidates: &[f64],
        added: &(impl Coupling<f64> + ?Sized),
        mass: &[f64],
    ) -> Result<Vec<f64>, Error> {
        check_length("mass", mass.len(), self.weights.len())?;
        check_range("mass", "finite and above zero", mass, |count| {
            count > 0.0 && count.is_finite()
        })?;
        let prepare =
            |end_use| counts::Targets::new(&self.probabilities, &self.weights, mass, end_use);
        let prepared: Vec<_> = self.uses.iter().map(prepare).collect();
        self.each_job(candidates, added, |candidates, added, gains| {
            for targets in &prepared {
                counts::add_gains(targets, candidates, added, gains);
            }
        })
    }

    fn each_job<T: Clone>(
        &self,
        candidates: &[f64],
        coupling: &(impl Coupling<T> + ?Sized),
        job: impl Fn(&[f64], &[T], &mut [f64]) + Sync,
    ) -> Result<Vec<f64>, Error> {
        let count = row_count("candidate probabilities", candidates, self.classes)?;
        let (targets, size) = (self.weights.len(), coupling.job());
        check_length("the coupling", coupling.pairs(), count * targets)?;
        let mut gains = vec![0.0; count];
        let run = |(at, gains): (usize, &mut [f64])| {
            let own = at * size..at * size + gains.len();
            let candidates = &candidates[own.start * self.classes..own.end * self.classes];
            job(candidates, &coupling.rows(own, targets), gains);
        };
        match count * targets {
            0 => {}
            1..PAIRS_WORTH_THREADS => gains.chunks_mut(size).enumerate().for_each(run),
            _ => {
                let jobs = gains.par_chunks_mut(size).with_max_len(1);
                jobs.enumerate().for_each(run);
            }
        }
        Ok(gains)
    }
}
