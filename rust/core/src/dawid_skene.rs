//! The likelihood of noisy answers under a hierarchical Dawid-Skene model, and its gradient.
//!
//! Worker `w` gives the answer `a` to a unit of class `z` with the probability
//!
//! ```text
//! softmax over a of  usual[z, a] + bias[a] + pair_bias[z, a] + worker_bias[w, a]
//!                    + [a = z] (skill + class_skill[z] + worker_skill[w])
//! ```
//!
//! and then states a confidence of level `l` with the probability
//!
//! ```text
//! softmax over l of  usual_levels[a, l]
//!                    + sides[a = z] sum over c of (confidence[c] + class_confidence[a, c]) basis[c, l]
//! ```
//!
//! Dawid and Skene (1979), "Maximum likelihood estimation of observer error-rates using the EM
//! algorithm", Applied Statistics 28(1). Matrices are slices in row-major order.

use std::iter::zip;

/// An argument does not fit the others.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} does not fit the model")]
pub struct Mismatch(&'static str);

fn check(fits: bool, what: &'static str) -> Result<(), Mismatch> {
    fits.then_some(()).ok_or(Mismatch(what))
}

/// One worker's answer about one unit.
#[derive(Clone, Copy, Debug)]
pub struct Answer {
    /// The unit's position.
    pub unit: usize,
    /// The worker's position in the source.
    pub worker: usize,
    /// The class that was answered.
    pub label: usize,
    /// The level of its confidence, if it states one.
    pub level: Option<usize>,
    /// Whether [`conditional_loss`] takes it as given.
    pub given: bool,
}

/// What is fixed about one source.
///
/// Its parameters are one slice: `skill`, `class_skill`, `bias`, `pair_bias`, `worker_skill`,
/// `worker_bias`, `confidence` and `class_confidence`.
#[derive(Clone, Debug)]
pub struct ConfusionModel {
    classes: usize,
    workers: usize,
    levels: usize,
    usual: Vec<f64>,
    usual_levels: Vec<f64>,
    basis: Vec<f64>,
    sides: [f64; 2],
}

/// Where each kind of parameter starts. `skill` is at zero.
struct Layout {
    class_skill: usize,
    bias: usize,
    pair_bias: usize,
    worker_skill: usize,
    worker_bias: usize,
    confidence: usize,
    class_confidence: usize,
    end: usize,
}

/// Log probabilities, or the gradient in them.
struct Tables {
    /// Workers by answers by classes.
    answers: Vec<f64>,
    /// Answers by (wrong, right) by levels.
    levels: Vec<f64>,
}

impl ConfusionModel {
    /// `usual` is classes by answers, `usual_levels` answers by levels, and `basis` curves by
    /// levels. `sides` scales the curves for a wrong answer and for a right one.
    ///
    /// # Errors
    /// If the sizes do not fit each other.
    pub fn new(
        classes: usize,
        workers: usize,
        usual: Vec<f64>,
        usual_levels: Vec<f64>,
        basis: Vec<f64>,
        sides: [f64; 2],
    ) -> Result<Self, Mismatch> {
        check(classes > 0 && usual.len() == classes * classes, "usual")?;
        let levels = usual_levels.len() / classes;
        check(
            levels > 0 && usual_levels.len() == classes * levels,
            "usual_levels",
        )?;
        check(basis.len() == basis.len() / levels * levels, "basis")?;
        Ok(Self {
            classes,
            workers,
            levels,
            usual,
            usual_levels,
            basis,
            sides,
        })
    }

    fn layout(&self) -> Layout {
        let (classes, curves) = (self.classes, self.basis.len() / self.levels);
        let pair_bias = 1 + 2 * classes;
        let worker_skill = pair_bias + classes * classes;
        let confidence = worker_skill + self.workers * (1 + classes);
        Layout {
            class_skill: 1,
            bias: 1 + classes,
            pair_bias,
            worker_skill,
            worker_bias: worker_skill + self.workers,
            confidence,
            class_confidence: confidence + curves,
            end: confidence + curves * (1 + classes),
        }
    }

    /// Answers by classes: each answer's log-likelihood.
    ///
    /// # Errors
    /// If the parameters or an answer do not fit the model.
    pub fn log_likelihoods(
        &self,
        parameters: &[f64],
        answers: &[Answer],
    ) -> Result<Vec<f64>, Mismatch> {
        let tables = self.tables(parameters, answers)?;
        let mut rows = vec![0.0; answers.len() * self.classes];
        for (answer, row) in zip(answers, rows.chunks_exact_mut(self.classes)) {
            self.add_answer(&tables, answer, row);
        }
        Ok(rows)
    }

    fn tables(&self, parameters: &[f64], answers: &[Answer]) -> Result<Tables, Mismatch> {
        let (p, at, classes, levels) = (parameters, self.layout(), self.classes, self.levels);
        check(p.len() == at.end, "the number of parameters")?;
        let fits =
            |x: &Answer| x.worker < self.workers && x.label < classes && x.level < Some(levels);
        check(answers.iter().all(fits), "an answer")?;

        let mut table = vec![0.0; self.workers * classes * classes];
        let mut logits = vec![0.0; classes];
        for (worker, own) in table.chunks_exact_mut(classes * classes).enumerate() {
            for class in 0..classes {
                for (label, logit) in logits.iter_mut().enumerate() {
                    let pair = class * classes + label;
                    *logit = self.usual[pair]
                        + p[at.bias + label]
                        + p[at.pair_bias + pair]
                        + p[at.worker_bias + worker * classes + label];
                }
                logits[class] += p[0] + p[at.class_skill + class] + p[at.worker_skill + worker];
                log_softmax(&mut logits);
                for (label, &log) in logits.iter().enumerate() {
                    own[label * classes + class] = log;
                }
            }
        }

        let curves = at.class_confidence - at.confidence;
        let mut stated = vec![0.0; classes * 2 * levels];
        for (place, row) in stated.chunks_exact_mut(levels).enumerate() {
            let (label, side) = (place / 2, self.sides[place % 2]);
            row.copy_from_slice(&self.usual_levels[label * levels..][..levels]);
            for (curve, values) in self.basis.chunks_exact(levels).enumerate() {
                let weight =
                    p[at.confidence + curve] + p[at.class_confidence + label * curves + curve];
                add(row, values, side * weight);
            }
            log_softmax(row);
        }
        Ok(Tables {
            answers: table,
            levels: stated,
        })
    }

    /// The start of an answer's row in [`Tables::answers`].
    fn row_of(&self, answer: &Answer) -> usize {
        (answer.worker * self.classes + answer.label) * self.classes
    }

    /// Its places in [`Tables::levels`], were it wrong and were it right.
    fn levels_of(&self, answer: &Answer) -> Option<(usize, usize)> {
        let wrong = 2 * answer.label * self.levels + answer.level?;
        Some((wrong, wrong + self.levels))
    }

    fn add_answer(&self, tables: &Tables, answer: &Answer, row: &mut [f64]) {
        add(row, &tables.answers[self.row_of(answer)..], 1.0);
        if let Some((wrong, right)) = self.levels_of(answer) {
            for log in row.iter_mut() {
                *log += tables.levels[wrong];
            }
            row[answer.label] += tables.levels[right] - tables.levels[wrong];
        }
    }

    /// The gradient of [`Self::add_answer`], for `sign` times the gradient `row`.
    fn add_gradient(&self, by: &mut Tables, answer: &Answer, row: &[f64], sign: f64) {
        add(&mut by.answers[self.row_of(answer)..], row, sign);
        if let Some((wrong, right)) = self.levels_of(answer) {
            by.levels[wrong] += sign * (row.iter().sum::<f64>() - row[answer.label]);
            by.levels[right] += sign * row[answer.label];
        }
    }

    /// The gradient in the parameters, from the one `by` the `tables`.
    fn gradient(&self, tables: &Tables, by: &Tables) -> Vec<f64> {
        let (at, classes, levels) = (self.layout(), self.classes, self.levels);
        let mut gradient = vec![0.0; at.end];
        for worker in 0..self.workers {
            for class in 0..classes {
                let cell = |label| (worker * classes + label) * classes + class;
                let total: f64 = (0..classes).map(|label| by.answers[cell(label)]).sum();
                for label in 0..classes {
                    let slope = by.answers[cell(label)] - tables.answers[cell(label)].exp() * total;
                    gradient[at.bias + label] += slope;
                    gradient[at.pair_bias + class * classes + label] += slope;
                    gradient[at.worker_bias + worker * classes + label] += slope;
                    if label == class {
                        gradient[0] += slope;
                        gradient[at.class_skill + class] += slope;
                        gradient[at.worker_skill + worker] += slope;
                    }
                }
            }
        }
        let curves = at.class_confidence - at.confidence;
        let rows = zip(
            tables.levels.chunks_exact(levels),
            by.levels.chunks_exact(levels),
        );
        for (place, (logs, own)) in rows.enumerate() {
            let total: f64 = own.iter().sum();
            for (curve, values) in self.basis.chunks_exact(levels).enumerate() {
                let terms = (0..levels).map(|l| (own[l] - logs[l].exp() * total) * values[l]);
                let slope = self.sides[place % 2] * terms.sum::<f64>();
                gradient[at.confidence + curve] += slope;
                gradient[at.class_confidence + place / 2 * curves + curve] += slope;
            }
        }
        gradient
    }
}

/// A source, its parameters and its answers.
pub type Source<'a> = (&'a ConfusionModel, &'a [f64], &'a [Answer]);

