//! The priors and prices, with equal solutions and equal tests grouped.

use super::prior::Prior;
use crate::exact::classification::Classification;
use crate::exact::error::{Error, require};
use crate::exact::history::History;
use crate::exact::independent::IndependentMetric;

/// What sets one solution apart.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Candidate {
    /// Its own prior, in place of the independent metric's.
    pub prior: Option<Prior>,
    /// What each evaluation of it costs.
    pub price: u128,
}

/// What using one test costs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TestPrices {
    /// Added to the price of each evaluation on it.
    pub evaluation: u128,
    /// Paid once, by the first evaluation on it.
    pub label: u128,
}

/// Priors, prices and what is left to spend. Money is in any unit that makes the amounts whole.
#[derive(Clone, Debug)]
pub struct Terms {
    /// The history's solutions by id, then the others. The last stands for all that are left.
    pub solutions: Vec<Candidate>,
    /// The history's tests by id, which have their labels, then all the others.
    pub tests: Vec<TestPrices>,
    /// The money left.
    pub money: u128,
    /// How many more tests may come into use, if that is limited.
    pub labels: Option<u32>,
}

/// Solutions that differ only in their results.
#[derive(Debug, PartialEq)]
pub(super) struct Kind {
    /// In ascending order of gain.
    pub prior: Prior,
    pub price: u128,
}

/// Tests that differ only in who has met them. In classification each test is a group.
#[derive(Debug)]
pub(super) struct Group {
    pub prices: TestPrices,
    pub size: u32,
    /// The previous group with the same prices.
    pub twin: Option<usize>,
}

/// What stays the same throughout a search.
#[derive(Debug)]
pub(super) struct Problem {
    pub metric: IndependentMetric,
    /// If given, its urns decide the probabilities, and `metric` only names the values.
    pub urns: Option<Classification>,
    pub history: History,
    pub kinds: Vec<Kind>,
    pub kind_of: Vec<usize>,
    pub groups: Vec<Group>,
    pub group_of: Vec<usize>,
    pub limits_labels: bool,
    /// No evaluation costs less than the first, or more than the second.
    pub price_range: (u128, u128),
}

/// Leaves room to add three prices and multiply them by a budget.
const MOST_MONEY: u128 = 1 << 112;

impl Problem {
    pub fn new(
        metric: IndependentMetric,
        urns: Option<Classification>,
        history: &History,
        terms: &Terms,
    ) -> Result<Self, Error> {
        let (listed, tried) = (terms.solutions.len(), history.solutions().len());
        require(
            listed as u64 <= metric.solutions
                && (listed > tried || metric.solutions == listed as u64),
            "list the history's solutions, then at least one more if the model has any",
        )?;
        require(
            terms.tests.len() == metric.tests as usize,
            "give prices for each of the model's tests",
        )?;
        let (mut kinds, mut kind_of) = (Vec::new(), Vec::new());
        for candidate in &terms.solutions {
            require(
                urns.is_none() || candidate.prior.is_none(),
                "in classification a solution has no prior of its own",
            )?;
            let prior = match &candidate.prior {
                Some(prior) => Prior {
                    weights: metric.by_gain(&prior.weights)?,
                    learns: prior.learns,
                },
                None => Prior {
                    weights: metric.probabilities.clone(),
                    learns: false,
                },
            };
            let price = candidate.price;
            let kind = Kind { prior, price };
            let known = kinds.iter().position(|other| *other == kind);
            kind_of.push(known.unwrap_or(kinds.len()));
            if known.is_none() {
                kinds.push(kind);
            }
        }
        let (mut groups, mut group_of) = (Vec::<Group>::new(), Vec::new());
        for &prices in &terms.tests {
            let twin = groups.iter().rposition(|group| group.prices == prices);
            let group = twin.filter(|_| urns.is_none()).unwrap_or(groups.len());
            if group == groups.len() {
                let size = 0;
                groups.push(Group { prices, size, twin });
            }
            groups[group].size += 1;
            group_of.push(group);
        }

        let solutions = || kinds.iter().map(|kind| kind.price);
        let tests = || groups.iter().map(|group| group.prices);
        require(
            (solutions().chain(tests().flat_map(|test| [test.evaluation, test.label])))
                .all(|price| price < MOST_MONEY),
            "the prices have too many digits; round them",
        )?;
        let least = solutions().min().zip(tests().map(|t| t.evaluation).min());
        let most = solutions()
            .max()
            .zip(tests().map(|t| t.evaluation + t.label).max());
        let sum = |prices: Option<(u128, u128)>| prices.map_or(0, |(one, other)| one + other);
        Ok(Self {
            metric,
            urns,
            history: history.clone(),
            kinds,
            kind_of,
            groups,
            group_of,
            limits_labels: terms.labels.is_some(),
            price_range: (sum(least), sum(most)),
        })
    }

    /// Whether a test can be used at the start without buying a label that counts.
    pub fn has_label(&self, test: usize) -> bool {
        let price = self.groups[self.group_of[test]].prices.label;
        test < self.history.tests().len() || (price == 0 && !self.limits_labels)
    }

    /// The position of a metric value among the gains.
    pub fn outcome(&self, value: f64) -> usize {
        let gain = self.metric.sign * value;
        self.metric.gains.partition_point(|&other| other < gain)
    }
}
