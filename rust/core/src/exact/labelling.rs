//! What labels are worth: Carroll's eq. 7 and 8, and the best teaching set.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, Axis, concatenate};

use super::error::{Error, require};
use super::planner::{Belief, Options, Plan, plan, value_actions, write_number};
use super::posterior::{Label, Posterior, Projection};

/// One use of the predictions, which makes its own decision.
#[derive(Clone, Debug)]
pub struct EndUse {
    /// How much this use counts.
    pub weight: f64,
    /// The utility of each decision (column) for each true class (row).
    pub gains: Array2<f64>,
}

/// The price of a set of labels, Carroll's C(S).
#[derive(Clone, Copy)]
pub enum Cost<'a> {
    /// The sum of these prices, one for each item of the posterior.
    Each(&'a [f64]),
    /// Any finite function of the items labelled, which it receives in ascending order.
    Set(&'a (dyn Fn(&[usize]) -> f64 + Sync)),
}

/// Which labels can be bought, and on what terms.
#[derive(Clone, Copy)]
pub struct Sampling<'a> {
    /// The items on offer.
    pub pool: &'a [usize],
    /// What they cost.
    pub cost: Cost<'a>,
    /// Whether an item may be labelled more than once.
    pub repeats: bool,
    /// Whether buying may end early. In eq. 8 it may not.
    pub may_stop: bool,
}

/// A posterior together with the decisions that it will be used for.
pub struct Problem {
    posterior: Posterior,
    projection: Projection,
    /// Each end use's weight, and its columns among the decisions.
    end_uses: Vec<(f64, Range<usize>)>,
    targets: Vec<(usize, f64)>,
    /// The expected utility with no more labels.
    present: f64,
    /// The expected utility if each hypothesis were known to hold; empty without hypotheses.
    informed: Array1<f64>,
    /// Differences in one decision's utility that are smaller than this are rounding.
    rounding: f64,
}

impl Problem {
    /// `targets` pairs each item to be decided with how often it will be: Carroll's ν p(x).
    ///
    /// # Errors
    /// If a target does not exist, a number is not finite, a weight is negative, or an end use
    /// lacks a row for each class.
    pub fn new(
        posterior: &Posterior,
        end_uses: &[EndUse],
        targets: &[(usize, f64)],
    ) -> Result<Self, Error> {
        let (items, classes) = posterior.shape();
        let is_weight = |weight: f64| (0.0..1e100).contains(&weight);
        require(
            targets
                .iter()
                .all(|&(item, weight)| item < items && is_weight(weight)),
            "each target must be an item, with a finite weight that is not negative",
        )?;
        let mut columns = Vec::new();
        let mut start = 0;
        for EndUse { weight, gains } in end_uses {
            require(
                is_weight(*weight) && gains.iter().all(|gain| gain.abs() < 1e100),
                "an end use needs finite utilities, and a weight that is not negative",
            )?;
            require(
                gains.nrows() == classes && gains.ncols() > 0,
                "a utility needs a row for each class",
            )?;
            columns.push((*weight, start..start + gains.ncols()));
            start += gains.ncols();
        }
        let views: Vec<_> = end_uses
            .iter()
            .map(|end_use| end_use.gains.view())
            .collect();
        let gains = concatenate(Axis(1), &views)
            .map_err(|_| Error::Invalid("give at least one end use".to_owned()))?;
        let gains = gains.as_standard_layout().into_owned();
        let target_items: Vec<_> = targets.iter().map(|&(item, _)| item).collect();
        let mut problem = Self {
            posterior: posterior.clone(),
            projection: posterior.project(&target_items, &gains),
            end_uses: columns,
            targets: targets.to_vec(),
            present: 0.0,
            informed: Array1::zeros(0),
            rounding: 1e-13 * gains.fold(0.0, |size: f64, gain| size.max(gain.abs())),
        };
        problem.present = problem.utility(&[], None, &mut Array2::default((0, 0)));
        let tables = problem
            .projection
            .tables
            .outer_iter()
            .take(posterior.weights().len());
        problem.informed = tables.map(|table| problem.decide(table, None)).collect();
        Ok(problem)
    }

    /// The value of information (eq. 7) of these labels. It is negative for some answers.
    ///
    /// # Errors
    /// As [`Posterior::observe`].
    pub fn voi(&self, labels: &[Label]) -> Result<f64, Error> {
        self.posterior.observe(labels)?;
        Ok(self.utility(labels, None, &mut Array2::default((0, 0))) - self.present)
    }

