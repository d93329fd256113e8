//! The results so far and what is left to spend, as the planner sees them.

use std::sync::Arc;

use super::prior::Results;
use super::problem::{Problem, Terms};
use crate::exact::classification::Classification;
use crate::exact::independent::Quality;
use crate::exact::planner::{Belief, write_number};

/// One or more solutions of one kind with the same results.
#[derive(Clone, Copy, Debug)]
pub(super) struct Row {
    pub id: u32,
    kind: usize,
    copies: u32,
    /// Where its counts start: one for each value, then the tests that it has met in each group.
    start: usize,
    pub score: f64,
}

/// How a group of tests has been used.
#[derive(Clone, Copy, Debug, Default)]
struct Usage {
    labelled: u32,
    /// Its evaluations and how many were errors. Only classification counts them.
    seen: u32,
    errors: u32,
}

/// An evaluation of a solution on any test of a group that has a label, or on any that has none.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub(super) solution: u32,
    pub(super) group: usize,
    pub(super) buys_label: bool,
}

/// A belief with a prior for each solution, prices, and the money that is left.
#[derive(Clone, Debug)]
pub struct Priced {
    pub(super) problem: Arc<Problem>,
    /// Best first, with equal rows side by side.
    pub(super) rows: Vec<Row>,
    counts: Vec<u32>,
    usage: Vec<Usage>,
    money: u128,
    labels: u32,
    next_id: u32,
}

impl Priced {
    pub(super) fn new(problem: Arc<Problem>, terms: &Terms) -> Self {
        let listed = problem.kind_of.len();
        let width = problem.metric.gains.len() + problem.groups.len();
        let left = problem.metric.solutions - (listed as u64 - 1);
        let row = |(id, &kind): (usize, &usize)| Row {
            id: id as u32,
            kind,
            copies: if id + 1 == listed {
                left.min(u32::MAX.into()) as u32
            } else {
                1
            },
            start: id * width,
            score: 0.0,
        };
        let mut belief = Self {
            rows: problem.kind_of.iter().enumerate().map(row).collect(),
            counts: vec![0; listed * width],
            usage: vec![Usage::default(); problem.groups.len()],
            money: terms.money,
            labels: terms.labels.unwrap_or(u32::MAX),
            next_id: listed as u32,
            problem: problem.clone(),
        };
        for (test, &group) in problem.group_of.iter().enumerate() {
            belief.usage[group].labelled += u32::from(problem.has_label(test));
        }
        for met in problem.history.interactions() {
            let (start, group) = (met.solution.0 as usize * width, met.test.0 as usize);
            belief.count(start, problem.group_of[group], problem.outcome(met.value));
        }
        belief.rank(0);
        belief
    }

    pub(super) fn find(&self, id: u32) -> Option<&Row> {
        self.rows.iter().find(|row| row.id == id)
    }

    fn row(&self, id: u32) -> &Row {
        self.find(id).expect("a step names one of the rows")
    }

    fn counts(&self, row: &Row) -> &[u32] {
        &self.counts[row.start..][..self.problem.metric.gains.len() + self.usage.len()]
    }

    fn met(&self, row: &Row) -> &[u32] {
        &self.counts(row)[self.problem.metric.gains.len()..]
    }

    fn unmet(&self, row: &Row) -> u32 {
        self.problem.metric.tests - self.met(row).iter().sum::<u32>()
    }

    fn same(&self, row: &Row, other: &Row) -> bool {
        row.kind == other.kind && self.counts(row) == self.counts(other)
    }

    fn count(&mut self, start: usize, group: usize, outcome: usize) {
        self.counts[start + outcome] += 1;
        self.counts[start + self.problem.metric.gains.len() + group] += 1;
        if self.problem.urns.is_some() {
            self.usage[group].seen += 1;
            self.usage[group].errors += u32::from(outcome == 0);
        }
    }

