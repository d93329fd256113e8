//! Pruning the classes that cannot matter to a pair, where each class has a decision of its own.
//!
//! A target keeps its [`KEPT`] leading classes. A label changes the odds between two classes by at
//! most `exp(2 |a|)`, so up to some shift none of the rest can become the decision. They then enter
//! the formulas of [`super::logits`] only through two sums, and are taken there as all alike.
//!
//! With p the largest probability among them, that is done only while `p (exp(2 |a|) - 1)` is at
//! most [`TOLERANCE`]. Each of the two sums is then off by about that share at most, so each
//! probability in the joint is within 2%. Pairs with larger shifts are worked out over all classes.

use super::end_use::EndUse;
use super::lanes::{Lanes, in_turn, single};

pub const WIDTH: usize = 16;
type Wide = Lanes<f32, WIDTH>;

const KEPT: usize = 15;
const TOLERANCE: f64 = 0.01;
/// With no more classes than this, none is pruned.
const FEW: usize = 64;

/// One target's leading classes, the one that it now decides on first.
#[derive(Debug, Clone)]
pub struct Contenders {
    classes: [u32; KEPT],
    probs: [f32; KEPT],
    bonuses: [f32; KEPT],
    rest: f32,
    weight: f32,
    /// The largest shift for which the other classes may be pruned.
    pub reach: f32,
}

/// Each class's bonus as a share of `unit`, if this end use has classes to prune.
pub fn bonuses(end_use: &EndUse, unit: f64) -> Option<Vec<f64>> {
    let favourites = end_use.favourites.as_ref().filter(|all| all.len() > FEW)?;
    let mut taken = vec![false; end_use.decisions];
    let own = |decision: usize| !std::mem::replace(&mut taken[decision], true);
    let alone = favourites.iter().map(|each| each.decision).all(own);
    alone.then(|| favourites.iter().map(|each| each.bonus / unit).collect())
}

impl Contenders {
    pub fn new(probabilities: &[f64], bonuses: &[f64], weight: f64) -> Self {
        let worth = probabilities
            .iter()
            .zip(bonuses)
            .map(|(p, bonus)| p * bonus);
        let mut order: Vec<(f64, u32)> = worth.zip(0..).collect();
        let falling = |a: &(f64, u32), b: &(f64, u32)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
        order.select_nth_unstable_by(KEPT, falling);
        order[..KEPT].sort_unstable_by(falling);
        let others = || {
            order[KEPT..]
                .iter()
                .map(|&(_, class)| probabilities[class as usize])
        };
        let to_turn = order[0].0 / order[KEPT].0;
        let to_stray = 1.0 + TOLERANCE / others().fold(0.0, f64::max);
        let classes: [u32; KEPT] = std::array::from_fn(|place| order[place].1);
        Self {
            classes,
            probs: classes.map(|class| single(probabilities[class as usize])),
            bonuses: classes.map(|class| bonuses[class as usize] as f32),
            rest: single(others().sum()),
            weight: weight as f32,
            reach: (0.5 * to_turn.min(to_stray).ln()).min(10.0) as f32,
        }
    }
}

/// The weighted gains of up to [`WIDTH`] targets, for a candidate with the probabilities `all_q`.
#[inline(always)]
pub fn gains(
    targets: &[Contenders],
    group: &[usize],
    shifts: &[f32],
    all_q: &[f32],
    q_sum: f32,
) -> Wide {
    let zero = Wide::splat(0.0);
    let (mut p, mut q, mut bonus) = ([zero; KEPT], [zero; KEPT], [zero; KEPT]);
    let (mut a, mut weight, mut p_rest) = (zero, zero, zero);
    for lane in 0..WIDTH {
        // Spare lanes repeat the first target, without its weight.
        let place = *group.get(lane).unwrap_or(&group[0]);
        let target = &targets[place];
        (a.0[lane], weight.0[lane], p_rest.0[lane]) = (shifts[place], target.weight, target.rest);
        for kept in 0..KEPT {
            p[kept].0[lane] = target.probs[kept];
            q[kept].0[lane] = all_q[target.classes[kept] as usize];
            bonus[kept].0[lane] = target.bonuses[kept];
        }
    }
    weight.0[group.len()..].fill(0.0);
    let (g, each) = (a.exp() - 1.0, 1.0 / (all_q.len() - KEPT) as f32);
    let q_rest = in_turn(&q)
        .fold(Wide::splat(q_sum), |rest, &q| rest - q)
        .max(zero);
    let e_rest = p_rest * (a * q_rest * -each).exp();
    let (mut r, mut e_sum) = ([zero; KEPT], e_rest);
    for ((e, &p), &q) in in_turn(r.iter_mut().zip(&p).zip(&q)) {
        *e = p * (zero - a * q).exp();
        e_sum = e_sum + *e;
    }
    let r_rest = q_rest / (e_sum + g * e_rest * each);
    let mut r_sum = r_rest;
    for (r, &q) in in_turn(r.iter_mut().zip(&q)) {
        *r = q / (e_sum + g * *r);
        r_sum = r_sum + *r;
    }
    let (mut b, mut first, mut second) = (bonus, zero, zero);
    for ((b, &p), &r) in in_turn(b.iter_mut().zip(&p).zip(&r)) {
        *b = *b * p / (r_sum + g * r);
        second = second.max(first.min(*b));
        first = first.max(*b);
    }
    let mut gain = r_rest * (first - b[0]);
    for (place, (&r, &before)) in in_turn(r.iter().zip(&b).enumerate()) {
        let after = before + g * before;
        let best = after.max(before.if_equal(first, second, first));
        gain = gain + r * (best - if place == 0 { after } else { b[0] });
    }
    gain * weight
}
