//! Histories, beliefs and the budgeted planner.
//!
//! Popovici's recursion (2017, section 3.3) and Carroll's eq. 8 (Carroll et al., 2008) are one
//! expectimax: with no budget left, take the best output; otherwise take the best action's
//! expectation over its outcomes. [`plan`] solves it for any [`Belief`]. Four are provided:
//!
//! | Model | Belief | An action |
//! | --- | --- | --- |
//! | [`IndependentMetric`] | [`Standings`] | evaluates a solution on one more test |
//! | [`Classification`] | [`Table`] | evaluates a solution on a chosen test |
//! | Either, with [`Terms`] | [`Priced`] | does the same, and is paid for in money |
//! | [`Posterior`], in a [`Problem`] | private | buys an item's label |
//!
//! ```
//! use labelworth_core::exact::{Classification, History, Options, SolutionId, TestId};
//!
//! // Three inputs, two classes, two labelled tests; one solution has failed the first.
//! let model = Classification::new(3, 2, 2)?;
//! let mut history = History::default();
//! history.add(SolutionId(0), TestId(0), 1.0)?;
//!
//! assert_eq!(model.best_output(&history)?, None); // a solution never evaluated
//! let plan = model.belief(&history)?.plan(2, &Options::default());
//! assert!(plan.exact && (plan.value - 48.0 / 49.0).abs() < 1e-12);
//! # Ok::<(), labelworth_core::exact::Error>(())
//! ```

mod classification;
mod error;
mod history;
mod ids;
mod independent;
mod labelling;
mod planner;
mod posterior;
mod priced;

pub use classification::{Classification, Evaluation, Table};
pub use error::Error;
pub use history::{History, Interaction, Tally};
pub use ids::{SolutionId, TestId};
pub use independent::{IndependentMetric, Quality, Standings};
pub use labelling::{Cost, EndUse, Problem, Sampling};
pub use planner::{Belief, Options, Plan, Progress, Stop, Watch, plan, value_actions};
pub use posterior::{Label, Posterior};
pub use priced::{Candidate, Pair, Priced, Prior, Terms, TestPrices};