    fn results(&self, row: &Row, more: (usize, u32)) -> Results<'_> {
        Results {
            prior: &self.problem.kinds[row.kind].prior,
            counts: &self.counts[row.start..][..self.problem.metric.gains.len()],
            more,
        }
    }

    /// An independent solution's score after that many more results of one value.
    fn score_after(&self, row: &Row, more: (usize, u32)) -> f64 {
        let metric = &self.problem.metric;
        (self.results(row, more)).expected(&metric.gains, metric.tests, metric.quality)
    }

    /// E(t), in classification.
    fn expected_error(&self, group: usize) -> Option<f64> {
        let (urns, usage) = (self.problem.urns?, self.usage[group]);
        let wrong = urns.wrong() - f64::from(usage.errors);
        Some(wrong / (urns.right + urns.wrong() - f64::from(usage.seen)))
    }

    fn score(&self, row: &Row) -> f64 {
        if self.problem.urns.is_none() {
            return self.score_after(row, (0, 0));
        }
        let unmet = (0..self.usage.len()).filter(|&group| self.met(row)[group] == 0);
        let expected: f64 = unmet.filter_map(|group| self.expected_error(group)).sum();
        -f64::from(self.counts(row)[0]) - expected
    }

    /// Scores the rows from `first` on, and sorts them all.
    fn rank(&mut self, first: usize) {
        let mut rows = std::mem::take(&mut self.rows);
        for row in &mut rows[first..] {
            row.score = self.score(row);
        }
        rows.sort_by(|a, b| {
            let rest = || (a.kind, self.counts(a)).cmp(&(b.kind, self.counts(b)));
            b.score.total_cmp(&a.score).then_with(rest)
        });
        self.rows = rows;
    }

    fn price(&self, row: &Row, step: Step) -> u128 {
        let test = self.problem.groups[step.group].prices;
        self.problem.kinds[row.kind].price
            + test.evaluation
            + u128::from(step.buys_label) * test.label
    }

    /// The steps of one solution that are open and can be paid for.
    pub(super) fn steps(&self, row: &Row) -> impl Iterator<Item = Step> {
        let of_group = move |group| {
            [false, true].map(|buys_label| Step {
                solution: row.id,
                group,
                buys_label,
            })
        };
        let open = move |step: &Step| {
            let labelled = self.usage[step.group].labelled;
            let exists = if step.buys_label {
                self.labels > 0 && labelled < self.problem.groups[step.group].size
            } else {
                self.met(row)[step.group] < labelled
            };
            exists && self.price(row, *step) <= self.money
        };
        (0..self.usage.len()).flat_map(of_group).filter(open)
    }

    /// How many of `budget` evaluations the money could pay for at best.
    fn affordable(&self, budget: u64) -> u64 {
        let most = self.money.checked_div(self.problem.price_range.0);
        most.map_or(budget, |most| most.min(budget.into()) as u64)
    }

    /// Whether `row` stays behind `leader` however `budget` evaluations are shared between them.
    fn hopeless(&self, row: &Row, leader: &Row, budget: u32) -> bool {
        let (top, falls) = (self.problem.metric.gains.len() - 1, self.unmet(leader));
        (0..=budget.min(self.unmet(row))).rev().all(|rises| {
            let lowest = self.score_after(leader, (0, falls.min(budget - rises)));
            self.score_after(row, (top, rises)) <= lowest
        })
    }

    /// The value of one more evaluation of an independent solution, against the best of the others.
    fn last_step(&self) -> f64 {
        let value = |(place, row): (usize, &Row)| {
            let rival = self.rows[usize::from(place == 0 && row.copies == 1)].score;
            let results = self.results(row, (0, 0));
            let best = |value| self.score_after(row, (value, 1)).max(rival);
            let values = 0..results.counts.len();
            values.map(|at| results.probability(at) * best(at)).sum()
        };
        let rows = self.rows.iter().enumerate();
        let open = rows.filter(|(_, row)| self.steps(row).next().is_some());
        open.map(value).fold(self.rows[0].score, f64::max)
    }
}

impl Belief for Priced {
    type Action = Step;
    type Scratch = ();

    fn actions(&self, _: &mut (), actions: &mut Vec<Step>) {
        let groups = &self.problem.groups;
        let unused = |group: usize| self.usage[group].seen == 0;
        let repeats =
            |step: &Step| unused(step.group) && groups[step.group].twin.is_some_and(unused);
        for equal in self.rows.chunk_by(|row, next| self.same(row, next)) {
            let first = actions.len();
            actions.extend(self.steps(&equal[0]).filter(|step| !repeats(step)));
            actions[first..].sort_by_key(|step| {
                let prices = groups[step.group].prices;
                (prices.evaluation, step.buys_label, prices.label)
            });
        }
    }

    fn outcomes(&self, step: Step, probabilities: &mut Vec<f64>) {
        if let Some(error) = self.expected_error(step.group) {
            return probabilities.extend([error, 1.0 - error]);
        }
        let results = self.results(self.row(step.solution), (0, 0));
        probabilities.extend((0..results.counts.len()).map(|value| results.probability(value)));
    }

