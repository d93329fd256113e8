//! The sequence tagger and its covariance.
//!
//! The tagger is a linear-chain conditional random field with a Gaussian prior. It learns from
//! whole or partly tagged sentences, at a cost for each update that does not grow with the labels
//! it holds. Results depend on the seed, but not on the number of threads.

mod chain;
mod clusters;
mod corpus;
mod covariance;
mod error;
mod evidence;
mod features;
mod hashing;
mod inverse;
mod lanes;
mod learned;
mod path;
mod pruned;
mod reading;
mod repeats;
mod settings;
mod training;
mod transitions;
mod usage;
mod vectors;
mod weights;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub use chain::Grammar;
pub use clusters::Bigrams;
pub use covariance::{Columns, Covariance, Words};
pub use error::Error;
pub use features::{Features, SLOTS, TEMPLATES};
pub use learned::Learned;
pub use path::best_paths;
pub use settings::Settings;
pub use usage::Lexicon;
pub use vectors::Vectors;

use corpus::Corpus;
use evidence::{Change, Evidence};
use hashing::pair;
use training::{Trainer, TrainingData};
use usage::Usage;
use weights::Weights;

/// In place of a tag: nothing is known of this word.
pub const UNLABELLED: i32 = -1;

/// The values of the features of the gap between sentences.
const GAP: [u64; SLOTS] = [u64::MAX; SLOTS];

/// A pool of sentences, the tags known so far, and the model learned from them.
#[derive(Serialize, Deserialize)]
pub struct Tagger {
    grammar: Grammar,
    settings: Settings,
    usage: Usage,
    numbers: FxHashMap<u64, u32>,
    /// Whether features that have no number yet are ignored.
    closed: bool,
    /// Each feature's prior variance.
    priors: Vec<f32>,
    corpus: Corpus,
    known: Vec<i32>,
    /// What `known` was at the last update.
    learned: Vec<i32>,
    evidence: Evidence,
    weights: Weights,
    trainer: Trainer,
    /// Sentences that were taught since the last update.
    fresh: Vec<usize>,
    /// Sentences whose likelihoods are news since then.
    weighed: Vec<usize>,
    /// Whether the weights have learned a tag that is no longer known.
    retracted: bool,
}

impl Tagger {
    /// A tagger with no sentences yet. Word classes and other statistics come from `studied`.
    pub fn new<S: AsRef<str>>(
        studied: &[Vec<S>],
        grammar: Grammar,
        settings: Settings,
    ) -> Result<Self, Error> {
        let (forms, text) = features::index(studied);
        let mut tagger = Self::blank(Usage::new(&forms, &text), grammar, settings)?;
        tagger.corpus.forms[0] = tagger.number(GAP);
        tagger.weights.row_of.resize(tagger.priors.len(), 0);
        Ok(tagger)
    }

    fn blank(usage: Usage, grammar: Grammar, settings: Settings) -> Result<Self, Error> {
        settings.check()?;
        Error::check_length("biases", settings.biases.len(), grammar.tags)?;
        let size = settings.vector_priors.len();
        Ok(Self {
            usage,
            numbers: FxHashMap::default(),
            closed: false,
            priors: vec![0.0],
            corpus: Corpus::new([0; SLOTS], size),
            known: Vec::new(),
            learned: Vec::new(),
            evidence: Evidence::new(grammar.tags),
            weights: Weights::new(&grammar, 1, size),
            trainer: Trainer::new(settings.seed),
            fresh: Vec::new(),
            weighed: Vec::new(),
            retracted: false,
            grammar,
            settings,
        })
    }

    /// Appends unlabelled sentences, with their words' vectors.
    pub fn add<S: AsRef<str>>(
        &mut self,
        sentences: &[Vec<S>],
        vectors: Vectors,
    ) -> Result<(), Error> {
        self.corpus
            .vectors
            .append(vectors, sentences.iter().map(Vec::len).sum())?;
        let (forms, text) = features::index(sentences);
        let features = forms
            .iter()
            .map(|form| self.number(form.values(&self.usage)))
            .collect();
        self.corpus
            .extend(features, &text, sentences.iter().map(Vec::len));
        self.known.resize(self.corpus.words(), UNLABELLED);
        self.learned.resize(self.corpus.words(), UNLABELLED);
        self.weights.row_of.resize(self.priors.len(), 0);
        Ok(())
    }

    /// The numbers of these features, with zero for one that has none.
    fn look_up(&self, values: [u64; SLOTS]) -> Features {
        std::array::from_fn(|slot| {
            self.numbers
                .get(&pair(values[slot], slot as u64))
                .map_or(0, |&number| number)
        })
    }

