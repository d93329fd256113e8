//! One thread's depth-first expectimax.
//!
//! Every call takes a `floor`, below which the caller does not care about the value. A result
//! above the floor is exact; any other may be a ceiling. An action is abandoned as soon as the
//! values of its outcomes so far, with the ceilings of the rest, cannot pass the floor.

use std::sync::Arc;

use super::belief::{Belief, write_number};
use super::memo::{Estimate, Memo};
use super::stop::Stop;

/// How many states are visited between looks at the clock.
const POLL_EVERY: u32 = 64;

/// A limit was reached, or another thread has finished the work.
#[derive(Debug)]
pub struct Halt;

/// What the threads of one search have in common.
pub struct Shared {
    pub memo: Memo,
    pub stop: Arc<Stop>,
}

impl Shared {
    pub fn new(memory: usize, stop: Arc<Stop>) -> Arc<Self> {
        Arc::new(Self {
            memo: Memo::new(memory),
            stop,
        })
    }
}

/// One outcome of the action under study.
struct Branch<B> {
    belief: B,
    key: Vec<u8>,
    probability: f64,
    estimate: Estimate,
}

pub struct Search<'a, B: Belief> {
    shared: Arc<Shared>,
    prune: bool,
    /// Bit `b` reverses the order of outcomes at budget `b`. Threads that differ in it set off
    /// into different subtrees, and each finds the other's results in the memo.
    reversals: u64,
    proceed: Option<&'a dyn Fn() -> bool>,
    visits: u32,
    pub scratch: B::Scratch,
    probabilities: Vec<f64>,
    spare_actions: Vec<Vec<B::Action>>,
    spare_branches: Vec<Vec<Branch<B>>>,
}

impl<'a, B: Belief> Search<'a, B> {
    pub fn new(
        shared: Arc<Shared>,
        prune: bool,
        reversals: u64,
        proceed: Option<&'a dyn Fn() -> bool>,
    ) -> Self {
        Self {
            scratch: B::scratch(&shared.stop),
            shared,
            prune,
            reversals,
            proceed,
            visits: 0,
            probabilities: Vec::new(),
            spare_actions: Vec::new(),
            spare_branches: Vec::new(),
        }
    }

    /// A pruned search with a memo of its own, which serves another and ends with it.
    pub fn within(stop: &Arc<Stop>) -> Self {
        Self::new(Shared::new(usize::MAX, stop.clone()), true, 0, None)
    }

    /// Counts memory that a caller keeps beside the memo against the same limit.
    pub fn reserve(&self, bytes: usize) -> Result<(), Halt> {
        self.shared.memo.reserve(bytes).then_some(()).ok_or(Halt)
    }

    #[inline]
    pub fn poll(&mut self) -> Result<(), Halt> {
        self.visits = self.visits.wrapping_add(1);
        if self.visits.is_multiple_of(POLL_EVERY)
            && (self.shared.stop.due() || self.proceed.is_some_and(|go_on| !go_on()))
        {
            return Err(Halt);
        }
        Ok(())
    }

    /// The optimal value of a belief, which is reduced in place. `key` receives its key.
    pub fn value(&mut self, belief: &mut B, budget: u32, key: &mut Vec<u8>) -> Result<f64, Halt> {
        let estimate = self.estimate(belief, budget, key);
        if estimate.exact {
            return Ok(estimate.value);
        }
        Ok(self
            .expand(belief, budget, key, estimate.value, f64::NEG_INFINITY)?
            .value)
    }

    /// What is known without a search. Leaves `key` empty for a state that is not memoised.
    #[inline]
    fn estimate(&mut self, belief: &mut B, budget: u32, key: &mut Vec<u8>) -> Estimate {
        key.clear();
        if budget == 0 && !B::COSTLY_OUTPUT {
            return Estimate::exact(belief.output(&mut self.scratch));
        }
        if self.prune {
            belief.reduce(budget);
            if let Some(value) = belief.closed_form(budget, &mut self.scratch) {
                return Estimate::exact(value);
            }
        }
        write_number(key, budget.into());
        if !belief.key(budget, &mut self.scratch, key) {
            key.clear();
        } else if let Some(known) = self.shared.memo.get(key) {
            return known;
        }
        Estimate::ceiling(if self.prune {
            belief.ceiling(budget, &mut self.scratch)
        } else {
            f64::INFINITY
        })
    }

