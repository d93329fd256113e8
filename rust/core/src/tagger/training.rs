//! Stochastic gradient ascent on the log posterior, a few new sentences at a time.
//!
//! The prior's pull on a weight is shared out over the occurrences of its feature, so a step
//! touches only the features in view. A feature's step shrinks with the square root of its count,
//! and all steps fall to zero in the course of one update. Nothing else is carried between updates.

use std::ops::Range;

use multiversion::multiversion;
use serde::{Deserialize, Serialize};

use super::chain::{self, Grammar, Lattice, Links};
use super::corpus::Corpus;
use super::evidence::{Evidence, says_something};
use super::features::{Features, SLOTS};
use super::lanes::{self, Lane, ZERO};
use super::transitions::Pairs;
use super::weights::Weights;
use super::{Settings, UNLABELLED};
use crate::random::next;

/// Blank words this close to a tagged one are trained on with it.
const CONTEXT: usize = 2;

/// A word whose error is below this is stepped on once in `STANDS_FOR` visits.
const SETTLED: f32 = 0.03;
const STANDS_FOR: u64 = 3;

/// Neighbouring words of one sentence that are trained on together.
#[derive(Clone, Serialize, Deserialize)]
struct Stretch {
    sentence: usize,
    words: Range<usize>,
}

/// What a step needs besides the weights.
pub struct TrainingData<'a> {
    pub corpus: &'a Corpus,
    pub grammar: &'a Grammar,
    pub settings: &'a Settings,
    pub known: &'a [i32],
    pub evidence: &'a Evidence,
}

#[derive(Serialize, Deserialize)]
pub struct Trainer {
    /// In the order of replay, which resumes at `cursor`.
    stretches: Vec<Stretch>,
    cursor: usize,
    /// How many words of the stretches have each row's feature.
    counts: Vec<u32>,
    words: usize,
    random: u64,
}

impl Trainer {
    pub fn new(seed: u64) -> Self {
        Self {
            stretches: Vec::new(),
            cursor: 0,
            counts: vec![0],
            words: 0,
            random: seed,
        }
    }

    /// Learns from `sentences`, which are sorted and have gained tags, and replays older ones.
    pub fn learn(
        &mut self,
        weights: &mut Weights,
        training: &TrainingData<'_>,
        sentences: &[usize],
    ) {
        let changed = |stretch: &mut Stretch| sentences.binary_search(&stretch.sentence).is_ok();
        let outdated: Vec<_> = self.stretches.extract_if(.., changed).collect();
        for stretch in &outdated {
            self.count(weights, training.corpus, stretch, -1);
        }
        let old_words = self.words;
        let fresh: Vec<_> = sentences
            .iter()
            .flat_map(|&sentence| stretches(training, sentence))
            .collect();
        for stretch in &fresh {
            self.count(weights, training.corpus, stretch, 1);
        }

        let epochs = training.settings.epochs;
        let replay = (training.settings.replay / epochs)
            .max(self.words - old_words)
            .min(old_words);
        let mut visits = Vec::new();
        for _ in 0..epochs {
            let start = visits.len();
            visits.extend_from_slice(&fresh);
            let mut replayed = 0;
            while replayed < replay {
                if self.cursor >= self.stretches.len() {
                    shuffle(&mut self.stretches, &mut self.random);
                    self.cursor = 0;
                }
                replayed += self.stretches[self.cursor].words.len();
                visits.push(self.stretches[self.cursor].clone());
                self.cursor += 1;
            }
            shuffle(&mut visits[start..], &mut self.random);
        }
        self.stretches.extend(fresh);
        ascend(self, weights, training, &visits);
    }

    fn count(&mut self, weights: &mut Weights, corpus: &Corpus, stretch: &Stretch, change: i32) {
        for window in corpus.windows(stretch.sentence, stretch.words.clone()) {
            self.words = self.words.wrapping_add_signed(change as isize);
            for feature in corpus
                .features(window)
                .into_iter()
                .filter(|&feature| feature != 0)
            {
                let row = &mut weights.row_of[feature as usize];
                if *row == 0 {
                    *row = self.counts.len() as u32;
                    self.counts.push(0);
                    weights.rows.resize(self.counts.len() * weights.width, ZERO);
                }
                let count = &mut self.counts[*row as usize];
                *count = count.wrapping_add_signed(change);
            }
        }
    }
}

