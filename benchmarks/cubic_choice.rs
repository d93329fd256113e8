//! Popovici's direct choice for a budget of one (section 3.2.2), as a baseline: every expectation
//! is worked out afresh for each interaction and outcome.
//!
//! Arguments: m, and how many of the open interactions to assess. Standard input holds the history
//! as `solution test value` lines, numbered from zero; one unused test is taken to remain.
//! Prints how many interactions are open, and the best value among those assessed.

use std::collections::HashSet;

type Interaction = (usize, usize, f64);

struct Urns {
    inputs: f64,
    counts: Vec<(f64, f64)>,
    errors: Vec<f64>,
    offsets: Vec<f64>,
}

impl Urns {
    fn best_output(&mut self, history: &[Interaction]) -> f64 {
        let all = self.inputs.exp2();
        self.counts.fill((0.0, 0.0));
        for &(_, test, value) in history {
            self.counts[test].0 += 1.0;
            self.counts[test].1 += value;
        }
        let mut newcomer = self.inputs / 2.0;
        for (error, (seen, ones)) in self.errors.iter_mut().zip(&self.counts) {
            *error = (all / 2.0 - ones) / (all - seen);
            newcomer += *error - 0.5;
        }
        self.offsets.fill(0.0);
        for &(solution, test, value) in history {
            self.offsets[solution] += value - self.errors[test];
        }
        newcomer
            + self
                .offsets
                .iter()
                .fold(0.0, |best: f64, &offset| best.min(offset))
    }
}

fn main() {
    let arguments: Vec<usize> = std::env::args()
        .skip(1)
        .map(|a| a.parse().unwrap())
        .collect();
    let mut history = Vec::new();
    for line in std::io::stdin().lines() {
        let fields: Vec<usize> = line
            .unwrap()
            .split(' ')
            .map(|f| f.parse().unwrap())
            .collect();
        history.push((fields[0], fields[1], fields[2] as f64));
    }
    let solutions = history.iter().map(|met| met.0).max().unwrap() + 2;
    let tests = history.iter().map(|met| met.1).max().unwrap() + 2;
    let mut urns = Urns {
        inputs: arguments[0] as f64,
        counts: vec![(0.0, 0.0); tests],
        errors: vec![0.0; tests],
        offsets: vec![0.0; solutions],
    };
    urns.best_output(&history);
    let errors = urns.errors.clone();
    let met: HashSet<_> = history.iter().map(|met| (met.0, met.1)).collect();
    let pairs = (0..solutions).flat_map(|solution| (0..tests).map(move |test| (solution, test)));
    let mut best = f64::INFINITY;
    for (solution, test) in pairs.filter(|pair| !met.contains(pair)).take(arguments[1]) {
        let mut expected = 0.0;
        for (value, probability) in [(0.0, 1.0 - errors[test]), (1.0, errors[test])] {
            history.push((solution, test, value));
            expected += probability * urns.best_output(&history);
            history.pop();
        }
        best = best.min(expected);
    }
    println!("{} {best}", solutions * tests - history.len());
}
