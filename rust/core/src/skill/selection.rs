//! The tests on which a solution is evaluated next.
//!
//! Tests come in a random order, and a test's priority is its information divided by its place in
//! that order. So each test is taken with a probability in proportion to its information, and
//! similar solutions take the same tests. Taking only the most informative ones would leave the
//! model to extrapolate to all the others, with a bias that no number of evaluations removes.

use super::error::Error;
use super::fitted::Fitted;

/// What may be had of the tests that were never used.
#[derive(Debug, Clone, Copy)]
pub struct Fresh {
    /// How many may be brought in.
    pub tests: usize,
    /// The price of an evaluation on one, as a multiple of that on a used test.
    pub price: f64,
}

impl Fitted<'_> {
    /// Up to `count` tests that the solution has not seen, highest priority first. Fresh tests take
    /// the next free numbers.
    pub fn next_tests(
        &self,
        solution: usize,
        count: usize,
        fresh: Fresh,
    ) -> Result<Vec<usize>, Error> {
        let table = self.table;
        let row = table.rows.get(solution);
        let row = row.ok_or(Error::UnknownSolution(solution))?;
        let forecasts = self.model.forecasts(solution);
        let mut offers: Vec<_> = forecasts.iter().map(|f| Some(f.information)).collect();
        let unused = offers.pop().flatten().map(|each| each / fresh.price);
        for &(test, _) in row {
            offers[test] = None;
        }
        let available = count.min(fresh.tests).min(table.tests - table.used);
        offers.resize(table.used + available, unused);

        let priority =
            |(test, offer): (usize, Option<f64>)| Some((offer? / (test + 1) as f64, test));
        let mut ranked: Vec<_> = offers
            .into_iter()
            .enumerate()
            .filter_map(priority)
            .collect();
        let order = |a: &(f64, usize), b: &(f64, usize)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
        if ranked.len() > count {
            ranked.select_nth_unstable_by(count, order);
            ranked.truncate(count);
        }
        ranked.sort_unstable_by(order);
        Ok(ranked.into_iter().map(|(_, test)| test).collect())
    }
}
