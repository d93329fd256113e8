//! Two-valued metrics: P(pass) = sigmoid(skill + slope * ease), with ease on a grid.
//!
//! A test's ease has an exact posterior over the grid. Skills and slopes take Newton steps on the
//! marginal likelihood, and their covariance leaves out what unknown ease hides (the variance of
//! the score), so that a test which only one solution has seen says little about that solution.

use std::array::from_fn;
use std::f64::consts::FRAC_PI_8;

use super::model::{Forecast, Model, Table, Total};
use super::regression::{Line, Population, Symmetric, sigmoid};

const POINTS: usize = 12;
const SPACING: f64 = 1.5;
type Grid = [f64; POINTS];

const SKILLS: Population = Population {
    mean: 0.0,
    variance: 1.0,
};
const SLOPE_VARIANCE: f64 = 0.15 * 0.15;
const PSEUDO_SOLUTIONS: f64 = 5.0;
const PSEUDO_TESTS_PER_POINT: f64 = 0.5;
const LONGEST_STEP: f64 = 1.0;

fn ease() -> Grid {
    from_fn(|point| SPACING * (point as f64 - (POINTS - 1) as f64 / 2.0))
}

fn dot(first: &Grid, second: &Grid) -> f64 {
    first.iter().zip(second).map(|(a, b)| a * b).sum()
}

fn add(sum: &mut Grid, weight: f64, term: &Grid) {
    for (total, part) in sum.iter_mut().zip(term) {
        *total += weight * part;
    }
}

fn pass_probabilities(line: &Line) -> Grid {
    ease().map(|ease| sigmoid(line.skill + line.slope * ease))
}

/// The same averaged over the uncertainty about skill and slope, by the probit approximation.
fn expected_pass_probabilities(line: &Line) -> Grid {
    ease().map(|ease| {
        let variance = line.covariance.along([1.0, ease]);
        sigmoid((line.skill + line.slope * ease) / (1.0 + FRAC_PI_8 * variance).sqrt())
    })
}

pub(super) struct PassFail {
    fail: f64,
    pass: f64,
    lines: Vec<Line>,
    skills: Population,
    /// The share of all tests at each point of the grid.
    shares: Grid,
    /// Each used test's posterior.
    eases: Vec<Grid>,
}

impl PassFail {
    pub fn new(levels: &[f64]) -> Self {
        Self {
            fail: levels.iter().copied().reduce(f64::min).unwrap_or(0.0),
            pass: levels.iter().copied().reduce(f64::max).unwrap_or(1.0),
            lines: Vec::new(),
            skills: SKILLS,
            shares: [1.0 / POINTS as f64; POINTS],
            eases: Vec::new(),
        }
    }

    fn infer_eases(&mut self, table: &Table) {
        self.eases.clear();
        self.eases.resize(table.used, self.shares.map(f64::ln));
        for (row, line) in table.rows.iter().zip(&self.lines) {
            let probabilities = pass_probabilities(line);
            let logs = [
                probabilities.map(|p| (1.0 - p).ln()),
                probabilities.map(f64::ln),
            ];
            for &(test, value) in row {
                add(
                    &mut self.eases[test],
                    1.0,
                    &logs[usize::from(value == self.pass)],
                );
            }
        }
        for posterior in &mut self.eases {
            let top = posterior.iter().copied().fold(f64::MIN, f64::max);
            let weights = posterior.map(|log| (log - top).exp());
            let scale = 1.0 / weights.iter().sum::<f64>();
            *posterior = weights.map(|weight| weight * scale);
        }
    }

    fn improve(&self, line: &Line, row: &[(usize, f64)]) -> Line {
        let (ease, probabilities) = (ease(), pass_probabilities(line));
        let misses = [probabilities.map(|p| -p), probabilities.map(|p| 1.0 - p)];
        let tilted = misses.map(|miss| from_fn(|g| miss[g] * ease[g]));
        let mut mass = [[0.0; POINTS]; 2];
        let mut gradient = [
            (self.skills.mean - line.skill) / self.skills.variance,
            (1.0 - line.slope) / SLOPE_VARIANCE,
        ];
        // Louis's identity: the information if ease were known, less the variance of the score.
        let mut hidden = Symmetric::default();
        for &(test, value) in row {
            let (outcome, posterior) = (usize::from(value == self.pass), &self.eases[test]);
            let score = [
                dot(posterior, &misses[outcome]),
                dot(posterior, &tilted[outcome]),
            ];
            add(&mut mass[outcome], 1.0, posterior);
            gradient = [gradient[0] + score[0], gradient[1] + score[1]];
            hidden.skill -= score[0] * score[0];
            hidden.cross -= score[0] * score[1];
            hidden.slope -= score[1] * score[1];
        }
        let prior = Symmetric::diagonal(1.0 / self.skills.variance, 1.0 / SLOPE_VARIANCE);
        let mut complete = prior;
        for g in 0..POINTS {
            complete.add(
                (mass[0][g] + mass[1][g]) * probabilities[g] * (1.0 - probabilities[g]),
                ease[g],
            );
            hidden.add(
                mass[0][g] * misses[0][g].powi(2) + mass[1][g] * misses[1][g].powi(2),
                ease[g],
            );
        }
        let mut observed = Symmetric {
            skill: complete.skill - hidden.skill,
            cross: complete.cross - hidden.cross,
            slope: complete.slope - hidden.slope,
        };
        // Away from a maximum the difference need not be positive; the data never add uncertainty.
        observed.skill = observed.skill.max(prior.skill);
        observed.slope = observed.slope.max(prior.slope);
        let most = ((observed.skill - prior.skill) * (observed.slope - prior.slope)).sqrt();
        observed.cross = observed.cross.max(-most).min(most);

        let step = complete.inverse().times(gradient);
        let shorten = LONGEST_STEP / (step[0].abs() + 3.0 * step[1].abs()).max(LONGEST_STEP);
        Line {
            skill: line.skill + shorten * step[0],
            slope: line.slope + shorten * step[1],
            covariance: observed.inverse(),
        }
    }

