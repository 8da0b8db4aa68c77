//! Named groups of pairs, such as a disk or a NIC.

use std::{fmt, str::FromStr};

/// A named, ordered list of pairs. The name and keys are upper-cased, and each key occurs once.
#[derive(Clone, PartialEq, Eq)]
pub struct Vector {
    name: String,
    pairs: Vec<(String, String)>,
}

impl Vector {
    /// An empty vector.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_ascii_uppercase(),
            pairs: Vec::new(),
        }
    }

    /// The vector's name: `DISK`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it has no pairs.
    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }

    /// Every key and value, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pairs
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// The value of a key.
    pub fn get(&self, key: &str) -> Option<&str> {
        let found = self.iter().find(|(name, _)| name.eq_ignore_ascii_case(key));
        found.map(|(_, value)| value)
    }

    /// The value of a key, if it is a `T`.
    pub fn parsed<T: FromStr>(&self, key: &str) -> Option<T> {
        self.get(key)?.trim().parse().ok()
    }

    /// Sets a key, in its old place if it had one.
    pub fn set(&mut self, key: &str, value: impl ToString) {
        let (key, value) = (key.to_ascii_uppercase(), value.to_string());
        match self.pairs.iter_mut().find(|(name, _)| *name == key) {
            Some((_, old)) => *old = value,
            None => self.pairs.push((key, value)),
        }
    }

    /// [`set`](Self::set), for building a vector in one expression.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl ToString) -> Self {
        self.set(key, value);
        self
    }

    /// Removes a key, and returns its value.
    pub fn remove(&mut self, key: &str) -> Option<String> {
        let place = self
            .iter()
            .position(|(name, _)| name.eq_ignore_ascii_case(key))?;
        Some(self.pairs.remove(place).1)
    }

    /// Keeps the pairs that `keep` accepts.
    pub fn retain(&mut self, mut keep: impl FnMut(&str, &str) -> bool) {
        self.pairs.retain(|(key, value)| keep(key, value));
    }

    /// A vector of pairs that were parsed. Of a repeated key, the first value counts.
    pub(super) fn from_parsed(name: &str, mut pairs: Vec<(String, String)>) -> Self {
        pairs
            .iter_mut()
            .for_each(|(key, _)| key.make_ascii_uppercase());
        // The server sends keys in order, which spares the search for repeats.
        if !pairs.is_sorted_by(|(a, _), (b, _)| a < b) {
            let mut seen = std::collections::HashSet::new();
            pairs.retain(|(key, _)| seen.insert(key.clone()));
        }
        Self {
            name: name.to_ascii_uppercase(),
            pairs,
        }
    }
}

impl<K: AsRef<str>, V: ToString> Extend<(K, V)> for Vector {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, pairs: I) {
        pairs
            .into_iter()
            .for_each(|(key, value)| self.set(key.as_ref(), value));
    }
}

impl fmt::Debug for Vector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}=", self.name)?;
        let pairs = self
            .iter()
            .map(|(key, value)| (key, super::unless_secret(key, value)));
        f.debug_map().entries(pairs).finish()
    }
}
