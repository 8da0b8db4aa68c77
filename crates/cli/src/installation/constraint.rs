//! Provider versions, and the constraints that modules put on them.

use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, anyhow};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version([u32; 3]);

impl Version {
    /// This provider's first release.
    pub const FIRST: Self = Self([1, 6, 0]);

    pub fn ours() -> Self {
        let padded = Self::padded(env!("CARGO_PKG_VERSION"));
        padded.map_or(Self([0; 3]), |(version, _)| version)
    }

    /// `1.4` as 1.4.0, and how many numbers were given.
    fn padded(text: &str) -> Option<(Self, usize)> {
        let parts = text.trim().trim_start_matches('v').split('.');
        let given: Vec<u32> = parts.map(|part| part.parse().ok()).collect::<Option<_>>()?;
        let mut numbers = [0; 3];
        numbers.get_mut(..given.len())?.copy_from_slice(&given);
        Some((Self(numbers), given.len()))
    }

    /// Whether constraints such as `~> 1.4, != 1.4.1` admit this version.
    pub fn meets(self, constraints: &str) -> bool {
        let meets = |constraint: &str| {
            let start = constraint.find(|c: char| c.is_ascii_digit())?;
            let (operator, bound) = constraint.split_at(start);
            let (bound, given) = Self::padded(bound)?;
            let fixed = given.max(2) - 1;
            Some(match operator.trim() {
                "~>" => self >= bound && self.0[..fixed] == bound.0[..fixed],
                ">=" => self >= bound,
                "<=" => self <= bound,
                ">" => self > bound,
                "<" => self < bound,
                "!=" => self != bound,
                _ => self == bound,
            })
        };
        (constraints.split(',')).all(|constraint| meets(constraint).unwrap_or(true))
    }
}

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match Self::padded(text) {
            Some((version, 3)) => Ok(version),
            _ => Err(anyhow!("a version has three numbers, as in 1.4.1")),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.0;
        write!(f, "{major}.{minor}.{patch}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constraints_mean_what_they_do_to_terraform() {
        let version = Version([1, 6, 0]);
        for admits in ["", "~> 1.4", "~> 1", "~> 1.6.0", "1.6.0", ">= 0.4, < 2.0.0"] {
            assert!(version.meets(admits), "{admits}");
        }
        for refuses in ["~> 1.5.0", "~> 0.4", "1.5.0", "~> 1.4, != 1.6.0", "> 1.6"] {
            assert!(!version.meets(refuses), "{refuses}");
        }
    }
}
