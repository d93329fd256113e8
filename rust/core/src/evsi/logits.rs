//! Gains where a label shifts logits.
//!
//! With p the target's probabilities, q the candidate's and `g = exp(a) - 1`, the rescaled joint
//! of label y and class j is a rank-one matrix plus a diagonal:
//!
//! ```text
//! e[j] = p[j] exp(-a q[j])    r[y] = q[y] / (sum(e) + g e[y])    b[j] = p[j] / (sum(r) + g r[j])
//! J[y, j] = r[y] (b[j] + g b[y] [j = y])
//! ```
//!
//! so it is never built. A label changes the odds between two classes by at most `exp(2 |a|)`,
//! which lets most pairs be skipped exactly. The rest are packed sixteen to a register.
//!
//! A noisy source answers s for the label y with the probability C[y, s]. The joint of its answer
//! and the target's class is then `b[j] (sum over y of C[y, s] r[y] + g C[j, s] r[j])`. It is a
//! mixture of the rows of J, so the same pairs can be skipped.

use multiversion::multiversion;

use super::confusion::Confusion;
use super::contenders::{self, Contenders, WIDTH};
use super::end_use::{EndUse, best};
use super::lanes::{Lanes, NEGLIGIBLE, SMALL_EXPONENT, in_turn, single};

type Wide = Lanes<f32, WIDTH>;

/// With this many open pairs, a block is cheaper to work in place than to repack.
const FULL_ENOUGH: u32 = 10;
const SHIFT_RANGE: (f32, f32) = (-10.0, 30.0);

/// Rows of a block of targets: these two, and then the probability of each class.
const WEIGHT: usize = 0;
const CHOSEN: usize = 1;
const CLASSES: usize = 2;

/// The targets under one end use, in blocks of [`WIDTH`].
#[derive(Debug)]
pub struct Targets {
    count: usize,
    classes: usize,
    decisions: usize,
    /// The end use's gains over the largest of them, so that any unit of money fits an `f32`.
    gains: Vec<f32>,
    favourites: Option<Vec<(usize, f32)>>,
    scale: f64,
    blocks: Vec<Wide>,
    /// The same numbers a target at a time, so that packing one reads a single cache line or few.
    singly: Vec<f32>,
    /// No shift up to this size can turn the target's decision.
    leeway: Vec<Wide>,
    /// The least of each block's.
    least_leeway: Vec<f32>,
    /// For each target, unless there are no classes to prune.
    contenders: Vec<Contenders>,
}

impl Targets {
    pub fn new(probabilities: &[f64], weights: &[f64], end_use: &EndUse) -> Self {
        let (classes, height) = (end_use.classes, CLASSES + end_use.classes);
        let block_count = weights.len().div_ceil(WIDTH);
        let heaviest = weights.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let largest = end_use
            .gains
            .iter()
            .copied()
            .fold(f64::MIN_POSITIVE, f64::max);

        // Spare lanes hold a weightless target whose arithmetic stays finite.
        let mut blocks = vec![Wide::splat(1.0); block_count * height];
        blocks
            .iter_mut()
            .step_by(height)
            .for_each(|weight| *weight = Wide::splat(0.0));
        let mut leeway = vec![Wide::splat(f32::INFINITY); block_count];
        let mut expected = vec![0.0; end_use.decisions];
        for (target, (row, weight)) in probabilities.chunks_exact(classes).zip(weights).enumerate()
        {
            let (block, lane) = (target / WIDTH, target % WIDTH);
            if row.iter().all(|&p| p < NEGLIGIBLE) {
                continue;
            }
            end_use.expect(row, &mut expected);
            leeway[block].0[lane] = (0.5 * end_use.odds_to_turn(row, &expected).ln()) as f32;
            let block = &mut blocks[block * height..][..height];
            block[WEIGHT].0[lane] = (weight / heaviest) as f32;
            block[CHOSEN].0[lane] = best(&expected) as f32;
            for (lanes, &p) in block[CLASSES..].iter_mut().zip(row) {
                lanes.0[lane] = single(p);
            }
        }
        let shrink = |gain: f64| (gain / largest) as f32;
        let contenders = contenders::bonuses(end_use, largest).map(|bonuses| {
            let rows = probabilities.chunks_exact(classes).zip(weights);
            rows.map(|(row, weight)| Contenders::new(row, &bonuses, weight / heaviest))
                .collect()
        });
        Self {
            contenders: contenders.unwrap_or_default(),
            count: weights.len(),
            classes,
            decisions: end_use.decisions,
            gains: end_use.gains.iter().copied().map(shrink).collect(),
            favourites: end_use.favourites.as_ref().map(|favourites| {
                favourites
                    .iter()
                    .map(|f| (f.decision, shrink(f.bonus)))
                    .collect()
            }),
            scale: end_use.weight * heaviest * largest,
            singly: (0..weights.len())
                .flat_map(|target| {
                    let block = &blocks[target / WIDTH * height..][..height];
                    block.iter().map(move |lanes| lanes.0[target % WIDTH])
                })
                .collect(),
            blocks,
            least_leeway: leeway
                .iter()
                .map(|own| own.0.into_iter().fold(f32::MAX, f32::min))
                .collect(),
            leeway,
        }
    }
}

