//! What the planner needs to know about a problem.

use std::sync::Arc;

use super::stop::Stop;

/// A state of knowledge that actions refine. The planner maximises [`Belief::output`].
///
/// The required methods define the problem. The others only save time, and a search with
/// [`Options::prune`](super::Options::prune) off ignores them, which is how they are tested.
pub trait Belief: Clone + Sync {
    /// Something that one unit of budget buys.
    type Action: Copy + Send + Sync;
    /// Buffers that one thread reuses from state to state.
    type Scratch: Default;
    /// Whether [`Belief::output`] costs more than looking it up.
    const COSTLY_OUTPUT: bool = false;

    /// Appends the open actions, most promising first. One of each symmetric set is enough.
    fn actions(&self, scratch: &mut Self::Scratch, actions: &mut Vec<Self::Action>);

    /// Appends the probability of each outcome of `action`.
    fn outcomes(&self, action: Self::Action, probabilities: &mut Vec<f64>);

    /// Overwrites `next`, a spare belief of the same problem, with this one after an outcome.
    fn observe(&self, action: Self::Action, outcome: usize, next: &mut Self);

    /// The value of the best output now, less whatever the actions so far have cost.
    fn output(&self, scratch: &mut Self::Scratch) -> f64;

    /// Appends bytes that only equivalent states share, or returns false to go unmemoised.
    fn key(&self, budget: u32, scratch: &mut Self::Scratch, key: &mut Vec<u8>) -> bool;

    /// Values closer than this may differ by rounding alone.
    fn tolerance(&self) -> f64;

    /// One thread's buffers. Searches that are kept in them must end when `stop` is due.
    fn scratch(_stop: &Arc<Stop>) -> Self::Scratch {
        Self::Scratch::default()
    }

    /// Whether budget may be left unspent while actions remain.
    fn may_stop(&self) -> bool {
        true
    }

    /// No more actions than this can be taken.
    fn most_actions(&self) -> u64 {
        u64::MAX
    }

    /// Converts a value to the units in which results are reported.
    fn report(&self, value: f64) -> f64 {
        value
    }

    /// Forgets whatever cannot matter within `budget`, so that more states share a key.
    fn reduce(&mut self, _budget: u32) {}

    /// The optimal value, where it is known without a search.
    fn closed_form(&self, _budget: u32, _scratch: &mut Self::Scratch) -> Option<f64> {
        None
    }

    /// Like [`Belief::closed_form`], but slow enough for its result to be memoised.
    fn solve(&self, _budget: u32, _scratch: &mut Self::Scratch) -> Option<f64> {
        None
    }

    /// Removes actions that are certainly worse than another with this budget.
    fn narrow(&self, _budget: u32, _scratch: &mut Self::Scratch, _actions: &mut Vec<Self::Action>) {
    }

    /// The best action for a budget of one and its value, where they are known without a search.
    fn last_action(&self) -> Option<(Self::Action, f64)> {
        None
    }

    /// A value that no policy exceeds within `budget`.
    fn ceiling(&self, _budget: u32, _scratch: &mut Self::Scratch) -> f64 {
        f64::INFINITY
    }
}

/// Appends a number in as few bytes as it needs, such that no sequence is ambiguous.
#[inline]
pub fn write_number(key: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        key.push(number as u8 | 0x80);
        number >>= 7;
    }
    key.push(number as u8);
}
