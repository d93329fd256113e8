//! How a noisy source answers.

use super::checks::{Error, check_amounts, check_length, check_range};

/// The probability of each answer, given each true class.
#[derive(Debug, Clone)]
pub struct Confusion {
    classes: usize,
    /// A row over the classes for each answer.
    pub(super) by_answer: Vec<f64>,
}

impl Confusion {
    /// `table` holds a row of `answers` probabilities, which sum to one, for each of `classes`.
    pub fn new(table: &[f64], classes: usize, answers: usize) -> Result<Self, Error> {
        check_length("confusion", table.len(), (classes * answers).max(1))?;
        check_amounts("confusion", table)?;
        let rows = table.chunks_exact(answers);
        let totals: Vec<f64> = rows.map(|row| row.iter().sum()).collect();
        check_range(
            "the sum of each row of confusion",
            "one",
            &totals,
            |total| (total - 1.0).abs() < 1e-6,
        )?;
        let column = |answer: usize| table[answer..].iter().step_by(answers).copied();
        Ok(Self {
            classes,
            by_answer: (0..answers).flat_map(column).collect(),
        })
    }

    pub(super) fn check(&self, classes: usize) -> Result<(), Error> {
        check_length("a column of confusion", self.classes, classes)
    }
}
