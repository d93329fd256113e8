//! The parts of labelworth that must be fast or exact. Nothing here depends on Python.
//!
//! | Module | What it does |
//! | --- | --- |
//! | [`dawid_skene`] | The likelihood of noisy answers, by which workers and machines are weighed |
//! | [`exact`] | Histories of interactions, and a planner that spends a budget of evaluations or labels optimally |
//! | [`evsi`] | One-step expected value of sample information, for many candidates and targets at once |
//! | [`gaussian`] | Covariances and expectation updates of the model for texts and tables |
//! | [`skill`] | A belief that learns how good solutions and how hard tests tend to be |
//! | [`tagger`] | The sequence model behind tagging and spans |
//!
//! What a second label is worth, when one alone cannot change the decision:
//!
//! ```
//! use labelworth_core::exact::{Cost, EndUse, Options, Posterior, Problem, Sampling};
//! use ndarray::{Array2, array};
//!
//! // One item with Dirichlet counts (2, 1), decided once, with a gain of one for being right.
//! let posterior = Posterior::dirichlet(array![[2.0, 1.0]], None)?;
//! let accuracy = EndUse { weight: 1.0, gains: Array2::eye(2) };
//! let problem = Problem::new(&posterior, &[accuracy], &[(0, 1.0)])?;
//! let free = Sampling { pool: &[0], cost: Cost::Each(&[0.0]), repeats: true, may_stop: false };
//!
//! assert_eq!(problem.evsi(&free, 1, &Options::default())?.value, 0.0);
//! assert!((problem.evsi(&free, 2, &Options::default())?.value - 1.0 / 30.0).abs() < 1e-12);
//! # Ok::<(), labelworth_core::exact::Error>(())
//! ```

pub mod dawid_skene;
pub mod evsi;
pub mod exact;
pub mod gaussian;
mod random;
pub mod skill;
pub mod tagger;
