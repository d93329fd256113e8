//! The prior, and the sizes of the steps.

use serde::{Deserialize, Serialize};
use serde_with::{As, Same};

use super::{Error, SLOTS, vectors};

/// How the tagger learns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// The prior variance of the weights in each slot of `TEMPLATES`. Zero leaves a slot unused.
    #[serde(with = "As::<[Same; SLOTS]>")]
    pub priors: [f32; SLOTS],
    /// The prior variance of the weights on pairs of neighbouring tags.
    pub transition_prior: f32,
    /// The prior variance of the weights on each entry of the words' vectors, which should have a
    /// mean square near one. Empty where words have no vectors.
    pub vector_priors: Vec<f32>,
    /// The steps for those weights, as a share of the others'.
    pub vector_rate: f32,
    /// A fixed score for each tag, which decides while there are no labels.
    pub biases: Vec<f32>,
    /// The size of an update's first step.
    pub rate: f32,
    /// How fast a feature's steps shrink with its count.
    pub patience: f32,
    /// The probability that a feature is hidden during one step.
    pub dropout: f32,
    /// How often an update visits each new sentence.
    pub epochs: usize,
    /// How many words of older sentences a small update visits.
    pub replay: usize,
    /// What scores are multiplied by before they become probabilities.
    pub sharpness: f32,
    /// Fixes the order of visits and the features that are hidden.
    pub seed: u64,
}

impl Settings {
    pub(super) fn check(&self) -> Result<(), Error> {
        for &prior in self
            .priors
            .iter()
            .chain([&self.transition_prior])
            .filter(|&&prior| prior != 0.0)
        {
            Error::check_positive("a prior variance", prior)?;
        }
        Error::check_index(
            "entry of a vector",
            self.vector_priors.len(),
            vectors::MOST_ENTRIES + 1,
        )?;
        for &prior in &self.vector_priors {
            Error::check_positive("a prior variance", prior)?;
        }
        Error::check_positive("vector_rate", self.vector_rate)?;
        if let Some(&bias) = self.biases.iter().find(|bias| !bias.is_finite()) {
            return Err(Error::Setting("a bias", bias));
        }
        Error::check_positive("rate", self.rate)?;
        Error::check_positive("patience", self.patience)?;
        Error::check_positive("epochs", self.epochs as f32)?;
        Error::check_positive("sharpness", self.sharpness)?;
        if (0.0..1.0).contains(&self.dropout) {
            Ok(())
        } else {
            Err(Error::Setting("dropout", self.dropout))
        }
    }
}
