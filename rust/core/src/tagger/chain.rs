//! The forward-backward algorithm on a linear chain of tags.

use multiversion::multiversion;
use serde::{Deserialize, Serialize};

use super::lanes::{self, Aligned, Lane, WIDTH, ZERO};
use super::pruned::{self, Beam, FEW_TAGS, Neutral};
use super::transitions::Pairs;
use super::{Error, UNLABELLED};

/// Which sequences of tags are well formed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grammar {
    pub(super) tags: usize,
    follows: Vec<bool>,
    opens: Vec<bool>,
}

impl Grammar {
    /// `follows[a * tags + b]` says whether `b` may come after `a`, and `opens[b]` whether `b` may
    /// start a sentence. Some tag must be allowed everywhere, so that no sentence is a dead end.
    pub fn new(follows: Vec<bool>, opens: Vec<bool>) -> Result<Self, Error> {
        let tags = opens.len();
        Error::check_length("follows", follows.len(), tags * tags)?;
        if !(0..tags).any(|b| opens[b] && (0..tags).all(|a| follows[a * tags + b])) {
            return Err(Error::DeadEnd);
        }
        Ok(Self {
            tags,
            follows,
            opens,
        })
    }

    /// Whether `tag` may come after `before`, or with `None`, first.
    pub fn allows(&self, before: Option<usize>, tag: usize) -> bool {
        before.map_or(self.opens[tag], |a| self.follows[a * self.tags + tag])
    }

    pub(super) fn lanes(&self) -> usize {
        self.tags.div_ceil(WIDTH)
    }
}

/// The factor that each pair of neighbouring tags contributes to a sequence's probability.
///
/// Matrices over pairs of tags have a row for the earlier tag; `backward` is the transpose, which
/// only a chain that is not pruned has.
pub struct Links {
    tags: usize,
    pub forward: Aligned,
    backward: Vec<Lane>,
    allowed: Vec<Lane>,
    opens: Vec<Lane>,
    /// Added to every word's scores: each tag's bias, and far below any score for the padding.
    base: Vec<Lane>,
    /// The score whose factor is one.
    top: f32,
    neutral: Option<Neutral>,
}

impl Links {
    pub fn new(grammar: &Grammar, biases: &[f32], weights: &[Lane], sharpness: f32) -> Self {
        let (tags, width) = (grammar.tags, grammar.lanes());
        let (top, many) = (lanes::max(weights) * sharpness, tags > FEW_TAGS);
        let mut links = Self {
            tags,
            forward: Aligned::zeros(tags * width),
            backward: vec![ZERO; if many { 0 } else { tags * width }],
            allowed: vec![ZERO; tags * width],
            opens: vec![ZERO; width],
            base: vec![[-1e30; WIDTH]; width],
            top,
            neutral: many.then(|| Neutral::new(grammar, lanes::exp_below(ZERO, top)[0])),
        };
        for (b, &bias) in biases.iter().enumerate() {
            links.base[b / WIDTH][b % WIDTH] = bias;
            links.opens[b / WIDTH][b % WIDTH] = grammar.allows(None, b).into();
            for a in 0..tags {
                links.allowed[a * width + b / WIDTH][b % WIDTH] = grammar.allows(Some(a), b).into();
            }
        }
        links.set(weights, sharpness, &vec![true; tags]);
        links
    }

    /// Whether there are so many tags that the chain is pruned.
    pub fn prunes(&self) -> bool {
        self.neutral.is_some()
    }

    /// Follows the rows of weights that have `changed`, which must be all unless it prunes.
    #[inline(always)]
    pub fn set(&mut self, weights: &[Lane], sharpness: f32, changed: &[bool]) {
        let (width, stride) = (self.base.len(), self.base.len() * WIDTH);
        if !self.prunes() {
            self.top = lanes::max(weights) * sharpness;
        }
        let top = self.top;
        for tag in (0..self.tags).filter(|&tag| changed[tag]) {
            let row = &mut self.forward[tag * width..][..width];
            let (weights, allowed) = (&weights[tag * width..], &self.allowed[tag * width..]);
            for ((out, &weight), &allowed) in row.iter_mut().zip(weights).zip(allowed) {
                let link = lanes::exp_below(lanes::scale(weight, sharpness), top);
                *out = lanes::mul(link, allowed);
            }
            if let Some(neutral) = &mut self.neutral {
                neutral.measure(tag, row, allowed);
            }
        }
        if self.prunes() {
            return;
        }
        for (a, row) in self.forward.as_flattened().chunks_exact(stride).enumerate() {
            let columns = self.backward.as_flattened_mut().chunks_exact_mut(stride);
            columns
                .zip(row)
                .for_each(|(column, &link)| column[a] = link);
        }
    }
}

