//! The forward-backward algorithm for many tags, in less than their square of time.
//!
//! At each word most tags are unlikely, or have learned little about what follows them. Their
//! links to the next word are taken as *neutral*: of weight zero, but still held to the grammar.
//! No tag is ruled out, and both passes are exact for the chain that results.
//!
//! A tag's *sway* is the most by which one of its links differs from a neutral one, as a share of
//! that. The neutral tags' probabilities given the words so far, each times its sway, add up to at
//! most [`SLACK`]. So the sum that the next word receives for any tag is off by at most that share
//! of a neutral link. The error is usually far less, since different tags sway different
//! successors.

use multiversion::multiversion;

use super::chain::{Grammar, Lattice, Links};
use super::lanes::{self, Lane, WIDTH, ZERO};
use super::transitions::Pairs;

/// With up to this many tags, nothing is pruned.
pub const FEW_TAGS: usize = 64;
/// The bound on what is left out at one word.
pub const SLACK: f32 = 0.2;
/// No one tag may take more of it, since a single tag's errors have none to cancel them.
const MOST_OF_ONE: f32 = 0.01;
/// Halvings in the search for the greatest cut that keeps to the bound.
const HALVINGS: usize = 5;

/// What is needed to treat a tag's links as neutral.
pub struct Neutral {
    /// The factor of a pair whose weight is zero.
    link: f32,
    sways: Vec<Lane>,
    /// One for each tag that may follow any other.
    free: Vec<Lane>,
    /// The pairs that the grammar allows into the remaining tags.
    narrow: Vec<(u32, u32)>,
}

impl Neutral {
    pub fn new(grammar: &Grammar, link: f32) -> Self {
        let (mut free, mut narrow) = (vec![ZERO; grammar.lanes()], Vec::new());
        for b in 0..grammar.tags {
            let before = (0..grammar.tags).filter(|&a| grammar.allows(Some(a), b));
            if before.clone().count() == grammar.tags {
                free.as_flattened_mut()[b] = 1.0;
            } else {
                narrow.extend(before.map(|a| (a as u32, b as u32)));
            }
        }
        Self {
            link,
            sways: vec![ZERO; grammar.lanes()],
            free,
            narrow,
        }
    }

    /// Notes a tag's new row of links.
    #[inline(always)]
    pub fn measure(&mut self, tag: usize, row: &[Lane], allowed: &[Lane]) {
        let mut most = ZERO;
        for (&link, &allowed) in row.iter().zip(allowed) {
            lanes::in_turn();
            let off = lanes::add(link, lanes::scale(allowed, -self.link));
            most = lanes::larger_of(most, lanes::larger_of(off, lanes::scale(off, -1.0)));
        }
        self.sways.as_flattened_mut()[tag] = lanes::max(&[most]) / self.link;
    }
}

/// Working memory for one run of words.
#[derive(Default)]
pub struct Beam {
    /// The tags whose links count, with their probabilities, and where each word's begin.
    kept: Vec<(usize, f32)>,
    starts: Vec<usize>,
    stakes: Vec<Lane>,
    /// The probabilities of the neutral tags.
    rest: Vec<Lane>,
}

impl Beam {
    /// Adds a word with these probabilities. No sway counts as less than `least`.
    #[inline(always)]
    fn choose(&mut self, probabilities: &[Lane], sways: &[Lane], least: f32) {
        self.stakes.resize(probabilities.len(), ZERO);
        for ((stake, &probability), sway) in self.stakes.iter_mut().zip(probabilities).zip(sways) {
            *stake = lanes::mul(probability, lanes::larger_of(*sway, [least; WIDTH]));
        }
        // The lowest cut always keeps to the bound. The search is over its logarithm.
        let (mut cut, mut too_high) = (SLACK / (probabilities.len() * WIDTH) as f32, MOST_OF_ONE);
        for _ in 0..HALVINGS {
            let middle = (cut * too_high).sqrt();
            if sum_up_to(&self.stakes, middle) <= SLACK {
                cut = middle;
            } else {
                too_high = middle;
            }
        }
        self.starts.push(self.kept.len());
        self.rest.clear();
        self.rest.extend_from_slice(probabilities);
        let rest = self.rest.as_flattened_mut();
        for (group, stakes) in self.stakes.chunks(64 / WIDTH).enumerate() {
            let mut above = 0;
            for (lane, &stakes) in stakes.iter().enumerate() {
                lanes::in_turn();
                above |= u64::from(lanes::above(stakes, cut)) << (lane * WIDTH);
            }
            while above != 0 {
                let tag = group * 64 + above.trailing_zeros() as usize;
                self.kept.push((tag, std::mem::take(&mut rest[tag])));
                above &= above - 1;
            }
        }
    }
}

