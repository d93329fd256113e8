//! What each model of skill is given, and what it answers.

/// One solution's sum over all tests, in a model's own units.
#[derive(Debug, Clone, Copy)]
pub(super) struct Total {
    pub(super) mean: f64,
    /// The variance that would remain if skill and slope were known.
    pub(super) noise: f64,
    /// The variance that comes from not knowing them.
    pub(super) skill: f64,
    /// The variance that comes from the ease of unused tests.
    pub(super) shared: f64,
}

impl Total {
    pub(super) fn known(sum: f64) -> Self {
        Self {
            mean: sum,
            noise: 0.0,
            skill: 0.0,
            shared: 0.0,
        }
    }
}

/// One interaction that has not been evaluated, in a model's own units.
#[derive(Debug, Clone, Copy)]
pub(super) struct Forecast {
    pub(super) mean: f64,
    pub(super) variance: f64,
    /// How much of `Total::noise` evaluating it would settle.
    pub(super) information: f64,
}

/// The history, by solution.
#[derive(Debug, Clone)]
pub(super) struct Table {
    pub(super) rows: Vec<Vec<(usize, f64)>>,
    /// One more than the highest test number seen.
    pub(super) used: usize,
    pub(super) tests: usize,
}

pub(super) trait Model: Send + Sync {
    /// Improves the parameters, starting from the present ones.
    fn fit(&mut self, table: &Table, sweeps: usize);
    fn totals(&self, table: &Table) -> Vec<Total>;
    /// A forecast for each used test, and last for an unused one.
    fn forecasts(&self, solution: usize) -> Vec<Forecast>;
    /// `(origin, unit)`: a metric value is `origin + unit * x` for `x` in the model's units.
    fn scale(&self) -> (f64, f64);
}
