//! An object in a listing.

use std::ops::Deref;

use opennebula_client::{Kind, Object};
use opennebula_runtime::filter::Candidate;
use tfplugin::{Model, Value};

/// What filters see of an object, and what only the provider needs. Its `full_id` is its import ID.
#[derive(Clone)]
pub struct Entry {
    candidate: Candidate,
    /// The outputs that are its kind's own.
    pub facts: Value,
    pub ownership: Ownership,
}

/// Whose an object is to manage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ownership {
    /// Its kind's resource can adopt it.
    #[default]
    Free,
    /// OpenNebula made it by itself.
    BuiltIn,
    /// It belongs to another resource, as a service's VM does, or to none that we have.
    Foreign,
}

impl Entry {
    pub fn of<K: Kind>(object: &Object<K>) -> Self {
        Candidate::of(object).into()
    }

    pub fn with_facts(self, facts: &impl Model) -> Self {
        Self {
            facts: facts.to_value(),
            ..self
        }
    }

    /// Gives it that ownership if `applies`.
    pub fn ownership_if(mut self, applies: bool, ownership: Ownership) -> Self {
        if applies {
            self.ownership = ownership;
        }
        self
    }
}

impl From<Candidate> for Entry {
    fn from(candidate: Candidate) -> Self {
        Self {
            candidate,
            facts: Value::Null,
            ownership: Ownership::Free,
        }
    }
}

impl AsRef<Candidate> for Entry {
    fn as_ref(&self) -> &Candidate {
        &self.candidate
    }
}

impl Deref for Entry {
    type Target = Candidate;

    fn deref(&self) -> &Candidate {
        &self.candidate
    }
}
