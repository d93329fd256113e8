//! The table as the planner sees it.

use std::sync::Arc;

use super::endgame::Endgame;
use super::last_step::{Floats, Places, Ranking, last_step};
use super::rational;
use super::relaxation::Relaxation;
use super::symmetry::Symmetry;
use super::table::{Cell, Column, Evaluation, Row, Table};
use crate::exact::ids::SolutionId;
use crate::exact::planner::{Belief, Stop, write_number};

/// One thread's buffers.
#[derive(Default)]
pub struct Scratch {
    symmetry: Symmetry,
    ranking: Ranking<f64>,
    places: Vec<Places>,
    endgame: Endgame,
    relaxation: Relaxation,
}

impl Table {
    fn best_step(&self, scratch: &mut Scratch) -> Option<(Evaluation, f64)> {
        scratch.ranking.clear();
        scratch
            .ranking
            .extend(self.rows.iter().map(|row| row.score).zip(0..));
        last_step(self, &Floats, &mut scratch.ranking, &mut scratch.places)
    }
}

impl Belief for Table {
    type Action = Evaluation;
    type Scratch = Scratch;

    fn actions(&self, scratch: &mut Scratch, actions: &mut Vec<Evaluation>) {
        scratch.symmetry.actions(self, actions);
    }

    fn outcomes(&self, action: Evaluation, probabilities: &mut Vec<f64>) {
        let error = self.columns[action.test.0 as usize].error;
        probabilities.extend([1.0 - error, error]);
    }

    fn observe(&self, action: Evaluation, outcome: usize, next: &mut Self) {
        let test = action.test.0 as usize;
        let drawn = Cell::new(action.test.0, outcome == 1);
        let old = self.columns[test];
        let new = Column::new(
            &self.model,
            old.zeros + 1 - drawn.value(),
            old.ones + drawn.value(),
        );
        let shift = new.error - old.error;
        next.columns.clone_from(&self.columns);
        next.columns[test] = new;
        if old.zeros + old.ones == 0 {
            next.open_column();
        }
        (next.base, next.drift, next.decided) = (self.base - shift, f64::INFINITY, false);
        (next.fresh, next.next_id) = (self.fresh, self.next_id);

        next.rows.clone_from(&self.rows);
        next.cells.clear();
        if action.solution.is_none() {
            next.rows.push(Row {
                id: SolutionId(self.next_id),
                start: 0,
                seen: 0,
                ones: 0,
                score: 0.0,
            });
            (next.fresh, next.next_id) = (self.fresh - 1, self.next_id + 1);
        }
        let evaluated = action.solution.unwrap_or(SolutionId(self.next_id));
        for row in &mut next.rows {
            let cells = self.cells_of(row);
            row.start = next.cells.len() as u32;
            if row.id == evaluated {
                let (before, after) = cells.split_at(cells.partition_point(|&cell| cell < drawn));
                next.cells
                    .extend(before.iter().chain([&drawn]).chain(after));
                row.seen += 1;
                row.ones += drawn.value();
                row.score += new.error - f64::from(drawn.value());
            } else {
                let mut met = false;
                next.cells
                    .extend(cells.iter().inspect(|cell| met |= cell.column() == test));
                row.score += if met { shift } else { 0.0 };
            }
        }
    }

    fn output(&self, _: &mut Scratch) -> f64 {
        self.base + self.best_score()
    }

    fn key(&self, budget: u32, scratch: &mut Scratch, key: &mut Vec<u8>) -> bool {
        write_number(key, self.fresh.min(u64::from(budget) + 1));
        scratch.symmetry.key(self, key)
    }

    fn tolerance(&self) -> f64 {
        // Scores are sums of at most one term for each column, each no larger than one.
        1e-15 * ((self.columns.len() + 16) as f64).powi(2)
    }

    fn scratch(stop: &Arc<Stop>) -> Scratch {
        Scratch {
            relaxation: Relaxation::until(stop),
            ..Scratch::default()
        }
    }

    fn most_actions(&self) -> u64 {
        let tests = u64::from(self.model.tests);
        let open: u64 = self
            .rows
            .iter()
            .map(|row| tests - u64::from(row.seen))
            .sum();
        self.fresh.saturating_mul(tests).saturating_add(open)
    }

    fn report(&self, value: f64) -> f64 {
        self.model.inputs as f64 * self.model.prior_error() - value
    }

    fn reduce(&mut self, budget: u32) {
        // The last step costs less than finding what it could ignore.
        if budget > 1 {
            self.drop_hopeless(budget);
        }
    }

    fn closed_form(&self, budget: u32, scratch: &mut Scratch) -> Option<f64> {
        if self.decided {
            return Some(self.output(scratch));
        }
        let step = (budget == 1).then(|| self.best_step(scratch))?;
        Some(self.base + step.map_or_else(|| self.best_score(), |(_, score)| score))
    }

    fn last_action(&self) -> Option<(Evaluation, f64)> {
        let mut table = self.clone();
        table.drop_hopeless(1);
        let (rough, score) = table.best_step(&mut Scratch::default())?;
        let action = if table.decided {
            rough
        } else {
            rational::last_action(&table)?
        };
        Some((action, table.base + score))
    }

    fn solve(&self, budget: u32, scratch: &mut Scratch) -> Option<f64> {
        (budget == 2).then(|| scratch.endgame.value(self)).flatten()
    }

    fn narrow(&self, budget: u32, scratch: &mut Scratch, actions: &mut Vec<Evaluation>) {
        scratch.relaxation.narrow(self, budget, actions);
    }

    fn ceiling(&self, budget: u32, scratch: &mut Scratch) -> f64 {
        scratch.relaxation.ceiling(self, budget)
    }
}
