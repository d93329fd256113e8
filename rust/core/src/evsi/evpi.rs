//! The EVPI of each row of a pool. A query reads every row, so this is threaded.

use rayon::prelude::*;

use super::checks::{Error, check_amounts, check_length};
use super::end_use::{EndUse, class_count, largest};

/// Few enough to stay in cache between the check and the job.
const ENTRIES_PER_JOB: usize = 32_768;

/// One value for each row. `job` fills a run of values from its rows, while they are in cache.
fn each_row(
    probabilities: &[f64],
    classes: usize,
    job: impl Fn(&[f64], &mut [f64]) + Sync,
) -> Result<Vec<f64>, Error> {
    let count = probabilities.len() / classes;
    check_length("probabilities", probabilities.len(), count * classes)?;
    let mut values = vec![0.0; count];
    let rows = ENTRIES_PER_JOB.div_ceil(classes);
    values
        .par_chunks_mut(rows)
        .zip(probabilities.par_chunks(rows * classes))
        .try_for_each(|(values, rows)| {
            check_amounts("probabilities", rows).map(|()| job(rows, values))
        })
        // A job knows an error's position only within its own rows.
        .or_else(|_| check_amounts("probabilities", probabilities))?;
    Ok(values)
}

/// For each row of class probabilities, the value of perfect information: what knowing its class
/// would add to its best expected utility. No label elsewhere can gain it more.
pub fn perfect_information(probabilities: &[f64], uses: &[EndUse]) -> Result<Vec<f64>, Error> {
    let classes = class_count(uses)?;
    each_row(probabilities, classes, |rows, values| {
        for end_use in uses {
            let mut expected = vec![0.0; end_use.decisions];
            for (value, row) in values.iter_mut().zip(rows.chunks_exact(classes)) {
                *value += end_use.weight * end_use.regret(row, &mut expected);
            }
        }
    })
}

/// For each row of class probabilities, the probability that its likeliest class is wrong.
pub fn error_probabilities(probabilities: &[f64], classes: usize) -> Result<Vec<f64>, Error> {
    if classes == 0 {
        return Err(Error::EndUses);
    }
    each_row(probabilities, classes, |rows, values| {
        for (value, row) in values.iter_mut().zip(rows.chunks_exact(classes)) {
            *value = 1.0 - largest(row);
        }
    })
}
