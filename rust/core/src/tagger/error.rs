//! What the tagger refuses, and the checks that find it.

/// An error in the arguments.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// A list has the wrong length: its name, its length and the right one.
    #[error("{0} has {1} entries, but needs {2}")]
    Length(&'static str, usize, usize),
    /// A number names nothing: what it should name, the number and how many there are.
    #[error("there is no {0} {1}; there are {2}")]
    Index(&'static str, usize, usize),
    /// A setting is out of range.
    #[error("{0} cannot be {1}")]
    Setting(&'static str, f32),
    /// Sentence boundaries are out of order.
    #[error("offsets must start at zero and never fall")]
    Offsets,
    /// A grammar could leave a word without any tag.
    #[error("some tag must be allowed first and after every tag")]
    DeadEnd,
}

impl Error {
    pub(super) fn check_length(what: &'static str, have: usize, want: usize) -> Result<(), Self> {
        if have == want {
            Ok(())
        } else {
            Err(Self::Length(what, have, want))
        }
    }

    pub(super) fn check_index(what: &'static str, index: usize, count: usize) -> Result<(), Self> {
        if index < count {
            Ok(())
        } else {
            Err(Self::Index(what, index, count))
        }
    }

    pub(super) fn check_positive(what: &'static str, value: f32) -> Result<(), Self> {
        if value > 0.0 && value < 1e6 {
            Ok(())
        } else {
            Err(Self::Setting(what, value))
        }
    }
}