    fn expand(
        &mut self,
        belief: &B,
        budget: u32,
        key: &[u8],
        ceiling: f64,
        floor: f64,
    ) -> Result<Estimate, Halt> {
        // A sibling's subtree or another thread may have met this state since its estimate.
        if let Some(known) = self.shared.memo.get(key)
            && (known.exact || known.value <= floor)
        {
            return Ok(known);
        }
        let direct = self.prune.then(|| belief.solve(budget, &mut self.scratch));
        let estimate = match direct.flatten() {
            Some(value) => Estimate::exact(value),
            None => self.best_action(belief, budget, ceiling, floor)?,
        };
        if !key.is_empty() && !self.shared.memo.put(key, estimate) {
            return Err(Halt);
        }
        Ok(estimate)
    }

    fn best_action(
        &mut self,
        belief: &B,
        budget: u32,
        ceiling: f64,
        floor: f64,
    ) -> Result<Estimate, Halt> {
        let mut actions = self.spare_actions.pop().unwrap_or_default();
        actions.clear();
        if budget > 0 {
            belief.actions(&mut self.scratch, &mut actions);
            if self.prune {
                belief.narrow(budget, &mut self.scratch, &mut actions);
            }
        }
        // The best value found, and the highest ceiling of an action abandoned.
        let (mut best, mut abandoned) = (f64::NEG_INFINITY, f64::NEG_INFINITY);
        if actions.is_empty() || belief.may_stop() {
            best = belief.output(&mut self.scratch);
        }
        for &action in &actions {
            if best >= ceiling {
                break;
            }
            match self.action_estimate(belief, action, budget, floor.max(best))? {
                Estimate { value, exact: true } => best = best.max(value),
                Estimate { value, .. } => abandoned = abandoned.max(value),
            }
        }
        self.spare_actions.push(actions);
        Ok(Estimate {
            value: best.max(abandoned),
            exact: best >= abandoned,
        })
    }

    /// The expected value of taking `action` and then acting optimally with `budget - 1`.
    pub fn action_value(
        &mut self,
        belief: &B,
        action: B::Action,
        budget: u32,
        floor: f64,
    ) -> Result<f64, Halt> {
        Ok(self.action_estimate(belief, action, budget, floor)?.value)
    }

    fn action_estimate(
        &mut self,
        belief: &B,
        action: B::Action,
        budget: u32,
        floor: f64,
    ) -> Result<Estimate, Halt> {
        let mut branches = self.spare_branches.pop().unwrap_or_default();
        self.probabilities.clear();
        belief.outcomes(action, &mut self.probabilities);
        let mut count = 0;
        for outcome in 0..self.probabilities.len() {
            let probability = self.probabilities[outcome];
            if probability <= 0.0 {
                continue;
            }
            self.poll()?;
            if count == branches.len() {
                branches.push(Branch {
                    belief: belief.clone(),
                    key: Vec::new(),
                    probability,
                    estimate: Estimate::ceiling(f64::INFINITY),
                });
            }
            let branch = &mut branches[count];
            belief.observe(action, outcome, &mut branch.belief);
            branch.probability = probability;
            branch.estimate = self.estimate(&mut branch.belief, budget - 1, &mut branch.key);
            count += 1;
        }
        let estimate = self.settle(&mut branches[..count], budget - 1, floor);
        self.spare_branches.push(branches);
        estimate
    }

    /// Replaces ceilings by values until all are exact or the expectation is below the floor.
    fn settle(
        &mut self,
        branches: &mut [Branch<B>],
        budget: u32,
        floor: f64,
    ) -> Result<Estimate, Halt> {
        let expectation = |branches: &[Branch<B>]| -> f64 {
            branches
                .iter()
                .map(|b| b.probability * b.estimate.value)
                .sum()
        };
        let reversed = self.reversals >> (budget % 64) & 1 == 1;
        for step in 0..branches.len() {
            let at = if reversed {
                branches.len() - 1 - step
            } else {
                step
            };
            if branches[at].estimate.exact {
                continue;
            }
            let others = expectation(&branches[..at]) + expectation(&branches[at + 1..]);
            let branch = &mut branches[at];
            let (needed, ceiling) = ((floor - others) / branch.probability, branch.estimate.value);
            if ceiling > needed {
                branch.estimate =
                    self.expand(&branch.belief, budget, &branch.key, ceiling, needed)?;
            }
            if !branch.estimate.exact {
                // Rounding must not lift a mere ceiling above the floor.
                return Ok(Estimate::ceiling(floor.min(expectation(branches))));
            }
        }
        Ok(Estimate::exact(expectation(branches)))
    }
}
