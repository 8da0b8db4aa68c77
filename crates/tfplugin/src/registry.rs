//! The things of one kind that a plugin serves, by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Diagnostic, Result};

pub(crate) struct Registry<T: ?Sized> {
    noun: &'static str,
    pub entries: BTreeMap<&'static str, Arc<T>>,
}

impl<T: ?Sized> Registry<T> {
    pub fn new(noun: &'static str) -> Self {
        let entries = BTreeMap::new();
        Self { noun, entries }
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.entries.keys().copied()
    }

    pub fn find(&self, name: &str) -> Result<&T> {
        self.entries.get(name).map(Arc::as_ref).ok_or_else(|| {
            Diagnostic::error(
                format!("Unknown {}", self.noun),
                format!("This provider has no {} named {name}.", self.noun),
            )
        })
    }
}
