//! What a run did.

use std::collections::BTreeMap;
use std::fmt;

/// Numbers by topic, and within each by detail.
#[derive(Default)]
pub struct Counts(BTreeMap<&'static str, BTreeMap<&'static str, usize>>);

impl Counts {
    pub fn add(&mut self, topic: &'static str, detail: &'static str, count: usize) {
        *self.0.entry(topic).or_default().entry(detail).or_default() += count;
    }

    pub fn merge(&mut self, other: &Self) {
        for (topic, details) in &other.0 {
            (details.iter()).for_each(|(detail, count)| self.add(topic, detail, *count));
        }
    }

    pub fn total(&self, topic: &str) -> usize {
        (self.0.get(topic)).map_or(0, |details| details.values().sum())
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (topic, details) in &self.0 {
            writeln!(f, "{:>7} {topic}", self.total(topic))?;
            (details.iter()).try_for_each(|(detail, n)| writeln!(f, "{n:>15} {detail}"))?;
        }
        Ok(())
    }
}
