//! The solution-by-test table of values, and the expectations that follow from it.

use super::domain::Classification;
use crate::exact::history::History;
use crate::exact::ids::{SolutionId, TestId};
use crate::exact::planner::Belief;

/// An interaction to evaluate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Evaluation {
    /// `None` is a solution never evaluated.
    pub solution: Option<SolutionId>,
    /// The id after the history's last stands for any test not yet used.
    pub test: TestId,
}

/// A test's urn.
#[derive(Clone, Copy, Debug)]
pub(super) struct Column {
    pub zeros: u32,
    pub ones: u32,
    /// E(t).
    pub error: f64,
    /// How much E(t) rises after one more zero.
    pub rise: f64,
    /// How much E(t) falls after one more one.
    pub fall: f64,
}

impl Column {
    pub fn new(model: &Classification, zeros: u32, ones: u32) -> Self {
        let wrong = model.wrong() - f64::from(ones);
        let left = wrong + (model.right - f64::from(zeros));
        // Once every solution has met the test, E(t) cancels out of every expectation.
        let error = wrong / left.max(1.0);
        let step = 1.0 / (left - 1.0).max(1.0);
        Self {
            zeros,
            ones,
            error,
            rise: error * step,
            fall: (1.0 - error) * step,
        }
    }
}

/// A value on record: its column, and in the lowest bit whether it is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cell(u32);

impl Cell {
    pub fn new(column: u32, error: bool) -> Self {
        Self(column << 1 | u32::from(error))
    }

    pub fn column(self) -> usize {
        (self.0 >> 1) as usize
    }

    /// 1 for an error.
    pub fn value(self) -> u32 {
        self.0 & 1
    }
}

/// An evaluated solution.
#[derive(Clone, Copy, Debug)]
pub(super) struct Row {
    pub id: SolutionId,
    /// Where its cells start. They are sorted by column.
    pub start: u32,
    pub seen: u32,
    pub ones: u32,
    /// How many fewer errors it is expected to make than a solution never evaluated.
    pub score: f64,
}

/// The belief of a [`Classification`].
#[derive(Clone, Debug)]
pub struct Table {
    pub(super) model: Classification,
    /// The tests met so far, and then an unused one for as long as there is one.
    pub(super) columns: Vec<Column>,
    pub(super) rows: Vec<Row>,
    pub(super) cells: Vec<Cell>,
    /// How many solutions were never evaluated.
    pub(super) fresh: u64,
    pub(super) next_id: u32,
    /// How many fewer errors such a solution is expected to make than with no history.
    pub(super) base: f64,
    /// The most by which one evaluation moves any E(t) within the budget last reduced for.
    pub(super) drift: f64,
    /// Whether the best output cannot change within that budget.
    pub(super) decided: bool,
}

impl Table {
    /// The table of a history; with `leaders_only`, just the rows that may be the best output.
    pub(super) fn new(model: Classification, history: &History, leaders_only: bool) -> Self {
        let counts = history.tests().iter().map(|t| (t.seen(), t.total as u32));
        let columns = counts.map(|(seen, ones)| Column::new(&model, seen - ones, ones));
        let mut table = Self {
            model,
            columns: columns.collect(),
            rows: Vec::new(),
            cells: Vec::new(),
            fresh: model.solutions() - history.solutions().len() as u64,
            next_id: history.solutions().len() as u32,
            base: 0.0,
            drift: f64::INFINITY,
            decided: false,
        };
        table.base = table
            .columns
            .iter()
            .map(|c| model.prior_error() - c.error)
            .sum();
        table.open_column();
        let mut scores = vec![0.0; history.solutions().len()];
        for met in history.interactions() {
            scores[met.solution.0 as usize] += table.columns[met.test.0 as usize].error - met.value;
        }
        let mut cut = f64::NEG_INFINITY;
        if leaders_only {
            cut = scores.iter().copied().fold(cut, f64::max) - table.tolerance();
        }
        for (id, score) in (0..)
            .map(SolutionId)
            .zip(scores)
            .filter(|&(_, score)| score >= cut)
        {
            let start = table.cells.len();
            let cells = history
                .of_solution(id)
                .map(|met| Cell::new(met.test.0, met.value == 1.0));
            table.cells.extend(cells);
            table.cells[start..].sort_unstable();
            let tally = &history.solutions()[id.0 as usize];
            table.rows.push(Row {
                id,
                start: start as u32,
                seen: tally.seen(),
                ones: tally.total as u32,
                score,
            });
        }
        table
    }