    fn number(&mut self, values: [u64; SLOTS]) -> Features {
        if self.closed {
            return self.look_up(values);
        }
        std::array::from_fn(|slot| match self.settings.priors[slot] {
            0.0 => 0,
            prior => *self
                .numbers
                .entry(pair(values[slot], slot as u64))
                .or_insert_with(|| {
                    self.priors.push(prior);
                    self.priors.len() as u32 - 1
                }),
        })
    }

    /// Keeps only the first `sentences` sentences.
    pub fn truncate(&mut self, sentences: usize) {
        self.corpus.truncate(sentences.min(self.sentences()));
        let (sentences, words) = (self.sentences(), self.corpus.words());
        self.fresh.retain(|&sentence| sentence < sentences);
        self.weighed.retain(|&sentence| sentence < sentences);
        self.retracted |= self.evidence.truncate(sentences);
        self.known.truncate(words);
        self.retracted |= self.learned.drain(words..).any(|tag| tag != UNLABELLED);
    }

    /// How many sentences it holds.
    pub fn sentences(&self) -> usize {
        self.corpus.sentences()
    }

    /// How many tags there are.
    pub fn tags(&self) -> usize {
        self.grammar.tags
    }

    /// How many entries a word's vector has.
    pub fn vector_size(&self) -> usize {
        self.corpus.vectors.size
    }

    /// The prior variance of each feature's weights.
    pub fn priors(&self) -> &[f32] {
        &self.priors
    }

    /// Replaces all that is known of a sentence. A tag that the grammar forbids after the one
    /// before it is taken as unknown.
    pub fn teach(&mut self, sentence: usize, tags: &[i32]) -> Result<(), Error> {
        Error::check_index("sentence", sentence, self.sentences())?;
        let known = &mut self.known[self.corpus.span(sentence)];
        Error::check_length("tags", tags.len(), known.len())?;
        for &tag in tags.iter().filter(|&&tag| tag != UNLABELLED) {
            Error::check_index("tag", tag as usize, self.grammar.tags)?;
        }
        for (at, &tag) in tags.iter().enumerate() {
            let before = at.checked_sub(1).map(|at| known[at]);
            let fits = tag == UNLABELLED
                || before == Some(UNLABELLED)
                || self
                    .grammar
                    .allows(before.map(|tag| tag as usize), tag as usize);
            known[at] = if fits { tag } else { UNLABELLED };
        }
        self.fresh.push(sentence);
        Ok(())
    }

    /// Replaces the answers for a sentence that may be wrong: for each word, how likely they are
    /// under each tag. They train the weights, and are not counted again in its own probabilities.
    pub fn weigh(&mut self, sentence: usize, likelihoods: &[f32]) -> Result<(), Error> {
        let words = self.words_in(&[sentence])?;
        Error::check_length("likelihoods", likelihoods.len(), words * self.tags())?;
        match self.evidence.set(sentence, likelihoods)? {
            Change::Slight => {}
            Change::News => self.weighed.push(sentence),
            Change::Withdrawn => self.retracted = true,
        }
        Ok(())
    }

    /// Learns from what was taught. After a tag was changed or withdrawn it starts again, so the
    /// result is exactly that of a new tagger that is taught the remaining tags.
    pub fn update(&mut self) {
        let mut sentences = std::mem::take(&mut self.fresh);
        sentences.sort_unstable();
        sentences.dedup();
        sentences.retain(|&sentence| {
            let span = self.corpus.span(sentence);
            let mut changed = false;
            for (old, &new) in self.learned[span.clone()].iter_mut().zip(&self.known[span]) {
                changed |= *old != new;
                self.retracted |= *old != new && *old != UNLABELLED;
                *old = new;
            }
            changed
        });
        sentences.append(&mut self.weighed);
        sentences.sort_unstable();
        sentences.dedup();
        if std::mem::take(&mut self.retracted) {
            self.weights = Weights::new(&self.grammar, self.priors.len(), self.vector_size());
            self.trainer = Trainer::new(self.settings.seed);
            sentences = (0..self.sentences()).collect();
        }
        if !sentences.is_empty() {
            let Self {
                corpus,
                grammar,
                settings,
                known,
                evidence,
                ..
            } = self;
            self.trainer.learn(
                &mut self.weights,
                &TrainingData {
                    corpus,
                    grammar,
                    settings,
                    known,
                    evidence,
                },
                &sentences,
            );
        }
    }
}
