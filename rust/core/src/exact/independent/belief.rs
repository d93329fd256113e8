//! The standings as the planner sees them.

use super::metric::Quality;
use super::standings::{Row, Standings};
use crate::exact::ids::SolutionId;
use crate::exact::planner::{Belief, write_number};

impl Standings {
    /// Whether `row` stays behind `leader` whatever `budget` evaluations show.
    fn hopeless(&self, row: &Row, leader: &Row, budget: u32) -> bool {
        let metric = &*self.metric;
        if metric.quality == Quality::Worst {
            return row.figure == metric.gains[0]
                || (leader.seen == metric.tests && row.figure <= leader.figure);
        }
        let (rise, fall) = (metric.top() - metric.mean, metric.mean - metric.gains[0]);
        let steps = |row: &Row| f64::from(budget.min(metric.tests - row.seen));
        let reach = steps(row) * rise + steps(leader) * fall;
        leader.score - row.score >= reach.min(f64::from(budget) * rise.max(fall))
    }

    /// The best action for a budget of one: each solution against the best of the others.
    fn last_step(&self) -> Option<(Option<SolutionId>, f64)> {
        let newcomers = std::iter::repeat_n(self.newcomer(), self.fresh.min(2) as usize);
        let (mut first, mut second) = (f64::NEG_INFINITY, f64::NEG_INFINITY);
        for row in self.rows.iter().take(2).copied().chain(newcomers) {
            (first, second) = (first.max(row.score), second.max(first.min(row.score)));
        }
        let mut best: Option<(Option<SolutionId>, f64)> = None;
        for row in self.everyone().filter(|row| row.seen < self.metric.tests) {
            let rival = if row.score == first { second } else { first };
            let draws = self.metric.gains.iter().zip(&self.metric.probabilities);
            let value = draws.map(|(&gain, p)| p * self.after(row, gain).score.max(rival));
            let value = value.sum();
            if best.is_none_or(|(_, highest)| value > highest) {
                best = Some((row.id, value));
            }
        }
        best
    }
}

impl Belief for Standings {
    type Action = Option<SolutionId>;
    type Scratch = ();

    fn actions(&self, _: &mut (), actions: &mut Vec<Self::Action>) {
        let mut previous = None;
        for row in self.everyone().filter(|row| row.seen < self.metric.tests) {
            if previous.replace((row.seen, row.figure)) != Some((row.seen, row.figure)) {
                actions.push(row.id);
            }
        }
    }

    fn outcomes(&self, _: Self::Action, probabilities: &mut Vec<f64>) {
        probabilities.extend(&self.metric.probabilities);
    }

    fn observe(&self, action: Self::Action, outcome: usize, next: &mut Self) {
        let gain = self.metric.gains[outcome];
        next.rows.clone_from(&self.rows);
        (next.fresh, next.next_id, next.unit_seen) = (self.fresh, self.next_id, self.unit_seen);
        if let Some(row) = next.rows.iter_mut().find(|row| row.id == action) {
            *row = self.after(*row, gain);
        } else {
            let id = Some(SolutionId(self.next_id));
            next.rows.push(Row {
                id,
                ..self.after(self.newcomer(), gain)
            });
            (next.fresh, next.next_id) = (self.fresh - 1, self.next_id + 1);
        }
        next.sort();
    }

    fn output(&self, _: &mut ()) -> f64 {
        let leader = self.rows.first().map_or(f64::NEG_INFINITY, |row| row.score);
        if self.fresh > 0 {
            leader.max(self.newcomer().score)
        } else {
            leader
        }
    }

    fn key(&self, budget: u32, _: &mut (), key: &mut Vec<u8>) -> bool {
        write_number(key, self.fresh.min(u64::from(budget) + 1));
        for row in &self.rows {
            write_number(key, row.seen.into());
            // A round number has its zero bytes last, so swapping them makes it short.
            write_number(key, (row.figure + 0.0).to_bits().swap_bytes());
        }
        true
    }

    fn tolerance(&self) -> f64 {
        let size = self.metric.top().abs().max(self.metric.gains[0].abs());
        let longest = self.rows.iter().map(|row| row.seen).max().unwrap_or(0);
        1e-15 * size * f64::from(longest + 16)
    }

    fn most_actions(&self) -> u64 {
        let tests = u64::from(self.metric.tests);
        let open: u64 = self
            .rows
            .iter()
            .map(|row| tests - u64::from(row.seen))
            .sum();
        self.fresh.saturating_mul(tests).saturating_add(open)
    }

    fn report(&self, score: f64) -> f64 {
        let metric = &*self.metric;
        let tests = f64::from(metric.tests);
        let gain = match metric.quality {
            Quality::Sum => tests * metric.mean + score,
            Quality::Average => metric.mean + score / tests,
            Quality::Worst => {
                let unit = metric.survival().powf(tests - f64::from(self.unit_seen));
                metric.gains[0] + score * unit
            }
        };
        metric.sign * gain + 0.0
    }

    fn reduce(&mut self, budget: u32) {
        let mut rows = std::mem::take(&mut self.rows);
        if self.metric.quality != Quality::Worst && self.fresh > budget.into() {
            // A spare newcomer could stand in for a solution that is no better than average.
            rows.retain(|row| row.score > 0.0);
        }
        if let Some(&leader) = rows.first() {
            let (mut previous, mut copies) = (None, 0);
            rows.retain(|row| {
                let same = previous.replace((row.seen, row.figure)) == Some((row.seen, row.figure));
                copies = if same { copies + 1 } else { 0 };
                row.id == leader.id || (copies <= budget && !self.hopeless(row, &leader, budget))
            });
            if self.hopeless(&self.newcomer(), &leader, budget) {
                self.fresh = 0;
            }
        }
        self.rows = rows;
    }

    fn closed_form(&self, budget: u32, scratch: &mut ()) -> Option<f64> {
        if self.rows.len() == 1 && self.fresh == 0 {
            // With no rival, evaluations only move the expectation about its mean.
            return Some(self.output(scratch));
        }
        let last = || {
            self.last_step()
                .map_or(self.output(&mut ()), |(_, value)| value)
        };
        (budget == 1).then(last)
    }

    fn last_action(&self) -> Option<(Self::Action, f64)> {
        self.last_step()
    }

    fn ceiling(&self, budget: u32, scratch: &mut ()) -> f64 {
        let metric = &*self.metric;
        if metric.quality == Quality::Worst {
            return f64::INFINITY;
        }
        // No evaluation lifts the best score by more than it lifts the solution evaluated.
        let draws = metric.gains.iter().zip(&metric.probabilities);
        let lift: f64 = draws
            .map(|(gain, p)| p * (gain - metric.mean).max(0.0))
            .sum();
        self.output(scratch) + f64::from(budget) * lift
    }
}
