//! One solution's prior over values, and the quality that it expects after some results.

use crate::exact::independent::Quality;

/// What is believed about one solution's values before it is evaluated.
#[derive(Clone, Debug, PartialEq)]
pub struct Prior {
    /// A weight above zero for each of the metric's values, in ascending order of value.
    pub weights: Vec<f64>,
    /// If true, the weights are the parameters of a Dirichlet distribution (a Beta for two values),
    /// and each result adds one to its value's. Otherwise they are known probabilities.
    pub learns: bool,
}

/// A prior together with a solution's results. Values are in ascending order of gain.
#[derive(Clone, Copy)]
pub(super) struct Results<'a> {
    pub prior: &'a Prior,
    /// How often the solution has had each value.
    pub counts: &'a [u32],
    /// One value's position, and how many more of it to count.
    pub more: (usize, u32),
}

impl Results<'_> {
    fn count(&self, value: usize) -> u32 {
        self.counts[value] + if value == self.more.0 { self.more.1 } else { 0 }
    }

    fn weight(&self, value: usize) -> f64 {
        self.prior.weights[value] + f64::from(u32::from(self.prior.learns) * self.count(value))
    }

    /// The weight of this value and of all better ones.
    fn tail(&self, value: usize) -> f64 {
        (value..self.counts.len()).map(|at| self.weight(at)).sum()
    }

    /// The probability that the next result has this value.
    pub fn probability(&self, value: usize) -> f64 {
        self.weight(value) / self.tail(0)
    }

    /// The expected sum of the gains on all tests, or the expected worst of them.
    pub fn expected(&self, gains: &[f64], tests: u32, quality: Quality) -> f64 {
        let unmet = tests - self.more.1 - self.counts.iter().sum::<u32>();
        let total = self.tail(0);
        if quality != Quality::Worst {
            let share = f64::from(unmet) / total;
            let times = |value| f64::from(self.count(value)) + share * self.weight(value);
            return (0..gains.len()).map(|at| times(at) * gains[at]).sum();
        }
        // Each step up the gains counts if no result falls below it.
        let steps = (1..gains.len()).take_while(|&value| self.count(value - 1) == 0);
        let step = |value: usize| {
            let tail = self.tail(value);
            let none_below = if self.prior.learns {
                let drawn = (0..unmet).map(f64::from);
                drawn.map(|more| (tail + more) / (total + more)).product()
            } else {
                (tail / total).powf(unmet.into())
            };
            (gains[value] - gains[value - 1]) * none_below
        };
        gains[0] + steps.map(step).sum::<f64>()
    }
}