/// Working space for one candidate, named as in the module's formulas.
struct Scratch {
    q: Vec<f32>,
    r: Vec<Wide>,
    b: Vec<Wide>,
    expected: Vec<Wide>,
    /// For a noisy source, the probabilities of each answer under every class.
    answers: Option<Vec<f32>>,
}

impl Scratch {
    /// The weighted gains of one block of targets under the shifts `a`.
    #[inline(always)]
    fn gains(&mut self, targets: &Targets, block: &[Wide], a: Wide, reach: f32) -> Wide {
        let zero = Wide::splat(0.0);
        let a = a
            .max(Wide::splat(SHIFT_RANGE.0))
            .min(Wide::splat(SHIFT_RANGE.1));
        let g = a.exp() - 1.0;
        let p = &block[CLASSES..];
        let mut e_sum = zero;
        for ((e, &p), &q) in in_turn(self.r.iter_mut().zip(p).zip(&self.q)) {
            let exponent = a * -q;
            *e = p * if q * reach < SMALL_EXPONENT {
                exponent.exp_of_small()
            } else {
                exponent.exp()
            };
            e_sum = e_sum + *e;
        }
        let mut r_sum = zero;
        for (r, &q) in in_turn(self.r.iter_mut().zip(&self.q)) {
            *r = Wide::splat(q) / (e_sum + g * *r);
            r_sum = r_sum + *r;
        }
        for ((b, &p), &r) in in_turn(self.b.iter_mut().zip(p).zip(&self.r)) {
            *b = p / (r_sum + g * r);
        }
        self.expected.fill(zero);
        let gains = match &targets.favourites {
            _ if self.answers.is_some() => self.with_confusion(targets, block[CHOSEN], g),
            Some(favourites) => self.with_favourites(favourites, block[CHOSEN], g),
            None => self.with_table(targets, block[CHOSEN], g),
        };
        gains * block[WEIGHT]
    }

    #[inline(always)]
    fn with_confusion(&mut self, targets: &Targets, chosen: Wide, g: Wide) -> Wide {
        let zero = Wide::splat(0.0);
        let answers = self.answers.as_deref().unwrap_or_default();
        let mut gain = zero;
        for probs in in_turn(answers.chunks_exact(targets.classes)) {
            let mut shared = zero;
            for (&r, &prob) in in_turn(self.r.iter().zip(probs)) {
                shared = shared + r * prob;
            }
            self.expected.fill(zero);
            let classes = self.b.iter().zip(&self.r).zip(probs).enumerate();
            for (class, ((&b, &r), &prob)) in in_turn(classes) {
                let joint = b * (shared + g * r * prob);
                if let Some(favourites) = &targets.favourites {
                    let (decision, bonus) = favourites[class];
                    self.expected[decision] = self.expected[decision] + joint * bonus;
                } else {
                    let row = &targets.gains[class * targets.decisions..];
                    for (expected, &gain) in in_turn(self.expected.iter_mut().zip(row)) {
                        *expected = *expected + joint * gain;
                    }
                }
            }
            let (mut best, mut kept) = (Wide::splat(f32::MIN), zero);
            for (decision, &expected) in in_turn(self.expected.iter().enumerate()) {
                best = best.max(expected);
                kept = chosen.if_equal(Wide::splat(decision as f32), expected, kept);
            }
            gain = gain + (best - kept);
        }
        gain
    }

    /// A label moves only its own class's favourite, so the two leading decisions are enough.
    #[inline(always)]
    fn with_favourites(&mut self, favourites: &[(usize, f32)], chosen: Wide, g: Wide) -> Wide {
        let zero = Wide::splat(0.0);
        for (b, &(decision, bonus)) in in_turn(self.b.iter_mut().zip(favourites)) {
            *b = *b * bonus;
            self.expected[decision] = self.expected[decision] + *b;
        }
        let (mut first, mut second, mut kept) = (zero, zero, zero);
        for (decision, &expected) in in_turn(self.expected.iter().enumerate()) {
            second = second.max(first.min(expected));
            first = first.max(expected);
            kept = chosen.if_equal(Wide::splat(decision as f32), expected, kept);
        }
        let mut gain = zero;
        for ((&r, &b), &(decision, _)) in in_turn(self.r.iter().zip(&self.b).zip(favourites)) {
            let before = self.expected[decision];
            let after = before + g * b;
            let best = after.max(before.if_equal(first, second, first));
            gain = gain + r * (best - chosen.if_equal(Wide::splat(decision as f32), after, kept));
        }
        gain
    }

