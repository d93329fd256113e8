//! The last two steps of a small table, without building the tables in between.
//!
//! Most states of a search have two steps left. This is the rule of `last_step` again, but with
//! no sorting and no branches, so that it runs on four tests at once.

use multiversion::multiversion;

use super::domain::Classification;
use super::table::{Column, Table};

const LANES: usize = 4;
/// With the newcomer that the first step may add.
const MOST_ROWS: usize = 16;
const MOST_COLUMNS: usize = 64;

/// Four columns side by side. An unused lane has no probability of an error, and so gains nothing.
#[derive(Clone, Copy, Default)]
struct Block {
    error: [f64; LANES],
    rise: [f64; LANES],
    fall: [f64; LANES],
    /// A bit for each row that has met the column.
    met: [u64; LANES],
}

/// One of a set of identical columns.
#[derive(Clone, Copy)]
struct Kind {
    column: Column,
    met: u64,
    repeated: bool,
}

#[derive(Default)]
pub(super) struct Endgame {
    kinds: Vec<Kind>,
    blocks: Vec<Block>,
    met: Vec<u64>,
}

impl Endgame {
    /// The optimal value for a budget of two, unless the table is too large for this method.
    pub fn value(&mut self, table: &Table) -> Option<f64> {
        if table.fresh < 3 || table.rows.len() >= MOST_ROWS || table.columns.len() > MOST_COLUMNS {
            return None;
        }
        let mut scores = [0.0; MOST_ROWS];
        self.met.clear();
        self.met.resize(table.columns.len(), 0);
        for (position, row) in table.rows.iter().enumerate() {
            scores[position] = row.score;
            for cell in table.cells_of(row) {
                self.met[cell.column()] |= 1 << position;
            }
        }
        self.kinds.clear();
        let more_unused = table.columns.len() < table.model.tests as usize;
        for (&column, &met) in table.columns.iter().zip(&self.met) {
            let twin = |kind: &&mut Kind| {
                (
                    kind.met,
                    kind.column.error,
                    kind.column.rise,
                    kind.column.fall,
                ) == (met, column.error, column.rise, column.fall)
            };
            let repeated = more_unused && column.zeros + column.ones == 0;
            match self.kinds.iter_mut().find(twin) {
                Some(kind) => kind.repeated = true,
                None => self.kinds.push(Kind {
                    column,
                    met,
                    repeated,
                }),
            }
        }
        let lanes = self.kinds.len() + usize::from(self.kinds.iter().any(|kind| kind.repeated));
        self.blocks.clear();
        self.blocks.resize(lanes.div_ceil(LANES), Block::default());
        let scores = &scores[..=table.rows.len()];
        Some(table.base + two_steps(&table.model, &self.kinds, &mut self.blocks, scores))
    }
}

#[inline(always)]
fn set_lane(blocks: &mut [Block], lane: usize, column: &Column, met: u64) {
    let (block, at) = (&mut blocks[lane / LANES], lane % LANES);
    (block.error[at], block.rise[at]) = (column.error, column.rise);
    (block.fall[at], block.met[at]) = (column.fall, met);
}

#[inline(always)]
fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// `scores` ends with a newcomer's zero. The lane after the kinds holds a second copy of a
/// repeated column, for the second step to use once the first has changed the original.
#[multiversion(targets("x86_64+avx2"))]
fn two_steps(model: &Classification, kinds: &[Kind], blocks: &mut [Block], scores: &[f64]) -> f64 {
    for (lane, kind) in kinds.iter().enumerate() {
        set_lane(blocks, lane, &kind.column, kind.met);
    }
    let mut best = f64::NEG_INFINITY;
    for (
        lane,
        &Kind {
            column,
            met,
            repeated,
        },
    ) in kinds.iter().enumerate()
    {
        if repeated {
            set_lane(blocks, kinds.len(), &column, met);
        }
        let mut values = [0.0; MOST_ROWS];
        for (drawn, probability) in [(0, 1.0 - column.error), (1, column.error)] {
            let after = Column::new(model, column.zeros + 1 - drawn, column.ones + drawn);
            let shift = after.error - column.error;
            set_lane(blocks, lane, &after, met);
            let mut shifted = [0.0; MOST_ROWS];
            for (row, score) in scores.iter().enumerate() {
                shifted[row] = score + if met >> row & 1 == 1 { shift } else { 0.0 };
            }
            for row in (0..scores.len()).filter(|row| met >> row & 1 == 0) {
                shifted[row] += after.error - f64::from(drawn);
                let change = (lane, 1 << row);
                values[row] +=
                    probability * (one_step(blocks, change, &shifted[..scores.len()]) - shift);
                shifted[row] = scores[row];
            }
        }
        set_lane(blocks, lane, &column, met);
        for row in (0..scores.len()).filter(|row| met >> row & 1 == 0) {
            best = larger(best, values[row]);
        }
    }
    best
}

/// The expected best score after the best single evaluation, once the row with this bit has also
/// met the column in this lane. Two newcomers are taken to remain.
#[inline(always)]
fn one_step(blocks: &[Block], (lane, bit): (usize, u64), scores: &[f64]) -> f64 {
    let mut best = [f64::NEG_INFINITY; LANES];
    for (start, block) in (0..).step_by(LANES).zip(blocks) {
        let bits: [u64; LANES] =
            std::array::from_fn(|at| block.met[at] | if start + at == lane { bit } else { 0 });
        let (mut first, mut second) = ([0.0; LANES], [0.0; LANES]);
        let mut met = [f64::NEG_INFINITY; LANES];
        for (row, &score) in scores.iter().enumerate() {
            for at in 0..LANES {
                let unmet = bits[at] & 1 << row == 0;
                let free = if unmet { score } else { f64::NEG_INFINITY };
                met[at] = larger(met[at], if unmet { f64::NEG_INFINITY } else { score });
                second[at] = larger(second[at], if free < first[at] { free } else { first[at] });
                first[at] = larger(first[at], free);
            }
        }
        for (own, rival) in [(first, second), (second, first)] {
            for at in 0..LANES {
                let right = own[at] + block.error[at];
                let zero = larger(larger(right, rival[at] - block.rise[at]), met[at]);
                let one = larger(larger(right - 1.0, rival[at] + block.fall[at]), met[at]);
                best[at] = larger(best[at], zero + block.error[at] * (one - zero));
            }
        }
    }
    larger(larger(best[0], best[1]), larger(best[2], best[3]))
}
