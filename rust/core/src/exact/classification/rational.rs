//! Exact comparison of the values that floats cannot tell apart.
//!
//! With M = K^(m-1) solutions right on each test, every value within a budget is a ratio of
//! polynomials in M, and its denominator is a product of factors (K M - solutions seen) that are
//! known beforehand. Multiplied by their product, values become integers, with no gcd to take.
//!
//! The difference of two values is then a polynomial with integer coefficients. Once M exceeds
//! the sum of their sizes, its sign is that of the leading coefficient. So any larger M can be
//! replaced by that bound: one integer then carries the whole series in 1 / M, every comparison
//! is certain, and the cost no longer depends on m.

use std::cell::RefCell;
use std::collections::BTreeMap;

use num_bigint::BigInt;
use num_traits::{One, Signed, Zero};
use rustc_hash::FxHashMap;

use super::last_step::{Arithmetic, last_step};
use super::table::{Column, Evaluation, Row, Table};
use crate::exact::ids::SolutionId;
use crate::exact::planner::{Belief, Halt, Search};

/// What a hash table spends on an entry, beside its contents.
const ENTRY_BYTES: usize = 160;

/// Fixed-point numbers in which every value within a budget of one table is exact.
struct Integers {
    /// The common denominator, and so the number one.
    unit: BigInt,
    all: BigInt,
    wrong: BigInt,
    /// The probability of drawing one given solution, by how many were seen.
    shares: RefCell<FxHashMap<u32, BigInt>>,
    /// E(t) by zeros and ones.
    errors: RefCell<FxHashMap<(u32, u32), BigInt>>,
}

/// For each count k of solutions seen, how often (K M - k) can divide one term of a value.
///
/// A term has a factor for each draw and one for the output, each from a different state of an
/// urn, and a test that has seen s solutions takes k - s + 1 of those to supply the k-th.
fn multiplicities(tests_by_seen: &BTreeMap<u32, u32>, budget: u32) -> BTreeMap<u32, u32> {
    let reached = tests_by_seen.keys().flat_map(|&seen| seen..=seen + budget);
    let multiplicity = |k: u32| {
        let (mut factors, mut count) = (budget + 1, 0);
        for (&seen, &tests) in tests_by_seen.range(k.saturating_sub(budget)..=k).rev() {
            let taken = tests.min(factors / (k - seen + 1));
            (factors, count) = (factors - taken * (k - seen + 1), count + taken);
        }
        (k, count)
    };
    reached.map(multiplicity).collect()
}

impl Integers {
    fn new(table: &Table, budget: u32) -> Self {
        let mut tests_by_seen =
            BTreeMap::from([(0, table.model.tests - table.columns.len() as u32)]);
        for column in &table.columns {
            *tests_by_seen.entry(column.zeros + column.ones).or_default() += 1;
        }
        Self::for_tests(table, &tests_by_seen, budget)
    }

    /// Numbers that are exact for only some tests, counted by how many solutions they have seen.
    fn for_tests(table: &Table, tests_by_seen: &BTreeMap<u32, u32>, budget: u32) -> Self {
        let model = &table.model;
        let classes = BigInt::from(model.classes);
        let factors = multiplicities(tests_by_seen, budget);
        // A value has at most three terms for each test. The other factor keeps the urns from
        // running out when the true ones would not.
        let mut bound = BigInt::from(6 * u64::from(model.tests) + 2) * (table.next_id + budget + 2);
        for (&seen, &count) in &factors {
            bound *= (&classes + seen).pow(count);
        }
        let mut right = BigInt::one();
        for _ in 1..model.inputs {
            if right > bound {
                break;
            }
            right *= model.classes;
        }
        let all = &right * classes;
        let mut unit = BigInt::one();
        for (&seen, &count) in &factors {
            unit *= (&all - seen).max(BigInt::one()).pow(count);
        }
        Self {
            unit,
            wrong: &all - right,
            all,
            shares: RefCell::default(),
            errors: RefCell::default(),
        }
    }

    /// `number` divided by how many solutions an urn has left, or zero if it has none.
    fn share(&self, number: &BigInt, seen: u32) -> BigInt {
        let left = &self.all - seen;
        if left.is_positive() {
            number / left
        } else {
            BigInt::zero()
        }
    }

    fn with_error<T>(&self, zeros: u32, ones: u32, read: impl FnOnce(&BigInt) -> T) -> T {
        let mut errors = self.errors.borrow_mut();
        read(errors.entry((zeros, ones)).or_insert_with(|| {
            let (mut shares, seen) = (self.shares.borrow_mut(), zeros + ones);
            let share = shares
                .entry(seen)
                .or_insert_with(|| self.share(&self.unit, seen));
            &*share * (&self.wrong - ones)
        }))
    }

    fn score(&self, table: &Table, row: &Row) -> BigInt {
        let mut score = &self.unit * -i64::from(row.ones);
        for cell in table.cells_of(row) {
            let column = &table.columns[cell.column()];
            self.with_error(column.zeros, column.ones, |error| score += error);
        }
        score
    }

