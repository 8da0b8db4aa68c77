//! What this run has planned and not yet done. Terraform plans a resource after those that it refers
//! to, so a VM's plan can know what will have become of its images and its template.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use opennebula_client::{Id, Kind};

#[derive(Default)]
pub struct Upcoming(Mutex<Plans>);

/// Each by the noun of its kind.
#[derive(Default)]
struct Plans {
    names: BTreeMap<(&'static str, String), Option<u32>>,
    edits: BTreeSet<(&'static str, u32)>,
    /// The files of images that exist, which cannot be read any more.
    lost_files: BTreeSet<String>,
}

/// The object that is about to get a name.
pub enum NamedObject<K> {
    New,
    Renamed(Id<K>),
}

impl Upcoming {
    fn plans(&self) -> MutexGuard<'_, Plans> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes that the object with this ID, or else a new one, is to be called `name`.
    pub fn expect_name<K: Kind>(&self, name: &str, id: Option<Id<K>>) {
        let id = id.map(Id::get);
        self.plans().names.insert((K::NOUN, name.to_owned()), id);
    }

    pub fn object_named<K: Kind>(&self, name: &str) -> Option<NamedObject<K>> {
        let id = *self.plans().names.get(&(K::NOUN, name.to_owned()))?;
        Some(id.map_or(NamedObject::New, |id| NamedObject::Renamed(id.into())))
    }

    /// Notes that the object's template is to be edited, or no longer is.
    pub fn set_edited<K: Kind>(&self, id: Id<K>, is_edited: bool) {
        if is_edited {
            self.plans().edits.insert((K::NOUN, id.get()));
        } else {
            self.plans().edits.remove(&(K::NOUN, id.get()));
        }
    }

    pub fn note_lost_file(&self, path: &str) {
        self.plans().lost_files.insert(path.to_owned());
    }

    pub fn is_lost_file(&self, path: &str) -> bool {
        self.plans().lost_files.contains(path)
    }

    pub fn is_edited<K: Kind>(&self, id: Id<K>) -> bool {
        self.plans().edits.contains(&(K::NOUN, id.get()))
    }
}