fn stretches(training: &TrainingData<'_>, sentence: usize) -> Vec<Stretch> {
    let span = training.corpus.span(sentence);
    let mut found: Vec<Stretch> = Vec::new();
    let answered = |&word: &usize| {
        let at = word - span.start;
        training.known[word] != UNLABELLED
            || says_something(training.evidence.of(sentence, at..at + 1))
    };
    for word in span.clone().filter(answered) {
        let words =
            word.saturating_sub(CONTEXT).max(span.start)..(word + CONTEXT + 1).min(span.end);
        match found.last_mut() {
            Some(last) if last.words.end >= words.start => last.words.end = words.end,
            _ => found.push(Stretch { sentence, words }),
        }
    }
    found
}

fn shuffle<T>(items: &mut [T], state: &mut u64) {
    for last in (1..items.len()).rev() {
        items.swap(last, (next(state) % (last as u64 + 1)) as usize);
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn ascend(
    trainer: &mut Trainer,
    weights: &mut Weights,
    training: &TrainingData<'_>,
    visits: &[Stretch],
) {
    let TrainingData {
        corpus,
        grammar,
        settings,
        known,
        evidence,
    } = *training;
    let (tags, width) = (grammar.tags, weights.width);
    let mut links = Links::new(grammar, &settings.biases, &weights.transitions, 1.0);
    let mut lattice = Lattice::default();
    let mut rows: Vec<Features> = Vec::new();
    let mut errors: Vec<Lane> = Vec::new();
    let mut pairs = Pairs::new(tags, width);
    let threshold = (settings.dropout * 256.0) as u8;
    let boost = 256.0 / (256.0 - f32::from(threshold));
    let mut dense = Dense::new(settings, trainer.words, width);

    for (visit, stretch) in visits.iter().enumerate() {
        let rate = settings.rate * (1.0 - visit as f32 / visits.len() as f32).max(1e-9);
        let known = &known[stretch.words.clone()];
        rows.clear();
        lattice.factors.resize(known.len() * width, ZERO);
        let windows = corpus.windows(stretch.sentence, stretch.words.clone());
        for (window, scores) in windows.zip(lattice.factors.chunks_exact_mut(width)) {
            let mut own = corpus.features(window);
            for group in own.chunks_mut(8) {
                for (slot, draw) in group
                    .iter_mut()
                    .zip(next(&mut trainer.random).to_le_bytes())
                {
                    *slot = weights.row_of[*slot as usize] * u32::from(draw >= threshold);
                }
            }
            weights.sum(own.iter().copied(), scores);
            rows.push(own);
        }
        for (word, scores) in stretch
            .words
            .clone()
            .zip(lattice.factors.chunks_exact_mut(width))
        {
            // Vectors are never hidden, so they take no part in the boost.
            dense.score(
                &weights.vector_rows,
                corpus.vectors.of(word),
                1.0 / boost,
                scores,
            );
        }
        lattice.exponentiate(
            &links,
            boost,
            stretch.words.start == corpus.span(stretch.sentence).start,
        );

        // The gradient is what the known tags lead one to expect, minus what the model expects.
        pairs.clear(!links.prunes());
        if !chain::infer(&mut lattice, &links, Some((&mut pairs, -1.0))) {
            continue;
        }
        errors.clear();
        errors.extend(
            lattice
                .marginals
                .iter()
                .map(|&lane| lanes::scale(lane, -1.0)),
        );
        let complete = !known.contains(&UNLABELLED);
        if !complete {
            let first = corpus.span(stretch.sentence).start;
            lattice.weigh(evidence.of(
                stretch.sentence,
                stretch.words.start - first..stretch.words.end - first,
            ));
            lattice.clamp(known);
            if !chain::infer(&mut lattice, &links, Some((&mut pairs, 1.0))) {
                continue;
            }
            for (error, &lane) in errors.iter_mut().zip(&lattice.marginals) {
                *error = lanes::add(*error, lane);
            }
        }
        pairs.count(&links, if complete { known } else { &[] });
        if complete {
            for (error, &tag) in errors.chunks_exact_mut(width).zip(known) {
                error.as_flattened_mut()[tag as usize] += 1.0;
            }
        }

        for ((own, error), word) in rows
            .iter()
            .zip(errors.chunks_exact(width))
            .zip(stretch.words.clone())
        {
            // Most words are already right. A few of them, taken more seriously, stand for all.
            let settled = lanes::max(error) < SETTLED;
            if settled && !next(&mut trainer.random).is_multiple_of(STANDS_FOR) {
                continue;
            }
            let rate = if settled {
                rate * STANDS_FOR as f32
            } else {
                rate
            };
            let (mut counts, mut steps, mut keeps) = ([0.0; SLOTS], [0.0; SLOTS], [0.0; SLOTS]);
            for (count, &row) in counts.iter_mut().zip(own) {
                *count = trainer.counts[row as usize] as i32 as f32;
            }
            for slot in 0..SLOTS {
                (steps[slot], keeps[slot]) = step(
                    rate * boost,
                    settings.priors[slot],
                    counts[slot],
                    1.0,
                    settings.patience,
                );
            }
            // A hidden feature has row 0, which stays zero.
            let (mut terms, mut shown) = ([(0, 0.0, 0.0); SLOTS], 0);
            for slot in 0..SLOTS {
                terms[shown] = (own[slot] as usize, steps[slot], keeps[slot]);
                shown += usize::from(own[slot] != 0);
            }
            lanes::spread(&mut weights.rows, terms[..shown].iter().copied(), error);
            dense.step(
                &mut weights.vector_rows,
                corpus.vectors.of(word),
                rate,
                error,
            );
        }
        let count = trainer.words as f32 / tags as f32;
        let (size, keep) = step(
            rate,
            settings.transition_prior,
            count,
            known.len() as f32 / tags as f32,
            settings.patience,
        );
        pairs.step(&mut weights.transitions, &mut links, size, keep);
    }
    pairs.finish(&mut weights.transitions);
}

/// Scores and steps for the words' vectors. Each entry is a feature that every word has.
struct Dense {
    /// For each entry, its step at a rate of one, and the share of its weight that the prior takes.
    sizes: Vec<f32>,
    pulls: Vec<f32>,
    vector: Vec<f32>,
    sums: Vec<Lane>,
}

impl Dense {
    fn new(settings: &Settings, words: usize, width: usize) -> Self {
        let count = words.max(1) as f32;
        let at_one = |&prior: &f32| {
            let (size, _) = step(settings.vector_rate, prior, count, 1.0, settings.patience);
            (size, size / (prior * count))
        };
        let (sizes, pulls) = settings.vector_priors.iter().map(at_one).unzip();
        Self {
            sizes,
            pulls,
            vector: Vec::new(),
            sums: vec![ZERO; width],
        }
    }

    #[inline(always)]
    fn score(
        &mut self,
        rows: &[Lane],
        vector: impl Iterator<Item = f32>,
        factor: f32,
        scores: &mut [Lane],
    ) {
        if rows.is_empty() {
            return;
        }
        self.vector.clear();
        self.vector.extend(vector);
        lanes::combine(
            rows,
            self.vector.iter().copied().enumerate(),
            &mut self.sums,
        );
        for (score, &sum) in scores.iter_mut().zip(&self.sums) {
            *score = lanes::add(*score, lanes::scale(sum, factor));
        }
    }

    #[inline(always)]
    fn step(
        &mut self,
        rows: &mut [Lane],
        vector: impl Iterator<Item = f32>,
        rate: f32,
        error: &[Lane],
    ) {
        if rows.is_empty() {
            return;
        }
        self.vector.clear();
        self.vector.extend(
            vector
                .zip(&self.sizes)
                .map(|(entry, size)| entry * size * rate),
        );
        let terms = self.vector.iter().zip(&self.pulls).enumerate();
        let terms = terms.map(|(row, (&factor, pull))| (row, factor, 1.0 / (1.0 + rate * pull)));
        lanes::spread(rows, terms, error);
    }
}

/// The size of a step for a feature with `count` occurrences, `seen` of them now, and the share
/// of the weight that the prior then leaves.
#[inline(always)]
fn step(rate: f32, prior: f32, count: f32, seen: f32, patience: f32) -> (f32, f32) {
    let size = rate / (1.0 + count * prior * patience).sqrt();
    (size * prior, count / (count + size * seen))
}
