//! The planner as a Rust user meets it: with a belief of their own, and with the built-in ones.

use labelworth_core::exact::{
    Belief, Classification, Error, History, IndependentMetric, Options, Quality, SolutionId,
    TestId, plan, value_actions,
};
use proptest::prelude::*;

/// A die that may be thrown again; the last throw counts.
#[derive(Clone)]
struct Die(u8);

impl Belief for Die {
    type Action = ();
    type Scratch = ();

    fn actions(&self, _: &mut (), actions: &mut Vec<()>) {
        actions.push(());
    }

    fn outcomes(&self, _: (), probabilities: &mut Vec<f64>) {
        probabilities.extend([1.0 / 6.0; 6]);
    }

    fn observe(&self, _: (), outcome: usize, next: &mut Self) {
        next.0 = outcome as u8 + 1;
    }

    fn output(&self, _: &mut ()) -> f64 {
        self.0.into()
    }

    fn key(&self, _: u32, _: &mut (), key: &mut Vec<u8>) -> bool {
        key.push(self.0);
        true
    }

    fn tolerance(&self) -> f64 {
        1e-12
    }
}

#[test]
fn a_belief_needs_only_the_required_methods() {
    for (throws, value) in [(1, 3.5), (2, 4.25), (3, 14.0 / 3.0)] {
        let plan = plan(&Die(0), throws, &Options::default());
        assert!(plan.exact && (plan.value - value).abs() < 1e-12);
    }
}

#[test]
fn ids_must_not_skip_a_number() {
    let refused = History::default().add(SolutionId(1), TestId(0), 0.0);
    assert!(matches!(refused, Err(Error::Invalid(_))));
}

fn history_of(draws: &[(u32, u32, bool)]) -> History {
    let mut history = History::default();
    for &(solution, test, error) in draws {
        let solution = SolutionId(solution.min(history.solutions().len() as u32));
        let test = TestId(test.min(history.tests().len() as u32));
        if history.get(solution, test).is_none() {
            history.add(solution, test, f64::from(error)).unwrap();
        }
    }
    history
}

/// The unpruned value of each action.
fn plain_values<B: Belief>(belief: &B, actions: &[B::Action], budget: u64) -> Vec<f64> {
    let options = Options {
        prune: false,
        threads: Some(1),
        ..Options::default()
    };
    value_actions(belief, actions, budget, &options).choice
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        failure_persistence: None,
        rng_seed: proptest::test_runner::RngSeed::Fixed(0),
        ..ProptestConfig::default()
    })]

    #[test]
    fn pruning_keeps_the_best_evaluation(
        draws in prop::collection::vec((0..4_u32, 0..4_u32, any::<bool>()), 0..9),
        inputs in 4..14_u64,
        classes in 2..4_u32,
        budget in 1..5_u64,
    ) {
        let model = Classification::new(inputs, classes, 4).unwrap();
        let table = model.belief(&history_of(&draws)).unwrap();
        let (plan, open) = (table.plan(budget, &Options::default()), table.open_actions());
        let values = plain_values(&table, &open, budget);
        let chosen = open.iter().position(|&action| Some(action) == plan.choice).unwrap();
        prop_assert!((values[chosen] - plan.value).abs() < 1e-12);
        prop_assert!(values.iter().all(|&value| value > plan.value - 1e-12));
    }

    #[test]
    fn pruning_keeps_the_best_solution_to_evaluate(
        draws in prop::collection::vec((0..4_u32, 0..4_u32, any::<bool>()), 0..9),
        quality in prop::sample::select(vec![Quality::Sum, Quality::Worst]),
        solutions in 5..14_u64,
        budget in 1..7_u64,
    ) {
        let model = IndependentMetric::new(solutions, 5, &[0.0, 1.0, 3.5], quality, false).unwrap();
        let standings = model.belief(&history_of(&draws)).unwrap();
        let (plan, open) = (plan(&standings, budget, &Options::default()), standings.open_actions());
        let values = plain_values(&standings, &open, budget);
        let chosen = open.iter().position(|&action| Some(action) == plan.choice).unwrap();
        prop_assert!((values[chosen] - plan.value).abs() < 1e-12);
        prop_assert!(values.iter().all(|&value| value > plan.value - 1e-12));
    }
}