    #[inline(always)]
    fn with_table(&mut self, targets: &Targets, chosen: Wide, g: Wide) -> Wide {
        let zero = Wide::splat(0.0);
        let rows = targets.gains.chunks_exact(targets.decisions);
        for (&b, row) in in_turn(self.b.iter().zip(rows.clone())) {
            for (expected, &gain) in in_turn(self.expected.iter_mut().zip(row)) {
                *expected = *expected + b * gain;
            }
        }
        let mut gain = zero;
        for ((&r, &b), row) in in_turn(self.r.iter().zip(&self.b).zip(rows)) {
            let lift = g * b;
            let (mut best, mut kept) = (Wide::splat(f32::MIN), zero);
            for (decision, (&expected, &gain)) in in_turn(self.expected.iter().zip(row).enumerate())
            {
                let after = expected + lift * gain;
                best = best.max(after);
                kept = chosen.if_equal(Wide::splat(decision as f32), after, kept);
            }
            gain = gain + r * (best - kept);
        }
        gain
    }
}

/// Adds each candidate's gain under this end use to `gains`.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq+avx512bw", "x86_64+avx2"))]
pub fn add_gains(
    targets: &Targets,
    candidates: &[f64],
    shifts: &[f32],
    confusion: Option<&Confusion>,
    gains: &mut [f64],
) {
    let zero = Wide::splat(0.0);
    let (classes, height) = (targets.classes, CLASSES + targets.classes);
    let mut scratch = Scratch {
        q: vec![0.0; classes],
        r: vec![zero; classes],
        b: vec![zero; classes],
        expected: vec![zero; targets.decisions],
        answers: confusion.map(|c| c.by_answer.iter().copied().map(single).collect()),
    };
    let mut packed = vec![zero; height];
    let mut stragglers = Vec::with_capacity(targets.count);
    let mut pruned = Vec::new();
    let prunes = confusion.is_none() && !targets.contenders.is_empty();
    let rows = candidates
        .chunks_exact(classes)
        .zip(shifts.chunks_exact(targets.count));
    for (gain, (candidate, shifts)) in gains.iter_mut().zip(rows) {
        for (q, &probability) in scratch.q.iter_mut().zip(candidate) {
            *q = single(probability);
        }
        // The bits of a magnitude sort as the magnitude does, and integer maxima vectorise.
        let reach = f32::from_bits(shifts.iter().fold(0, |most, a| a.abs().to_bits().max(most)));
        if !reach.is_finite() {
            *gain = f64::NAN;
            continue;
        }
        if scratch.q.iter().all(|&q| q == 0.0) {
            continue;
        }

        let mut total = zero;
        stragglers.clear();
        pruned.clear();
        let blocks = targets.blocks.chunks_exact(height).zip(&targets.leeway);
        for (index, ((block, leeway), a)) in blocks.zip(shifts.chunks(WIDTH)).enumerate() {
            if reach <= targets.least_leeway[index] {
                continue;
            }
            let a = Wide::padded(a);
            let mut open = (*leeway - a.map(f32::abs)).negative_lanes();
            let mut unseen = if prunes { open } else { 0 };
            while unseen != 0 {
                let lane = unseen.trailing_zeros() as usize;
                unseen &= unseen - 1;
                if a.0[lane].abs() <= targets.contenders[index * WIDTH + lane].reach {
                    pruned.push(index * WIDTH + lane);
                    open ^= 1 << lane;
                }
            }
            // A whole block would count its pruned pairs a second time.
            if !prunes && open.count_ones() >= FULL_ENOUGH {
                total = total + scratch.gains(targets, block, a, reach);
                continue;
            }
            while open != 0 {
                stragglers.push(index * WIDTH + open.trailing_zeros() as usize);
                open &= open - 1;
            }
        }
        for group in stragglers.chunks(WIDTH) {
            let mut a = zero;
            for lane in 0..WIDTH {
                // Spare lanes repeat the first target, without its weight.
                let target = *group.get(lane).unwrap_or(&group[0]);
                a.0[lane] = shifts[target];
                for (to, &from) in packed.iter_mut().zip(&targets.singly[target * height..]) {
                    to.0[lane] = from;
                }
            }
            packed[WEIGHT].0[group.len()..].fill(0.0);
            total = total + scratch.gains(targets, &packed, a, reach);
        }
        if !pruned.is_empty() {
            let (all, q_sum) = (&targets.contenders, candidate.iter().sum::<f64>() as f32);
            for group in pruned.chunks(WIDTH) {
                total = total + contenders::gains(all, group, shifts, &scratch.q, q_sum);
            }
        }
        *gain += targets.scale * f64::from(total.sum());
    }
}
