//! Metrics with many values: value = skill + slope * ease + noise, with standard normal ease.
//!
//! Each solution in turn is regressed on the ease that the *other* solutions imply. Plain
//! expectation-maximisation would let it explain its own values away, and crawls when noise is low.

use super::model::{Forecast, Model, Table, Total};
use super::regression::{Line, Population, Symmetric};

// In units of the values' median absolute deviation.
const SKILLS: Population = Population {
    mean: 0.0,
    variance: 1.0,
};
const SLOPES: Population = Population {
    mean: 1.0,
    variance: 0.1,
};
const LEAST_NOISE: f64 = 1e-9;
/// Keeps fourth powers finite.
const FARTHEST: f64 = 1e50;
/// The weight of the usual noise in each solution's own.
const PSEUDO_RESIDUALS: f64 = 4.0;

/// A Gaussian over one test's ease, in the form in which evidence adds.
#[derive(Debug, Clone, Copy)]
struct Ease {
    precision: f64,
    shift: f64,
}

impl Ease {
    const PRIOR: Self = Self {
        precision: 1.0,
        shift: 0.0,
    };

    fn mean(self) -> f64 {
        self.shift / self.precision
    }

    /// Counts a value in (`sign` 1) or out (`sign` -1).
    fn count(&mut self, sign: f64, line: &Line, noise: f64, value: f64) {
        let weight = sign * line.slope / noise;
        self.precision = (self.precision + weight * line.slope).max(1.0);
        self.shift += weight * (value - line.skill);
    }
}

#[derive(Default)]
pub(super) struct Graded {
    origin: f64,
    unit: f64,
    lines: Vec<Line>,
    noises: Vec<f64>,
    /// Skills, slopes and the usual noise.
    populations: Option<(Population, Population, f64)>,
    eases: Vec<Ease>,
}

fn quantile(values: &mut [f64], share: f64) -> f64 {
    let place = (share * values.len() as f64) as usize;
    *values.select_nth_unstable_by(place, f64::total_cmp).1
}

impl Graded {
    fn standard(&self, value: f64) -> f64 {
        ((value - self.origin) / self.unit).clamp(-FARTHEST, FARTHEST)
    }

    /// Medians, so that one wild solution does not set the scale for the rest.
    fn set_scale(&mut self, table: &Table) {
        let mut values: Vec<f64> = table.rows.iter().flatten().map(|seen| seen.1).collect();
        self.origin = quantile(&mut values, 0.5);
        values.retain(|&value| value != self.origin);
        values
            .iter_mut()
            .for_each(|value| *value = (*value - self.origin).abs().min(f64::MAX));
        self.unit = quantile(&mut values, 0.5);
    }

    fn newcomer(&self, row: &[(usize, f64)]) -> (Line, f64) {
        let count = row.len().max(1) as f64;
        let skill = row.iter().map(|seen| self.standard(seen.1)).sum::<f64>() / count;
        let squares: f64 = row
            .iter()
            .map(|seen| (self.standard(seen.1) - skill).powi(2))
            .sum();
        let noise = (squares + 1.0) / (2.0 * count);
        let covariance = Symmetric::diagonal(SKILLS.variance, SLOPES.variance);
        (
            Line {
                skill,
                slope: noise.sqrt(),
                covariance,
            },
            noise,
        )
    }

    fn infer_eases(&mut self, table: &Table) {
        let mut eases = vec![Ease::PRIOR; table.used];
        for ((row, line), &noise) in table.rows.iter().zip(&self.lines).zip(&self.noises) {
            for &(test, value) in row {
                eases[test].count(1.0, line, noise, self.standard(value));
            }
        }
        self.eases = eases;
    }

    /// Refits one solution, and returns its mean squared residual.
    fn improve(
        &mut self,
        solution: usize,
        row: &[(usize, f64)],
        around: (Population, Population, f64),
    ) -> f64 {
        let (skills, slopes, usual_noise) = around;
        let (old, noise) = (self.lines[solution], self.noises[solution]);
        let mut precision = Symmetric::diagonal(1.0 / skills.variance, 1.0 / slopes.variance);
        let mut shift = [skills.mean / skills.variance, slopes.mean / slopes.variance];
        let spread = |ease: Ease| noise + old.slope * old.slope / ease.precision;
        for &(test, value) in row {
            let value = self.standard(value);
            let ease = &mut self.eases[test];
            ease.count(-1.0, &old, noise, value);
            let weight = 1.0 / spread(*ease);
            precision.add(weight, ease.mean());
            shift = [
                shift[0] + weight * value,
                shift[1] + weight * value * ease.mean(),
            ];
        }
        let covariance = precision.inverse();
        let [skill, slope] = covariance.times(shift);
        let line = Line {
            skill,
            slope,
            covariance,
        };
        let mut squares = 0.0;
        for &(test, value) in row {
            let ease = self.eases[test];
            let miss = self.standard(value) - skill - slope * ease.mean();
            let own = noise / spread(ease);
            squares += own * own * (miss * miss + covariance.along([1.0, ease.mean()]))
                + noise * (1.0 - own);
        }
        let count = row.len() as f64;
        let noise = (squares + PSEUDO_RESIDUALS * usual_noise) / (count + PSEUDO_RESIDUALS);
        let noise = noise.max(LEAST_NOISE * (1.0 + slope * slope));
        for &(test, value) in row {
            let value = self.standard(value);
            self.eases[test].count(1.0, &line, noise, value);
        }
        (self.lines[solution], self.noises[solution]) = (line, noise);
        squares / count.max(1.0)
    }

