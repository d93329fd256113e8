//! What a tagger has learned, in plain lists from which it can predict again without its pool.

use super::chain::Grammar;
use super::lanes::{Lane, WIDTH, ZERO};
use super::usage::{Lexicon, Usage};
use super::weights::Weights;
use super::{Error, GAP, Settings, Tagger};

/// A tagger's weights, each list with a row over the tags for each of its subjects.
pub struct Learned {
    /// What the pool said of its words.
    pub lexicon: Lexicon,
    /// The number of each feature that has weights, in rising order.
    pub features: Vec<u64>,
    /// For each of `features`.
    pub weights: Vec<f32>,
    /// For each earlier tag.
    pub transitions: Vec<f32>,
    /// For each entry of the words' vectors.
    pub vector_weights: Vec<f32>,
}

impl Tagger {
    /// What has been learned up to the last update.
    pub fn learned(&self) -> Learned {
        let (weights, tags) = (&self.weights, self.tags());
        let row_of =
            |(&key, &number): (&u64, &u32)| (key, weights.row_of[number as usize] as usize);
        let mut rows: Vec<_> = self.numbers.iter().map(row_of).collect();
        rows.retain(|&(_, row)| row != 0);
        rows.sort_unstable();
        let unpadded = |lanes: &[Lane]| -> Vec<f32> {
            let rows = lanes.as_flattened().chunks_exact(weights.width * WIDTH);
            rows.flat_map(|row| &row[..tags]).copied().collect()
        };
        let own = |&(_, row): &(u64, usize)| {
            unpadded(&weights.rows[row * weights.width..][..weights.width])
        };
        Learned {
            lexicon: self.usage.lexicon(),
            features: rows.iter().map(|&(key, _)| key).collect(),
            weights: rows.iter().flat_map(own).collect(),
            transitions: unpadded(&weights.transitions),
            vector_weights: unpadded(&weights.vector_rows),
        }
    }

    /// A tagger without sentences, which predicts as the one that `learned` came from.
    ///
    /// It keeps to that lexicon and those features. An update trains their weights from the start.
    pub fn from_learned(
        learned: &Learned,
        grammar: Grammar,
        settings: Settings,
    ) -> Result<Self, Error> {
        let (tags, width, count) = (grammar.tags, grammar.lanes(), learned.features.len());
        let padded = |what, list: &[f32], rows: usize| {
            Error::check_length(what, list.len(), rows * tags)?;
            let mut lanes = vec![ZERO; rows * width];
            for (out, row) in lanes.chunks_exact_mut(width).zip(list.chunks_exact(tags)) {
                out.as_flattened_mut()[..tags].copy_from_slice(row);
            }
            Ok::<_, Error>(lanes)
        };
        let weights = Weights {
            width,
            row_of: (0..=count as u32).collect(),
            rows: [
                vec![ZERO; width],
                padded("weights", &learned.weights, count)?,
            ]
            .concat(),
            transitions: padded("transitions", &learned.transitions, tags)?,
            vector_rows: padded(
                "vector weights",
                &learned.vector_weights,
                settings.vector_priors.len(),
            )?,
        };
        let mut tagger = Self::blank(Usage::from_lexicon(&learned.lexicon), grammar, settings)?;
        tagger.numbers = learned.features.iter().copied().zip(1..).collect();
        tagger.priors.resize(count + 1, 0.0);
        tagger.weights = weights;
        (tagger.closed, tagger.retracted) = (true, true);
        tagger.corpus.forms[0] = tagger.number(GAP);
        Ok(tagger)
    }
}