    /// Minus a newcomer's expected errors on the data.
    fn base(&self, table: &Table) -> BigInt {
        let unused = i64::from(table.model.tests) - table.columns.len() as i64;
        let mut base = self.with_error(0, 0, |error| error * -unused);
        for column in &table.columns {
            self.with_error(column.zeros, column.ones, |error| base -= error);
        }
        base
    }

    fn best_score(&self, table: &Table) -> BigInt {
        let scores = table.rows.iter().map(|row| self.score(table, row));
        let newcomer = (table.fresh > 0).then(BigInt::zero);
        scores.chain(newcomer).max().unwrap_or_default()
    }

    fn last_step(&self, table: &Table) -> Option<(Evaluation, BigInt)> {
        let scores = table.rows.iter().map(|row| self.score(table, row));
        last_step(table, self, &mut scores.zip(0..).collect(), &mut Vec::new())
    }
}

impl Arithmetic for Integers {
    type Number = BigInt;

    fn zero(&self) -> BigInt {
        BigInt::zero()
    }

    fn one(&self) -> BigInt {
        self.unit.clone()
    }

    fn urn(&self, &Column { zeros, ones, .. }: &Column) -> [BigInt; 3] {
        let error = self.with_error(zeros, ones, BigInt::clone);
        let rise = self.with_error(zeros + 1, ones, |higher| higher - &error);
        let fall = self.with_error(zeros, ones + 1, |lower| &error - lower);
        [error, rise, fall]
    }

    fn mix(&self, column: &Column, zero: BigInt, one: BigInt) -> BigInt {
        let weighted = (one - &zero) * (&self.wrong - column.ones);
        self.share(&weighted, column.zeros + column.ones) + zero
    }
}

/// The best of `rows`, the earliest among equals, or `None` if a newcomer is strictly better.
pub(super) fn best_output(table: &Table, rows: &[&Row], newcomer: bool) -> Option<SolutionId> {
    let cells = rows.iter().flat_map(|row| table.cells_of(row));
    let met = cells.map(|cell| &table.columns[cell.column()]);
    let numbers = Integers::for_tests(table, &met.map(|c| (c.zeros + c.ones, 1)).collect(), 0);
    let scores = rows
        .iter()
        .rev()
        .map(|row| (numbers.score(table, row), row.id));
    let (score, id) = scores.max_by(|a, b| a.0.cmp(&b.0))?;
    (!newcomer || !score.is_negative()).then_some(id)
}

/// The best evaluation for a budget of one.
pub(super) fn last_action(table: &Table) -> Option<Evaluation> {
    Integers::new(table, 1)
        .last_step(table)
        .map(|(action, _)| action)
}

/// The recursion again in exact numbers, but only through the actions that floats leave open.
struct Refinement<'s, 'w> {
    floats: &'s mut Search<'w, Table>,
    numbers: Integers,
    memo: FxHashMap<Vec<u8>, BigInt>,
    tolerance: f64,
}

impl Refinement<'_, '_> {
    fn value(&mut self, table: &mut Table, budget: u32) -> Result<BigInt, Halt> {
        self.floats.poll()?;
        let mut key = Vec::new();
        let floor = self.floats.value(table, budget, &mut key)? - self.tolerance;
        if let Some(known) = self.memo.get(&key) {
            return Ok(known.clone());
        }
        let mut best = None;
        if budget == 1 {
            let step = self.numbers.last_step(table);
            best = step.map(|(_, score)| score + self.numbers.base(table));
        } else if budget > 1 && !table.decided {
            let mut actions = Vec::new();
            table.actions(&mut self.floats.scratch, &mut actions);
            for action in actions {
                if self.floats.action_value(table, action, budget, floor)? > floor {
                    best = best.max(Some(self.action_value(table, action, budget)?));
                }
            }
        }
        let best =
            best.unwrap_or_else(|| self.numbers.base(table) + self.numbers.best_score(table));
        if !key.is_empty() {
            self.floats
                .reserve(key.len() + best.bits() as usize / 8 + ENTRY_BYTES)?;
            self.memo.insert(key, best.clone());
        }
        Ok(best)
    }

    fn action_value(
        &mut self,
        table: &Table,
        action: Evaluation,
        budget: u32,
    ) -> Result<BigInt, Halt> {
        let column = &table.columns[action.test.0 as usize];
        let mut next = table.clone();
        let mut after = |outcome: usize| {
            table.observe(action, outcome, &mut next);
            self.value(&mut next, budget - 1)
        };
        if column.error == 0.0 || column.error == 1.0 {
            return after(column.error as usize);
        }
        let (zero, one) = (after(0)?, after(1)?);
        Ok(self.numbers.mix(column, zero, one))
    }
}

/// The best of the `tied` first evaluations, the earliest among equals.
pub(super) fn break_tie(
    floats: &mut Search<Table>,
    table: &Table,
    budget: u32,
    tied: &[Evaluation],
) -> Result<Evaluation, Halt> {
    let mut refinement = Refinement {
        floats,
        numbers: Integers::new(table, budget),
        memo: FxHashMap::default(),
        tolerance: table.tolerance(),
    };
    let mut best = (None, tied[0]);
    for &action in tied {
        let value = Some(refinement.action_value(table, action, budget)?);
        if value > best.0 {
            best = (value, action);
        }
    }
    Ok(best.1)
}