/// Working memory for one run of words.
#[derive(Default)]
pub struct Lattice {
    /// A row for each word. The caller writes scores; `exponentiate` makes them factors.
    pub factors: Vec<Lane>,
    /// Each word's probabilities after `infer`.
    pub marginals: Vec<Lane>,
    pub behind: Vec<Lane>,
    pub message: Vec<Lane>,
    pub beam: Beam,
}

impl Lattice {
    #[inline(always)]
    pub fn exponentiate(&mut self, links: &Links, sharpness: f32, opens_sentence: bool) {
        for row in self.factors.chunks_exact_mut(links.base.len()) {
            for (lane, &base) in row.iter_mut().zip(&links.base) {
                lanes::in_turn();
                *lane = lanes::add(lanes::scale(*lane, sharpness), base);
            }
            let top = lanes::max(row);
            for lane in row {
                *lane = lanes::exp_below(*lane, top);
            }
        }
        if opens_sentence {
            for (lane, &opens) in self.factors.iter_mut().zip(&links.opens) {
                *lane = lanes::mul(*lane, opens);
            }
        }
    }

    /// Multiplies each word's factors by its row of likelihoods.
    pub fn weigh(&mut self, likelihoods: &[Lane]) {
        for (lane, &likelihood) in self.factors.iter_mut().zip(likelihoods) {
            *lane = lanes::mul(*lane, likelihood);
        }
    }

    /// Rules out every sequence that disagrees with a known tag.
    pub fn clamp(&mut self, known: &[i32]) {
        let width = self.factors.len() / known.len();
        for (row, &tag) in self.factors.chunks_exact_mut(width).zip(known) {
            if tag != UNLABELLED {
                row.fill(ZERO);
                row.as_flattened_mut()[tag as usize] = 1.0;
            }
        }
    }
}

/// Fills `lattice.marginals`. With `pairs = (sums, sign)`, also adds `sign` times the expected
/// count of each pair of tags, divided by that pair's link factor, to the sums.
///
/// Returns false if no sequence is possible.
#[multiversion(targets("x86_64+avx2"))]
pub fn infer(lattice: &mut Lattice, links: &Links, mut pairs: Option<(&mut Pairs, f32)>) -> bool {
    if let Some(neutral) = &links.neutral {
        return pruned::infer(lattice, links, neutral, pairs);
    }
    let (tags, width) = (links.tags, links.base.len());
    let Lattice {
        factors,
        marginals,
        behind,
        message,
        ..
    } = lattice;
    let words = factors.len() / width;
    marginals.resize(factors.len(), ZERO);
    message.resize(width, ZERO);
    behind.clear();
    behind.resize(width, [1.0; WIDTH]);

    for word in 0..words {
        let (earlier, rest) = marginals.split_at_mut(word * width);
        let row = &mut rest[..width];
        if word == 0 {
            row.fill([1.0; WIDTH]);
        } else {
            let before = &earlier[(word - 1) * width..].as_flattened()[..tags];
            lanes::combine(&links.forward, before.iter().copied().enumerate(), row);
        }
        for (lane, &factor) in row.iter_mut().zip(&factors[word * width..]) {
            *lane = lanes::mul(*lane, factor);
        }
        if !lanes::normalise(row) {
            return false;
        }
    }

    for word in (1..words).rev() {
        for ((out, &later), &factor) in message
            .iter_mut()
            .zip(&*behind)
            .zip(&factors[word * width..])
        {
            *out = lanes::mul(later, factor);
        }
        let after = &message.as_flattened()[..tags];
        lanes::combine(&links.backward, after.iter().copied().enumerate(), behind);
        let row = &mut marginals[(word - 1) * width..][..width];
        let total = lanes::dot(row, behind);
        if total < f32::MIN_POSITIVE {
            return false;
        }
        if let Some((pairs, sign)) = &mut pairs {
            let before = row.as_flattened()[..tags].iter().copied().enumerate();
            pairs.add(before, *sign / total, message);
        }
        for (lane, later) in row.iter_mut().zip(behind.iter_mut()) {
            *later = lanes::scale(*later, 1.0 / total);
            *lane = lanes::mul(*lane, *later);
        }
    }
    true
}