#[inline(always)]
fn up_to(mut lane: Lane, cut: f32) -> Lane {
    for entry in &mut lane {
        *entry = if *entry <= cut { *entry } else { 0.0 };
    }
    lane
}

#[inline(always)]
fn sum_up_to(row: &[Lane], cut: f32) -> f32 {
    let (mut even, mut odd) = (ZERO, ZERO);
    let (pairs, last) = row.as_chunks();
    for &[a, b] in pairs {
        lanes::in_turn();
        even = lanes::add(even, up_to(a, cut));
        odd = lanes::add(odd, up_to(b, cut));
    }
    let last = up_to(last.first().copied().unwrap_or(ZERO), cut);
    lanes::sum(&[even, odd, last].map(std::hint::black_box))
}

/// As [`super::chain::infer`]. Pairs are counted only after the tags that are kept. So that links
/// can be learned from nothing, no sway then counts as less than one.
#[multiversion(targets("x86_64+avx2"))]
pub fn infer(
    lattice: &mut Lattice,
    links: &Links,
    neutral: &Neutral,
    mut pairs: Option<(&mut Pairs, f32)>,
) -> bool {
    let width = neutral.free.len();
    let Lattice {
        factors,
        marginals,
        behind,
        message,
        beam,
    } = lattice;
    let words = factors.len() / width;
    marginals.resize(factors.len(), ZERO);
    message.resize(width, ZERO);
    beam.kept.clear();
    beam.starts.clear();

    for (word, factors) in factors.chunks_exact(width).enumerate() {
        let (earlier, rest) = marginals.split_at_mut(word * width);
        let row = &mut rest[..width];
        if word == 0 {
            row.copy_from_slice(factors);
        } else {
            let before = &earlier[(word - 1) * width..];
            beam.choose(before, &neutral.sways, f32::from(pairs.is_some()));
            let kept = &beam.kept[beam.starts[word - 1]..];
            lanes::combine(&links.forward, kept.iter().copied(), row);
            for &(a, b) in &neutral.narrow {
                row.as_flattened_mut()[b as usize] +=
                    neutral.link * beam.rest.as_flattened()[a as usize];
            }
            let shared = neutral.link * lanes::sum(&beam.rest);
            for ((lane, &free), &factor) in row.iter_mut().zip(&neutral.free).zip(factors) {
                *lane = lanes::mul(lanes::add(*lane, lanes::scale(free, shared)), factor);
            }
        }
        if !lanes::normalise(row) {
            return false;
        }
    }

    behind.clear();
    behind.resize(width, [1.0; WIDTH]);
    beam.starts.push(beam.kept.len());
    for word in (1..words).rev() {
        let later = behind.iter().zip(&factors[word * width..]);
        for (out, (&later, &factor)) in message.iter_mut().zip(later) {
            *out = lanes::mul(later, factor);
        }
        behind.fill([neutral.link * lanes::dot(&neutral.free, message); WIDTH]);
        for &(a, b) in &neutral.narrow {
            behind.as_flattened_mut()[a as usize] +=
                neutral.link * message.as_flattened()[b as usize];
        }
        let kept = &beam.kept[beam.starts[word - 1]..beam.starts[word]];
        lanes::dots(&links.forward, kept, message, behind.as_flattened_mut());
        let row = &mut marginals[(word - 1) * width..][..width];
        let total = lanes::dot(row, behind);
        if total < f32::MIN_POSITIVE {
            return false;
        }
        if let Some((pairs, sign)) = &mut pairs {
            pairs.add(kept.iter().copied(), *sign / total, message);
        }
        for (lane, later) in row.iter_mut().zip(behind.iter_mut()) {
            *later = lanes::scale(*later, 1.0 / total);
            *lane = lanes::mul(*lane, *later);
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn what_is_left_out_keeps_to_the_bound(
            tags in prop::collection::vec((-12.0_f32..0.0, 0.0_f32..20.0), 65..600),
            least in 0..2_u8,
        ) {
            let mut probabilities = vec![ZERO; tags.len().div_ceil(WIDTH)];
            let mut sways = probabilities.clone();
            for (tag, &(score, sway)) in tags.iter().enumerate() {
                probabilities[tag / WIDTH][tag % WIDTH] = score.exp();
                sways[tag / WIDTH][tag % WIDTH] = sway;
            }
            lanes::normalise(&mut probabilities);
            let mut beam = Beam::default();
            beam.choose(&probabilities, &sways, least.into());
            let left_out: f32 = (0..tags.len())
                .filter(|&tag| beam.kept.iter().all(|kept| kept.0 != tag))
                .map(|tag| probabilities.as_flattened()[tag] * tags[tag].1.max(least.into()))
                .sum();
            prop_assert!(beam.kept.len() < tags.len());
            prop_assert!(left_out <= SLACK * 1.0001);
        }
    }
}