    /// Moves the mean and spread of the eases into the skills and slopes, which they trade against.
    fn standardise(&mut self) {
        let posteriors: Vec<_> = self
            .eases
            .iter()
            .map(|e| (e.mean(), 1.0 / e.precision))
            .collect();
        let eases = Population::of(&posteriors, SKILLS, 1.0);
        for line in &mut self.lines {
            line.skill += line.slope * eases.mean;
            line.slope *= eases.variance.sqrt();
        }
    }
}

impl Model for Graded {
    fn fit(&mut self, table: &Table, sweeps: usize) {
        if sweeps > 0 {
            let (origin, unit) = (self.origin, self.unit);
            self.set_scale(table);
            let ratio = unit / self.unit;
            if !(0.5..2.0).contains(&ratio) {
                // The old fit was made on another scale, and is no help.
                self.lines.clear();
                self.noises.clear();
                self.populations = None;
            }
            for (line, noise) in self.lines.iter_mut().zip(&mut self.noises) {
                line.skill = line.skill * ratio + (origin - self.origin) / self.unit;
                line.slope *= ratio;
                *noise *= ratio * ratio;
            }
        }
        for row in &table.rows[self.lines.len()..] {
            let (line, noise) = self.newcomer(row);
            self.lines.push(line);
            self.noises.push(noise);
        }
        for _ in 0..sweeps {
            self.infer_eases(table);
            self.standardise();
            self.infer_eases(table);
            let evaluated =
                || (self.lines.iter().zip(&table.rows)).filter(|(_, row)| !row.is_empty());
            let skills: Vec<_> = evaluated()
                .map(|(l, _)| (l.skill, l.covariance.skill))
                .collect();
            let slopes: Vec<_> = evaluated()
                .map(|(l, _)| (l.slope, l.covariance.slope))
                .collect();
            let skills = Population::of(&skills, SKILLS, 1.0);
            let slopes = Population::of(&slopes, SLOPES, 1.0);
            let usual_noise = self.populations.map_or(1.0, |known| known.2);
            let mut residuals = Vec::new();
            for (solution, row) in table.rows.iter().enumerate() {
                let residual = self.improve(solution, row, (skills, slopes, usual_noise));
                if !row.is_empty() {
                    residuals.push(residual);
                }
            }
            self.populations = Some((skills, slopes, quantile(&mut residuals, 0.75)));
        }
        self.infer_eases(table);
    }

    fn totals(&self, table: &Table) -> Vec<Total> {
        let unused = (table.tests - table.used) as f64;
        let all_ease: f64 = self.eases.iter().map(|ease| ease.mean()).sum();
        let all_variance: f64 = self.eases.iter().map(|ease| 1.0 / ease.precision).sum();
        let total = |solution: usize| {
            let (row, line) = (&table.rows[solution], &self.lines[solution]);
            let noise = self.noises[solution];
            let sum: f64 = row.iter().map(|seen| self.standard(seen.1)).sum();
            if row.len() == table.tests {
                return Total::known(sum);
            }
            let unseen = (table.tests - row.len()) as f64;
            let ease = all_ease
                - row
                    .iter()
                    .map(|seen| self.eases[seen.0].mean())
                    .sum::<f64>();
            let ease_variance = all_variance
                - row
                    .iter()
                    .map(|seen| 1.0 / self.eases[seen.0].precision)
                    .sum::<f64>();
            let swing = line.slope * line.slope;
            Total {
                mean: sum + unseen * line.skill + line.slope * ease,
                noise: unseen * noise + swing * ease_variance.max(0.0),
                skill: line.covariance.along([unseen, ease]),
                shared: unused * swing * (1.0 + unused / table.used.max(1) as f64),
            }
        };
        (0..table.rows.len()).map(total).collect()
    }

    fn forecasts(&self, solution: usize) -> Vec<Forecast> {
        let (line, noise) = (&self.lines[solution], self.noises[solution]);
        let forecast = |ease: &Ease| {
            let spread = noise + line.slope * line.slope / ease.precision;
            Forecast {
                mean: line.skill + line.slope * ease.mean(),
                variance: spread + line.covariance.along([1.0, ease.mean()]),
                // A surprise on a test of unknown ease is mostly put down to the test.
                information: noise * noise / spread,
            }
        };
        self.eases
            .iter()
            .chain([&Ease::PRIOR])
            .map(forecast)
            .collect()
    }

    fn scale(&self) -> (f64, f64) {
        (self.origin, self.unit)
    }
}