    fn observe(&self, step: Step, outcome: usize, next: &mut Self) {
        let evaluated = self.row(step.solution);
        next.rows.clear();
        next.counts.clear();
        let others = self.rows.iter().map(|row| Row {
            copies: row.copies - u32::from(row.id == step.solution),
            ..*row
        });
        let one = Row {
            id: self.next_id,
            copies: 1,
            ..*evaluated
        };
        for row in others.filter(|row| row.copies > 0).chain([one]) {
            let start = next.counts.len();
            next.rows.push(Row { start, ..row });
            next.counts.extend_from_slice(self.counts(&row));
        }
        next.usage.clone_from(&self.usage);
        next.usage[step.group].labelled += u32::from(step.buys_label);
        next.labels = self.labels - u32::from(step.buys_label);
        next.money = self.money - self.price(evaluated, step);
        next.next_id = self.next_id + 1;
        let last = next.rows.len() - 1;
        next.count(next.rows[last].start, step.group, outcome);
        // A draw from an urn moves every solution's score.
        next.rank(if self.problem.urns.is_some() { 0 } else { last });
    }

    fn output(&self, _: &mut ()) -> f64 {
        self.rows[0].score
    }

    fn key(&self, budget: u32, _: &mut (), key: &mut Vec<u8>) -> bool {
        let money = (self.money).min(self.problem.price_range.1 * u128::from(budget));
        write_number(key, (money >> 64) as u64);
        write_number(key, money as u64);
        let mut write = |number: u32| write_number(key, number.into());
        write(self.labels.min(budget));
        for usage in &self.usage {
            write(usage.labelled);
            if self.problem.urns.is_some() {
                write(usage.seen);
                write(usage.errors);
            }
        }
        for row in &self.rows {
            write(row.kind as u32);
            write(row.copies.min(budget + 1));
            // The first count follows from the others.
            self.counts(row)[1..].iter().for_each(|&count| write(count));
        }
        true
    }

    fn tolerance(&self) -> f64 {
        let metric = &self.problem.metric;
        let size = metric
            .gains
            .iter()
            .fold(0.0, |most, gain| gain.abs().max(most));
        let summed = if metric.quality == Quality::Worst {
            1
        } else {
            metric.tests
        };
        1e-14 * size * f64::from(summed)
    }

    fn most_actions(&self) -> u64 {
        let (mut labelled, mut unlabelled, mut cheapest) = (0, 0, u128::MAX);
        for (group, usage) in self.problem.groups.iter().zip(&self.usage) {
            labelled += usage.labelled;
            if usage.labelled < group.size {
                unlabelled += group.size - usage.labelled;
                cheapest = cheapest.min(group.prices.label);
            }
        }
        let bought = self.money.checked_div(cheapest).unwrap_or(u128::MAX);
        let usable = labelled + bought.min(unlabelled.min(self.labels).into()) as u32;
        let open = |row: &Row| {
            u64::from(row.copies) * u64::from(usable - self.met(row).iter().sum::<u32>())
        };
        self.affordable(self.rows.iter().map(open).fold(0, u64::saturating_add))
    }

    fn report(&self, score: f64) -> f64 {
        let metric = &self.problem.metric;
        let unlabelled = |urns: Classification| {
            (urns.inputs - u64::from(urns.tests)) as f64 * urns.prior_error()
        };
        let tests = if metric.quality == Quality::Average {
            metric.tests
        } else {
            1
        };
        metric.sign * score / f64::from(tests) + self.problem.urns.map_or(0.0, unlabelled)
    }

    fn reduce(&mut self, budget: u32) {
        if self.problem.urns.is_some() {
            return;
        }
        let budget = self.affordable(budget.into()) as u32;
        let mut rows = std::mem::take(&mut self.rows);
        rows.dedup_by(|row, kept| {
            let same = self.same(row, kept);
            kept.copies = kept
                .copies
                .saturating_add(if same { row.copies } else { 0 });
            same
        });
        let leader = rows[0];
        rows.retain(|row| row.id == leader.id || !self.hopeless(row, &leader, budget));
        self.rows = rows;
    }

    fn closed_form(&self, budget: u32, _: &mut ()) -> Option<f64> {
        let budget = self.affordable(budget.into());
        // With no rival, evaluations only move the expectation about its mean.
        let alone = matches!(self.rows[..], [Row { copies: 1, .. }]);
        match (budget, self.problem.urns) {
            (0, _) => Some(self.rows[0].score),
            (_, None) if alone => Some(self.rows[0].score),
            (1, None) => Some(self.last_step()),
            _ => None,
        }
    }

    /// An independent solution learns the same from any test, so only prices tell them apart. A
    /// label can always be bought later, so one is bought now only for a lower price of evaluation.
    fn narrow(&self, _: u32, _: &mut (), actions: &mut Vec<Step>) {
        if self.problem.urns.is_none() {
            let price = |step: &Step| self.problem.groups[step.group].prices.evaluation;
            actions.dedup_by(|step, kept| {
                step.solution == kept.solution && (!kept.buys_label || price(step) == price(kept))
            });
        }
    }
}
