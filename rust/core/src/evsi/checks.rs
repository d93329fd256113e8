//! What the kernel refuses, and the checks that find it.

/// Why the kernel refused its input.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// An array's length does not fit the others.
    #[error("{name} holds {found} numbers, but needs {expected}")]
    Length {
        /// The argument.
        name: &'static str,
        /// Its length.
        found: usize,
        /// The length that would fit.
        expected: usize,
    },
    /// An array holds a number outside its range.
    #[error("{name} must be {range}, but entry {position} is not")]
    Range {
        /// The argument.
        name: &'static str,
        /// The range, in words.
        range: &'static str,
        /// The first faulty entry, counted row by row.
        position: usize,
    },
    /// There is no end use, class or decision, or the end uses differ in their classes.
    #[error("give one or more end uses over the same classes, each with one or more decisions")]
    EndUses,
}

pub(crate) fn check_length(name: &'static str, found: usize, expected: usize) -> Result<(), Error> {
    if found == expected {
        return Ok(());
    }
    Err(Error::Length {
        name,
        found,
        expected,
    })
}

pub(crate) fn check_range<T: Copy>(
    name: &'static str,
    range: &'static str,
    values: &[T],
    allowed: impl Fn(T) -> bool,
) -> Result<(), Error> {
    // A fold without an early exit vectorises; the search runs only after an error.
    if values.iter().fold(true, |ok, &value| ok & allowed(value)) {
        return Ok(());
    }
    Err(Error::Range {
        name,
        range,
        position: values.iter().take_while(|&&value| allowed(value)).count(),
    })
}

pub(super) fn check_amounts(name: &'static str, values: &[f64]) -> Result<(), Error> {
    check_range(name, "finite and not negative", values, |value| {
        (0.0..f64::INFINITY).contains(&value)
    })
}

/// Checks rows of class probabilities, and counts them.
pub(super) fn row_count(
    name: &'static str,
    probabilities: &[f64],
    classes: usize,
) -> Result<usize, Error> {
    let rows = probabilities.len() / classes;
    check_length(name, probabilities.len(), rows * classes)?;
    check_amounts(name, probabilities)?;
    Ok(rows)
}
