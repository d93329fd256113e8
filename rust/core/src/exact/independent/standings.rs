//! Each solution's tally, and the expectation that follows from it.

use std::cmp::Ordering;
use std::sync::Arc;

use super::metric::{IndependentMetric, Quality};
use crate::exact::error::Error;
use crate::exact::history::History;
use crate::exact::ids::SolutionId;
use crate::exact::planner::Belief;

/// One solution. Which tests it met does not matter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Row {
    pub id: Option<SolutionId>,
    pub seen: u32,
    /// The sum of its gains, or the worst of them.
    pub figure: f64,
    pub score: f64,
}

impl Row {
    /// Best first, with identical rows side by side.
    fn order(&self, other: &Self) -> Ordering {
        let by_score = other.score.total_cmp(&self.score);
        by_score
            .then(other.figure.total_cmp(&self.figure))
            .then(other.seen.cmp(&self.seen))
    }
}

/// The belief of an [`IndependentMetric`]: a tally for each solution.
///
/// An action names the solution to evaluate (`None` for a new one) on any test it has not met.
#[derive(Clone, Debug)]
pub struct Standings {
    pub(super) metric: Arc<IndependentMetric>,
    /// Best first.
    pub(super) rows: Vec<Row>,
    /// How many solutions were never evaluated.
    pub(super) fresh: u64,
    pub(super) next_id: u32,
    /// Worst-case scores are in units of the probability that a solution which has met this many
    /// tests escapes the worst value on the rest. That probability itself soon underflows.
    pub(super) unit_seen: u32,
}

impl Standings {
    pub(crate) fn empty(metric: IndependentMetric) -> Self {
        Self {
            fresh: metric.solutions,
            metric: Arc::new(metric),
            rows: Vec::new(),
            next_id: 0,
            unit_seen: 0,
        }
    }

    pub(super) fn unsorted(metric: &IndependentMetric, history: &History) -> Result<Self, Error> {
        history.check(metric.solutions, metric.tests, &metric.values)?;
        let mut standings = Self::empty(metric.clone());
        standings.fresh -= history.solutions().len() as u64;
        let figures = history.solutions().iter().map(|tally| {
            let figure = match metric.quality {
                Quality::Worst => (metric.sign * tally.lowest).min(metric.sign * tally.highest),
                _ => metric.sign * tally.total,
            };
            (tally.seen(), figure)
        });
        let hopeful = figures
            .clone()
            .filter(|&(_, figure)| figure > metric.gains[0]);
        standings.unit_seen = hopeful.map(|(seen, _)| seen).max().unwrap_or(0);
        standings.fill(figures);
        Ok(standings)
    }

    pub(super) fn sort(&mut self) {
        self.rows.sort_by(Row::order);
    }

    pub(super) fn best_output(&self) -> Option<SolutionId> {
        let leader = self.rows.iter().copied().min_by(Row::order)?;
        let beaten = self.fresh > 0 && self.newcomer().score > leader.score + self.tolerance();
        if beaten { None } else { leader.id }
    }

    /// Replaces the solutions by these, given as (tests met, figure).
    pub(crate) fn set_rows(&mut self, figures: impl Iterator<Item = (u32, f64)>, fresh: u64) {
        self.fresh = fresh;
        self.fill(figures);
        self.sort();
    }

    fn fill(&mut self, figures: impl Iterator<Item = (u32, f64)>) {
        self.rows.clear();
        for (id, (seen, figure)) in (0..).zip(figures) {
            self.rows.push(self.row(Some(SolutionId(id)), seen, figure));
        }
        self.next_id = self.rows.len() as u32;
    }

    /// E(g(s)), with `None` for a solution never evaluated. Nothing if there is no such solution.
    pub fn expected_quality(&self, solution: Option<SolutionId>) -> Option<f64> {
        self.find(solution).map(|row| self.report(row.score))
    }

    /// Every open action.
    pub fn open_actions(&self) -> Vec<Option<SolutionId>> {
        let open = self.everyone().filter(|row| row.seen < self.metric.tests);
        open.map(|row| row.id).collect()
    }

    fn row(&self, id: Option<SolutionId>, seen: u32, figure: f64) -> Row {
        let metric = &*self.metric;
        let mut score = 0.0;
        if metric.quality == Quality::Worst {
            // E(worst) - lowest gain = sum over steps of step * P(no draw falls below it).
            let unseen = f64::from(metric.tests - seen);
            let mut tail = metric.survival();
            for (step, probability) in metric.gains.windows(2).zip(&metric.probabilities[1..]) {
                if step[1] <= figure {
                    score += (step[1] - step[0]) * (tail / metric.survival()).powf(unseen);
                }
                tail -= probability;
            }
            if score > 0.0 {
                score *= metric
                    .survival()
                    .powf(f64::from(self.unit_seen) - f64::from(seen));
            }
        } else {
            score = figure - f64::from(seen) * metric.mean;
        }
        Row {
            id,
            seen,
            figure,
            score,
        }
    }

    pub(super) fn newcomer(&self) -> Row {
        let worst = self.metric.quality == Quality::Worst;
        self.row(None, 0, if worst { self.metric.top() } else { 0.0 })
    }

    /// The evaluated solutions, and one newcomer if any is left.
    pub(super) fn everyone(&self) -> impl Iterator<Item = Row> {
        let newcomer = (self.fresh > 0).then(|| self.newcomer());
        self.rows.iter().copied().chain(newcomer)
    }

    fn find(&self, id: Option<SolutionId>) -> Option<Row> {
        self.everyone().find(|row| row.id == id)
    }

    pub(super) fn after(&self, row: Row, gain: f64) -> Row {
        let figure = match self.metric.quality {
            Quality::Worst => row.figure.min(gain),
            _ => row.figure + gain,
        };
        self.row(row.id, row.seen + 1, figure)
    }
}
