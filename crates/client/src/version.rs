//! OpenNebula's version numbers.

use std::{fmt, str::FromStr};

use crate::Error;

/// A version of OpenNebula, ordered by age.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    /// The 6 of 6.10.5.
    pub major: u32,
    /// The 10 of 6.10.5.
    pub minor: u32,
    /// The 5 of 6.10.5.
    pub patch: u32,
}

impl Version {
    /// The first release of a series.
    pub const fn new(major: u32, minor: u32) -> Self {
        Self {
            major,
            minor,
            patch: 0,
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}

impl FromStr for Version {
    type Err = Error;

    /// Ignores what follows the numbers, as in `6.10.0.1` and `7.4.0-ee`.
    fn from_str(text: &str) -> Result<Self, Error> {
        let mut numbers = text
            .trim()
            .split(|c: char| !c.is_ascii_digit())
            .map_while(|part| part.parse().ok());
        match (numbers.next(), numbers.next(), numbers.next()) {
            (Some(major), Some(minor), patch) => Ok(Self {
                major,
                minor,
                patch: patch.unwrap_or(0),
            }),
            _ => Err(Error::Invalid(format!(
                "{text:.40} is not a version number"
            ))),
        }
    }
}
