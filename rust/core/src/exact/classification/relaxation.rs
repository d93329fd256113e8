//! Bounds from the same problem with draws replaced.
//!
//! There, every evaluation errs with the prior probability and tests need no telling apart, so it
//! is an independent metric with far fewer states. The urns move a value away from it only through
//! the output's unmet tests and through the probability of a zero at each step, which is worth at
//! most one error. With many inputs both are tiny.

use std::sync::Arc;

use super::table::{Evaluation, Table};
use crate::exact::ids::SolutionId;
use crate::exact::independent::{IndependentMetric, Standings};
use crate::exact::planner::{Belief, Options, Plan, Progress, Search, Stop, plan};

/// A bound looser than this prunes too little to pay for itself.
const MOST_SLACK: f64 = 0.02;

/// One thread's search of the relaxed problem, made when it is first needed.
#[derive(Default)]
pub(super) struct Relaxation {
    stop: Arc<Stop>,
    relaxed: Option<Relaxed>,
}

struct Relaxed {
    standings: Standings,
    search: Search<'static, Standings>,
    key: Vec<u8>,
    values: Vec<(Option<SolutionId>, f64)>,
}

/// How far the value of any policy can lie from its value with draws replaced.
fn slack(table: &Table, budget: u32) -> Option<f64> {
    let steps = f64::from(budget);
    let drift = steps * table.drift;
    if drift > MOST_SLACK {
        return None;
    }
    let prior = table.model.prior_error();
    let (mut total, mut highest) = (0.0, 0.0_f64);
    for column in &table.columns {
        let bias = (prior - column.error).abs();
        (total, highest) = (total + bias, highest.max(bias));
    }
    Some(total + drift + steps * (highest + drift)).filter(|&slack| slack <= MOST_SLACK)
}

fn blank(table: &Table) -> Standings {
    let model = &table.model;
    Standings::empty(IndependentMetric::of_errors(
        model.tests,
        model.prior_error(),
    ))
}

/// The standings number solutions by their position among the rows.
fn follow(standings: &mut Standings, table: &Table) {
    let figures = table
        .rows
        .iter()
        .map(|row| (row.seen, -f64::from(row.ones)));
    standings.set_rows(figures, table.fresh);
}

impl Table {
    /// The optimal plan with draws replaced, and how much worse than the true optimum it can be to
    /// follow such plans to the end; its value is no further from either. There is none if that
    /// bound exceeds `tolerance`, and [`Table::plan`] must then serve.
    pub fn plan_within(
        &self,
        tolerance: f64,
        budget: u64,
        options: &Options,
    ) -> Option<(Plan<Option<Evaluation>>, f64)> {
        let steps = u32::try_from(budget.min(self.most_actions())).ok()?;
        let mut reduced = self.clone();
        reduced.drop_hopeless(steps);
        // Replacing draws can flatter the chosen policy, and slight the best one, by the slack
        // each.
        let bound = 2.0 * slack(&reduced, steps)? + self.tolerance() * f64::from(steps);
        if bound > tolerance {
            return None;
        }
        let mut standings = blank(self);
        follow(&mut standings, self);
        let restated = |value: f64| self.report(standings.report(0.0) - value);
        let watch = |progress: &Progress| {
            let value = restated(progress.value);
            options
                .watch
                .is_none_or(|watch| watch(&Progress { value, ..*progress }))
        };
        let found = plan(
            &standings,
            budget,
            &Options {
                watch: Some(&watch),
                ..*options
            },
        );
        let open = self.open_actions();
        let on_a_test = |row: Option<SolutionId>| {
            let solution = row.map(|row| self.rows[row.0 as usize].id);
            open.iter()
                .copied()
                .find(|action| action.solution == solution)
        };
        let value = restated(found.value);
        Some((
            Plan {
                value,
                ..found.map(|row| row.and_then(on_a_test))
            },
            bound,
        ))
    }
}

impl Relaxation {
    pub fn until(stop: &Arc<Stop>) -> Self {
        Self {
            stop: stop.clone(),
            relaxed: None,
        }
    }

    fn of(&mut self, table: &Table) -> &mut Relaxed {
        let relaxed = self.relaxed.get_or_insert_with(|| Relaxed {
            standings: blank(table),
            search: Search::within(&self.stop),
            key: Vec::new(),
            values: Vec::new(),
        });
        follow(&mut relaxed.standings, table);
        relaxed
    }

    pub fn ceiling(&mut self, table: &Table, budget: u32) -> f64 {
        let Some(slack) = slack(table, budget) else {
            return f64::INFINITY;
        };
        let this = self.of(table);
        let value = this
            .search
            .value(&mut this.standings, budget, &mut this.key);
        value.map_or(f64::INFINITY, |value| value + slack)
    }

    /// Keeps the evaluations of those solutions that are, within the slack, the best to evaluate.
    pub fn narrow(&mut self, table: &Table, budget: u32, actions: &mut Vec<Evaluation>) {
        let Some(slack) = slack(table, budget) else {
            return;
        };
        let this = self.of(table);
        this.values.clear();
        for group in actions.chunk_by(|a, b| a.solution == b.solution) {
            let solution = group[0].solution;
            let row = table.rows.iter().position(|row| Some(row.id) == solution);
            let action = row.map(|row| SolutionId(row as u32));
            let floor = f64::NEG_INFINITY;
            let Ok(value) = this
                .search
                .action_value(&this.standings, action, budget, floor)
            else {
                return;
            };
            this.values.push((solution, value));
        }
        let best = this
            .values
            .iter()
            .fold(f64::NEG_INFINITY, |best, &(_, v)| best.max(v));
        this.values
            .retain(|&(_, value)| value >= best - 2.0 * slack);
        actions.retain(|action| this.values.iter().any(|&(kept, _)| kept == action.solution));
    }
}