    /// E(g(s)), the expected errors over all inputs, with `None` for a solution never evaluated.
    /// Nothing if there is no such solution.
    pub fn expected_quality(&self, solution: Option<SolutionId>) -> Option<f64> {
        let score = match solution {
            None => (self.fresh > 0).then_some(0.0),
            Some(id) => self
                .rows
                .iter()
                .find(|row| row.id == id)
                .map(|row| row.score),
        };
        score.map(|score| self.report(self.base + score))
    }

    /// E(t): the probability that a solution which has not met `test` errs on it.
    pub fn expected_error(&self, test: TestId) -> f64 {
        let column = self.columns.get(test.0 as usize);
        column.map_or(self.model.prior_error(), |column| column.error)
    }

    /// Every open evaluation, with one test standing for all that are unused.
    pub fn open_actions(&self) -> Vec<Evaluation> {
        let mut actions = Vec::new();
        let columns: Vec<_> = (0..self.columns.len() as u32).collect();
        for row in self
            .rows
            .iter()
            .map(Some)
            .chain((self.fresh > 0).then_some(None))
        {
            self.push_actions(row, &columns, &mut actions);
        }
        actions
    }

    /// Appends the evaluations of `row` (or of a newcomer) on those `columns` it has not met.
    pub(super) fn push_actions(
        &self,
        row: Option<&Row>,
        columns: &[u32],
        to: &mut Vec<Evaluation>,
    ) {
        let cells = row.map_or(&[][..], |row| self.cells_of(row));
        for &column in columns {
            if cells
                .binary_search_by_key(&(column as usize), |cell| cell.column())
                .is_err()
            {
                to.push(Evaluation {
                    solution: row.map(|row| row.id),
                    test: TestId(column),
                });
            }
        }
    }

    #[inline]
    pub(super) fn cells_of(&self, row: &Row) -> &[Cell] {
        &self.cells[row.start as usize..(row.start + row.seen) as usize]
    }

    #[inline]
    pub(super) fn best_score(&self) -> f64 {
        let newcomer = if self.fresh > 0 {
            0.0
        } else {
            f64::NEG_INFINITY
        };
        self.rows.iter().fold(
            newcomer,
            |best, row| if row.score > best { row.score } else { best },
        )
    }

    /// Adds an unused column, if the data has one more.
    pub(super) fn open_column(&mut self) {
        if self.columns.len() < self.model.tests as usize {
            self.columns.push(Column::new(&self.model, 0, 0));
        }
    }

    /// Drops the solutions that no optimal policy needs within `budget`. Their values stay
    /// counted in the urns, and a spare newcomer can stand in for any draw that they would make.
    pub(super) fn drop_hopeless(&mut self, budget: u32) {
        if self.fresh <= budget.into() {
            return;
        }
        // One evaluation moves the gap between two solutions by at most `swing` if it is of one
        // of them, and otherwise by at most `drift`.
        let steps = f64::from(budget);
        let (mut zeros, mut ones, mut seen) = (u32::MAX, u32::MAX, 0);
        for column in &self.columns {
            (zeros, ones) = (zeros.min(column.zeros), ones.min(column.ones));
            seen = seen.max(column.zeros + column.ones);
        }
        let (right, wrong) = (self.model.right, self.model.wrong());
        let per_solution = 1.0 / (right + wrong - f64::from(seen) - steps);
        let most_alike = (right - f64::from(zeros)).max(wrong - f64::from(ones));
        let swing = (most_alike * per_solution).min(1.0);
        let drift = swing * per_solution;
        self.drift = drift;

        let leader = self.rows.iter().max_by(|a, b| a.score.total_cmp(&b.score));
        let surest = self.rows.iter().max_by_key(|row| row.seen - row.ones);
        let (Some(&leader), Some(&surest)) = (leader, surest) else {
            return;
        };
        let (tests, tolerance) = (self.model.tests, self.tolerance());
        let out_of_reach = |score: f64, seen: u32| {
            let own = f64::from(budget.min((tests - seen).saturating_add(tests - leader.seen)));
            leader.score - score > own * swing + (steps - own) * drift + tolerance
        };
        let errors_at_most = tests - (surest.seen - surest.ones);
        self.rows.retain(|row| {
            let below_newcomer = row.ones == row.seen || row.score + steps * drift < -tolerance;
            let outdone = row.ones >= errors_at_most && row.id != surest.id;
            !(below_newcomer || outdone || out_of_reach(row.score, row.seen))
        });
        self.decided = self.rows.len() == 1 && (errors_at_most == 0 || out_of_reach(0.0, 0));
    }
}