    /// EVSI (eq. 8), net of cost, for each item of the pool as the first of `look_ahead` labels.
    ///
    /// # Errors
    /// If the pool or the prices do not fit the posterior.
    pub fn evsi(
        &self,
        sampling: &Sampling,
        look_ahead: u64,
        options: &Options,
    ) -> Result<Plan<Vec<f64>>, Error> {
        let start = Labelling::new(self, sampling, None)?;
        Ok(value_actions(&start, sampling.pool, look_ahead, options))
    }

    /// The at most `size` items whose labels, given by `truth`, most raise the utility that the
    /// learner's decisions really have, net of cost. Of equally good sets, a smallest.
    ///
    /// A learner that is torn between decisions picks one at random.
    ///
    /// # Errors
    /// If the pool, the prices or `truth` do not fit the posterior.
    pub fn teaching_set(
        &self,
        sampling: &Sampling,
        truth: &[usize],
        size: u64,
        options: &Options,
    ) -> Result<Plan<Vec<usize>>, Error> {
        let (items, classes) = self.posterior.shape();
        let sound = truth.len() == items && truth.iter().all(|&class| class < classes);
        require(sound, "the target function needs one class for each item")?;
        let sampling = Sampling {
            may_stop: true,
            ..*sampling
        };
        let mut state = Labelling::new(self, &sampling, Some(truth))?;
        let best = plan(&state, size, options);
        // The remaining searches are no larger than the one that has just finished.
        let unlimited = Options {
            time: None,
            memory: usize::MAX,
            ..*options
        };
        let enough = best.value - state.tolerance();
        let mut needed = 0;
        while needed < best.horizon {
            let smaller = plan(&state, needed, &unlimited);
            if smaller.value >= enough || !smaller.exact {
                break;
            }
            needed += 1;
        }
        let mut exact = best.exact;
        for left in (1..=needed).rev() {
            let step = plan(&state, left, &unlimited);
            exact &= step.exact;
            let Some(item) = step.choice.filter(|_| step.exact) else {
                break;
            };
            state.clone().observe(item, 0, &mut state);
        }
        Ok(Plan {
            value: state.output(&mut Array2::default((0, 0))),
            exact,
            ..best.map(|_| state.items())
        })
    }

    /// The utility of the best decisions after `labels`: as expected, or as it is under `truth`.
    fn utility(
        &self,
        labels: &[Label],
        truth: Option<&[usize]>,
        expected: &mut Array2<f64>,
    ) -> f64 {
        let shape = (self.targets.len(), self.projection.gains.ncols());
        if expected.dim() != shape {
            *expected = Array2::zeros(shape);
        }
        self.posterior.expect(&self.projection, labels, expected);
        self.decide(expected.view(), truth)
    }

    /// Sums, over targets and end uses, the utility of the decision of eq. 5.
    fn decide(&self, expected: ArrayView2<f64>, truth: Option<&[usize]>) -> f64 {
        let mut total = 0.0;
        let expected = expected.as_standard_layout();
        let rows = expected
            .as_slice()
            .unwrap_or_default()
            .chunks(expected.ncols());
        for (row, &(item, frequency)) in rows.zip(&self.targets) {
            for (weight, decisions) in &self.end_uses {
                let options = row[decisions.clone()].iter();
                let mut utility =
                    options.fold(f64::NEG_INFINITY, |a, &b| if b > a { b } else { a });
                if let Some(truth) = truth {
                    let cut = utility - self.rounding;
                    let tied = decisions.clone().filter(|&decision| row[decision] >= cut);
                    let gains = tied
                        .clone()
                        .map(|d| self.projection.gains[[truth[item], d]]);
                    utility = gains.sum::<f64>() / tied.count() as f64;
                }
                total += frequency * weight * utility;
            }
        }
        total
    }
}

/// The labels bought so far. Its output is their VOI less their cost.
#[derive(Clone)]
struct Labelling<'a> {
    problem: &'a Problem,
    sampling: &'a Sampling<'a>,
    /// Each item's class, when a teacher knows them.
    truth: Option<&'a [usize]>,
    /// The utility with no labels bought.
    present: f64,
    /// In ascending order.
    labels: Vec<Label>,
}