/// The value of [`conditional_loss`], and its gradient.
#[derive(Debug)]
pub struct Loss {
    /// The negative log probability.
    pub value: f64,
    /// Units by classes.
    pub by_prior: Vec<f64>,
    /// In all the sources' parameters, in order.
    pub by_parameters: Vec<f64>,
}

/// The negative log probability of the `known` classes and of the answers, conditional on those
/// answers that are `given`. `prior` is units by classes, in log-odds.
///
/// # Errors
/// If the sizes do not fit each other.
pub fn conditional_loss(
    classes: usize,
    prior: &[f64],
    known: &[Option<usize>],
    sources: &[Source<'_>],
) -> Result<Loss, Mismatch> {
    check(classes > 0 && prior.len() == known.len() * classes, "prior")?;
    check(known.iter().all(|&class| class < Some(classes)), "known")?;
    let row = |answer: &Answer| answer.unit * classes..(answer.unit + 1) * classes;
    let (mut before, mut after, mut fitted) = (prior.to_vec(), prior.to_vec(), Vec::new());
    for &(model, parameters, answers) in sources {
        let inside = answers.iter().all(|answer| answer.unit < known.len());
        check(model.classes == classes && inside, "a source")?;
        let tables = model.tables(parameters, answers)?;
        for answer in answers {
            model.add_answer(&tables, answer, &mut after[row(answer)]);
            if answer.given {
                model.add_answer(&tables, answer, &mut before[row(answer)]);
            }
        }
        fitted.push(tables);
    }

    let mut value = 0.0;
    let units = zip(
        before.chunks_exact_mut(classes),
        after.chunks_exact_mut(classes),
    );
    for ((before, after), &class) in zip(units, known) {
        value += softmax(before);
        if let Some(class) = class {
            value -= after[class];
            after.fill(0.0);
            after[class] = 1.0;
        } else {
            value -= softmax(after);
        }
    }

    let mut by_parameters = Vec::new();
    for (&(model, _, answers), tables) in zip(sources, &fitted) {
        let mut by = Tables {
            answers: vec![0.0; tables.answers.len()],
            levels: vec![0.0; tables.levels.len()],
        };
        for answer in answers {
            model.add_gradient(&mut by, answer, &after[row(answer)], -1.0);
            if answer.given {
                model.add_gradient(&mut by, answer, &before[row(answer)], 1.0);
            }
        }
        by_parameters.extend(model.gradient(tables, &by));
    }
    add(&mut before, &after, -1.0);
    Ok(Loss {
        value,
        by_prior: before,
        by_parameters,
    })
}

fn add(totals: &mut [f64], values: &[f64], weight: f64) {
    for (total, value) in zip(totals, values) {
        *total += weight * value;
    }
}

fn largest(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}

fn log_softmax(logits: &mut [f64]) {
    let top = largest(logits);
    let normaliser = top + logits.iter().map(|x| (x - top).exp()).sum::<f64>().ln();
    for logit in logits {
        *logit -= normaliser;
    }
}

/// Turns logits into probabilities, and returns their log normaliser.
fn softmax(logits: &mut [f64]) -> f64 {
    let (top, mut total) = (largest(logits), 0.0);
    for logit in logits.iter_mut() {
        *logit = (*logit - top).exp();
        total += *logit;
    }
    for probability in logits {
        *probability /= total;
    }
    top + total.ln()
}
