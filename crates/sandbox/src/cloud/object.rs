//! Pools, and the traits through which the shared methods work on any kind of object.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use super::{Cloud, Failure, Kind, Meta, Session, Target, check_name};
use crate::template::Template;
use crate::xml::Xml;

pub type Id = i32;

/// Reads a list such as `"0,100"`, skipping what is not a number.
pub fn id_list(text: &str) -> BTreeSet<Id> {
    text.split(',')
        .filter_map(|id| id.trim().parse().ok())
        .collect()
}

pub fn join_ids(ids: impl IntoIterator<Item = impl Display>) -> String {
    ids.into_iter()
        .map(|id| id.to_string())
        .collect::<Vec<_>>()
        .join(",")
}

/// Where a kind of object lives. Implemented by [`stored!`].
pub trait Stored: Sized + 'static {
    const KIND: Kind;
    fn pool(cloud: &Cloud) -> &Pool<Self>;
    fn pool_mut(cloud: &mut Cloud) -> &mut Pool<Self>;
    fn meta(&self) -> &Meta;
    fn meta_mut(&mut self) -> &mut Meta;
}

/// `stored!(Image, Kind::Image, compute.images)`, for a type with a field `meta`.
macro_rules! stored {
    ($type:ty, $kind:expr, $($field:ident).+) => {
        impl $crate::cloud::Stored for $type {
            const KIND: $crate::cloud::Kind = $kind;

            fn pool(cloud: &$crate::cloud::Cloud) -> &$crate::cloud::Pool<Self> {
                &cloud.$($field).+
            }

            fn pool_mut(cloud: &mut $crate::cloud::Cloud) -> &mut $crate::cloud::Pool<Self> {
                &mut cloud.$($field).+
            }

            fn meta(&self) -> &$crate::cloud::Meta {
                &self.meta
            }

            fn meta_mut(&mut self) -> &mut $crate::cloud::Meta {
                &mut self.meta
            }
        }
    };
}
pub(crate) use stored;

/// Who is reading an object, and how.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub cloud: &'a Cloud,
    pub session: &'a Session,
    /// True in a pool listing, where some kinds show less.
    pub listing: bool,
    pub decrypt: bool,
}

impl View<'_> {
    /// A template, decrypted if the reader asked for that and may have it.
    pub fn reveal<'t, T: Object>(&self, template: &'t Template) -> Cow<'t, Template> {
        let mut shown = Cow::Borrowed(template);
        if self.decrypt {
            shown.to_mut().decrypt(T::ENCRYPTED);
        }
        shown
    }

    pub fn write_template<T: Object>(&self, xml: &mut Xml, root: &str, template: &Template) {
        self.reveal::<T>(template).write(xml, root);
    }
}

/// What differs between kinds in the methods that they share.
pub trait Object: Stored {
    /// Attributes, `NAME` or `VECTOR/KEY`, that only an administrator may set.
    const RESTRICTED: &[&str] = &[];
    /// Attributes that are stored encrypted.
    const ENCRYPTED: &[&str] = &[];
    const NAMES: Names = Names::UniquePerOwner;

    /// Writes what is inside the object's root element.
    fn write(&self, view: &View, xml: &mut Xml);

    /// What authorisation needs to know. Kinds that live in clusters add them.
    fn target(&self, _cloud: &Cloud) -> Target {
        Target::of(self)
    }

    /// Checks and stores the template that `update` has made by merging or replacing.
    fn set_template(
        cloud: &mut Cloud,
        _session: &Session,
        id: Id,
        template: Template,
    ) -> Result<(), Failure> {
        cloud.get_mut::<Self>(id)?.meta_mut().template = template;
        Ok(())
    }

    /// Runs before `chown` changes the owner and group to these, and may refuse.
    fn before_chown(
        _cloud: &mut Cloud,
        _session: &Session,
        _id: Id,
        _uid: Id,
        _gid: Id,
    ) -> Result<(), Failure> {
        Ok(())
    }

    fn after_rename(_cloud: &mut Cloud, _id: Id) {}
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Names {
    Repeatable,
    UniquePerOwner,
    Unique,
}

#[derive(Clone)]
pub struct Pool<T> {
    objects: BTreeMap<Id, T>,
    next_id: Id,
}

impl<T: Stored> Pool<T> {
    /// A pool that holds `built_in` under the IDs from 0, and numbers later objects from `next_id`.
    pub fn new(built_in: impl IntoIterator<Item = T>, next_id: Id) -> Self {
        let mut pool = Self::default();
        for object in built_in {
            pool.add(object);
        }
        Self { next_id, ..pool }
    }

    pub fn next_id(&self) -> Id {
        self.next_id
    }

    /// Notes a creation that failed late. The server takes the ID back, unless it is the very first.
    pub fn abandon_id(&mut self) {
        self.next_id = self.next_id.max(1);
    }

    /// Puts back an object that was removed.
    pub fn restore(&mut self, object: T) {
        self.objects.insert(object.meta().id, object);
    }

    /// Gives an object the next ID and stores it.
    pub fn add(&mut self, mut object: T) -> Id {
        let id = self.next_id;
        self.next_id += 1;
        object.meta_mut().id = id;
        self.objects.insert(id, object);
        id
    }

    pub fn get(&self, id: Id) -> Option<&T> {
        self.objects.get(&id)
    }

    pub fn get_mut(&mut self, id: Id) -> Option<&mut T> {
        self.objects.get_mut(&id)
    }

    pub fn remove(&mut self, id: Id) -> Option<T> {
        self.objects.remove(&id)
    }

    /// Oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> {
        self.objects.values()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.objects.values_mut()
    }
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self {
            objects: BTreeMap::new(),
            next_id: 0,
        }
    }
}

impl<T: Object> Pool<T> {
    /// The object that keeps the user `uid` from giving this name to another.
    pub fn named(&self, name: &str, uid: Id) -> Option<&T> {
        if T::NAMES == Names::Repeatable {
            return None;
        }
        self.iter().find(|object| {
            object.meta().name == name && (T::NAMES == Names::Unique || object.meta().uid == uid)
        })
    }

    /// Checks that a name is valid and free for a new object of the user `uid`.
    pub fn check_new_name(&self, name: &str, uid: Id) -> Result<(), String> {
        check_name(name)?;
        match self.named(name, uid) {
            Some(other) => Err(format!(
                "NAME is already taken by {} {}.",
                T::KIND.label(),
                other.meta().id
            )),
            None => Ok(()),
        }
    }
}
