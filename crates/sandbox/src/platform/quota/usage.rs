//! What counts against a quota.

use std::collections::BTreeMap;

use super::Holder;
use super::limits::Subject;
use crate::cloud::Cloud;

/// Amounts that are in use, or that a call asks for.
#[derive(Default)]
pub struct Usage(BTreeMap<Subject, BTreeMap<&'static str, f32>>);

impl Usage {
    pub(super) fn of(_cloud: &Cloud, _holder: Holder) -> Self {
        Self::default()
    }

    pub(super) fn subjects(&self) -> impl Iterator<Item = &Subject> {
        self.0.keys()
    }

    pub(super) fn get(&self, subject: &Subject, metric: &str) -> f32 {
        self.0
            .get(subject)
            .and_then(|amounts| amounts.get(metric))
            .copied()
            .unwrap_or(0.0)
    }
}