    fn mass(&self) -> Grid {
        let mut mass = [0.0; POINTS];
        self.eases
            .iter()
            .for_each(|posterior| add(&mut mass, 1.0, posterior));
        mass
    }
}

impl Model for PassFail {
    fn fit(&mut self, table: &Table, sweeps: usize) {
        let newcomer = Line {
            skill: self.skills.mean,
            slope: 1.0,
            covariance: Symmetric::diagonal(self.skills.variance, SLOPE_VARIANCE),
        };
        self.lines.resize(table.rows.len(), newcomer);
        for _ in 0..sweeps {
            self.infer_eases(table);
            let mut evaluated = Vec::new();
            for (solution, row) in table.rows.iter().enumerate() {
                let line = self.improve(&self.lines[solution], row);
                self.lines[solution] = line;
                if !row.is_empty() {
                    evaluated.push((line.skill, line.covariance.skill));
                }
            }
            self.skills = Population::of(&evaluated, SKILLS, PSEUDO_SOLUTIONS);
            let tests = table.used as f64 + PSEUDO_TESTS_PER_POINT * POINTS as f64;
            self.shares = self
                .mass()
                .map(|mass| (mass + PSEUDO_TESTS_PER_POINT) / tests);
        }
        self.infer_eases(table);
    }

    fn totals(&self, table: &Table) -> Vec<Total> {
        let unused = (table.tests - table.used) as f64;
        let all_mass = self.mass();
        // With these sums over all used tests, a solution costs only as much as the tests it saw.
        let mut products = [[0.0; POINTS]; POINTS];
        for posterior in &self.eases {
            for (sums, &weight) in products.iter_mut().zip(posterior) {
                add(sums, weight, posterior);
            }
        }
        let total = |(row, line): (&Vec<(usize, f64)>, &Line)| {
            let passes = row.iter().filter(|seen| seen.1 == self.pass).count() as f64;
            if row.len() == table.tests {
                return Total::known(passes);
            }
            let probabilities = expected_pass_probabilities(line);
            let spreads = probabilities.map(|p| p * (1.0 - p));
            let mut mass = all_mass;
            let mut squares = dot(
                &probabilities,
                &products.map(|sums| dot(&sums, &probabilities)),
            );
            for &(test, _) in row {
                add(&mut mass, -1.0, &self.eases[test]);
                squares -= dot(&self.eases[test], &probabilities).powi(2);
            }
            let on_used = (dot(&mass, &probabilities) - squares).max(0.0);
            add(&mut mass, unused, &self.shares);
            let (fresh, within) = (
                dot(&self.shares, &probabilities),
                dot(&self.shares, &spreads),
            );
            let between = (fresh * (1.0 - fresh) - within).max(0.0);
            let ease = ease();
            let gradient = [
                dot(&mass, &spreads),
                dot(&mass, &from_fn(|g| spreads[g] * ease[g])),
            ];
            Total {
                mean: passes + dot(&mass, &probabilities),
                noise: on_used + unused * within,
                skill: line.covariance.along(gradient),
                shared: unused * between * (1.0 + unused / table.used.max(1) as f64),
            }
        };
        table.rows.iter().zip(&self.lines).map(total).collect()
    }

    fn forecasts(&self, solution: usize) -> Vec<Forecast> {
        let probabilities = expected_pass_probabilities(&self.lines[solution]);
        let forecast = |posterior: &Grid| {
            let mean = dot(posterior, &probabilities);
            let variance = (mean * (1.0 - mean)).max(0.0);
            Forecast {
                mean,
                variance,
                information: variance,
            }
        };
        self.eases
            .iter()
            .chain([&self.shares])
            .map(forecast)
            .collect()
    }

    fn scale(&self) -> (f64, f64) {
        (self.fail, self.pass - self.fail)
    }
}
