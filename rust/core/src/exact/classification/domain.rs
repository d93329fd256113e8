//! The size of a domain, and how many of its functions get one test right.

use crate::exact::error::{Error, require};

/// Classification by a function about which nothing is known but its labelled tests.
#[derive(Clone, Copy, Debug)]
pub struct Classification {
    pub(crate) inputs: u64,
    pub(crate) classes: u32,
    pub(crate) tests: u32,
    /// N / K, capped at a size beyond which floats cannot tell the difference.
    pub(crate) right: f64,
}

impl Classification {
    /// A domain of `inputs` inputs (Popovici's m), of which `tests` are labelled.
    ///
    /// # Errors
    /// If there are fewer than two classes, no tests, or more tests than inputs.
    pub fn new(inputs: u64, classes: u32, tests: u32) -> Result<Self, Error> {
        require(classes >= 2, "classification needs at least two classes")?;
        require(
            tests > 0 && u64::from(tests) <= inputs,
            "the data must hold at least one test, and no more tests than there are inputs",
        )?;
        let mut right = 1.0;
        for _ in 1..inputs {
            if right > 1e60 {
                break;
            }
            right *= f64::from(classes);
        }
        Ok(Self {
            inputs,
            classes,
            tests,
            right,
        })
    }

    /// How many solutions there are, or `u64::MAX` if there are more.
    pub fn solutions(&self) -> u64 {
        u64::from(self.classes).saturating_pow(self.inputs.min(64) as u32)
    }

    /// How many solutions get any one test wrong.
    pub(crate) fn wrong(&self) -> f64 {
        self.right * f64::from(self.classes - 1)
    }

    /// E(t) for a test that no solution has met.
    pub(crate) fn prior_error(&self) -> f64 {
        f64::from(self.classes - 1) / f64::from(self.classes)
    }
}