impl<'a> Labelling<'a> {
    fn new(
        problem: &'a Problem,
        sampling: &'a Sampling<'a>,
        truth: Option<&'a [usize]>,
    ) -> Result<Self, Error> {
        let items = problem.posterior.shape().0;
        require(
            sampling.pool.iter().all(|&item| item < items),
            "the pool names an unknown item",
        )?;
        if let Cost::Each(prices) = sampling.cost {
            let sound = prices.len() == items && prices.iter().all(|p| (0.0..1e100).contains(p));
            require(sound, "each item needs a finite cost that is not negative")?;
        }
        Ok(Self {
            problem,
            sampling,
            truth,
            present: problem.utility(&[], truth, &mut Array2::default((0, 0))),
            labels: Vec::new(),
        })
    }

    fn items(&self) -> Vec<usize> {
        self.labels.iter().map(|label| label.item).collect()
    }

    fn cost(&self) -> f64 {
        match self.sampling.cost {
            _ if self.labels.is_empty() => 0.0,
            Cost::Each(prices) => self.labels.iter().map(|label| prices[label.item]).sum(),
            Cost::Set(price) => price(&self.items()),
        }
    }

    /// False if the teacher's label for `item` would leave the learner no hypothesis.
    fn teachable(&self, item: usize) -> bool {
        self.truth.is_none_or(|truth| {
            let mut answers = Vec::new();
            self.problem
                .posterior
                .answers(&self.labels, item, &mut answers);
            self.problem.informed.is_empty() || answers[truth[item]] > 0.0
        })
    }
}

impl Belief for Labelling<'_> {
    type Action = usize;
    type Scratch = Array2<f64>;
    const COSTLY_OUTPUT: bool = true;

    fn actions(&self, _: &mut Self::Scratch, actions: &mut Vec<usize>) {
        actions.extend(self.sampling.pool.iter().filter(|&&item| {
            let new = self.labels.iter().all(|label| label.item != item);
            (new || self.sampling.repeats) && self.teachable(item)
        }));
    }

    fn outcomes(&self, item: usize, probabilities: &mut Vec<f64>) {
        match self.truth {
            Some(_) => probabilities.push(1.0),
            None => self
                .problem
                .posterior
                .answers(&self.labels, item, probabilities),
        }
    }

    fn observe(&self, item: usize, outcome: usize, next: &mut Self) {
        let class = self.truth.map_or(outcome, |truth| truth[item]);
        next.labels.clone_from(&self.labels);
        next.labels.push(Label { item, class });
        next.labels.sort_unstable();
    }

    fn output(&self, scratch: &mut Self::Scratch) -> f64 {
        self.problem.utility(&self.labels, self.truth, scratch) - self.present - self.cost()
    }

    fn key(&self, _: u32, _: &mut Self::Scratch, key: &mut Vec<u8>) -> bool {
        for label in &self.labels {
            write_number(key, label.item as u64);
            write_number(key, label.class as u64);
        }
        true
    }

    fn tolerance(&self) -> f64 {
        let problem = self.problem;
        let frequency: f64 = problem.targets.iter().map(|&(_, weight)| weight).sum();
        let weight: f64 = problem.end_uses.iter().map(|(weight, _)| weight).sum();
        problem.rounding * frequency * weight
    }

    /// Callers ask whether labels are worth anything at all, so rounding must not say yes.
    fn report(&self, value: f64) -> f64 {
        if value.abs() <= self.tolerance() {
            0.0
        } else {
            value
        }
    }

    fn may_stop(&self) -> bool {
        self.sampling.may_stop
    }

    fn most_actions(&self) -> u64 {
        if self.sampling.repeats && !self.sampling.pool.is_empty() {
            u64::MAX
        } else {
            (self.sampling.pool.len() - self.labels.len()) as u64
        }
    }

    /// No labels are worth more than knowing which hypothesis holds.
    fn ceiling(&self, budget: u32, _: &mut Self::Scratch) -> f64 {
        let problem = self.problem;
        let priced = matches!(self.sampling.cost, Cost::Each(_));
        if budget == 0 || !priced || self.truth.is_some() || problem.informed.is_empty() {
            return f64::INFINITY;
        }
        let weights = problem.posterior.weights_after(&self.labels);
        weights.dot(&problem.informed) - self.present - self.cost()
    }
}
