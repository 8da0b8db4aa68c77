//! What the engine needs to know of a kind of object.

use std::any::TypeId;
use std::collections::BTreeSet;

use futures::future::BoxFuture;
use opennebula_client::kind::Call;
use opennebula_client::{Id, Kind, Object};
use tfplugin::{Member, Model, Schema, Value};

use super::{Criteria, Entry};
use crate::framework::{Operation, Result};

/// Whether a listing may come from the cache.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    Cached,
    Fresh,
}

pub type List = for<'a> fn(&'a Operation<'a>, Freshness) -> BoxFuture<'a, Result<Vec<Entry>>>;
type Amend = for<'a> fn(&'a Operation<'a>, &'a Entry, &'a mut Value) -> BoxFuture<'a, Result<()>>;

/// A kind of object that can be listed.
pub struct LookupKind {
    /// The resource that manages it. Its import says what a data source returns.
    pub resource: &'static str,
    pub noun: &'static str,
    /// The data source that finds one.
    pub singular: Option<&'static str>,
    /// The data source that finds many.
    pub plural: Option<Plural>,
    /// The resource of the object that it is a part of.
    pub parent: Option<&'static str>,
    /// The type of the arguments that refer to it.
    pub id_type: Option<TypeId>,
    /// The names of the [`Criteria`] that apply to it.
    pub offered: Vec<&'static str>,
    /// Declares the candidates' `facts`, which beat the resource's members of the same name.
    pub facts: Option<fn() -> &'static Schema>,
    /// Lists what the user may see, oldest first.
    pub list: List,
    /// The arguments and outputs that its official data sources leave null when they have no value.
    pub nullable: &'static [&'static str],
    /// Changes what a data source returns.
    pub amend: Option<Amend>,
    /// Drops from an imported state what the server chose, so that an export does not repeat it.
    pub tidy: fn(&mut Value),
}

pub struct Plural {
    pub name: &'static str,
    /// The output that holds the list.
    pub attribute: &'static str,
    /// What the list can be sorted by. With none, it is in the order of creation.
    pub sort_keys: &'static [&'static str],
    /// What the official provider's `order` does here, if it has that and `sort_on`.
    pub order: Option<Direction>,
    /// Changes each object in the list.
    pub amend: fn(&mut Value),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    AsItReads,
    Reversed,
}

impl LookupKind {
    /// Something that has no criteria.
    pub fn bare(resource: &'static str, noun: &'static str, list: List) -> Self {
        Self {
            resource,
            noun,
            singular: None,
            plural: None,
            parent: None,
            id_type: None,
            offered: Vec::new(),
            facts: None,
            list,
            nullable: &[],
            amend: None,
            tidy: |_| {},
        }
    }

    /// The objects in `K`'s pool.
    pub fn pooled<K: Kind>(resource: &'static str, list: List) -> Self {
        let lookup_kind = Self {
            id_type: Some(TypeId::of::<Id<K>>()),
            ..Self::bare(resource, K::NOUN, list)
        };
        let lookup_kind = lookup_kind.offering(&[
            "id",
            "name",
            "name_regex",
            "labels",
            "tags",
            "tags_any",
            "tags_none",
        ]);
        lookup_kind.offering(if K::supports(Call::Own) {
            &["owner", "group"]
        } else {
            &[]
        })
    }

    /// Something inside the objects of the resource `parent`.
    pub fn part(
        resource: &'static str,
        noun: &'static str,
        parent: &'static str,
        list: List,
    ) -> Self {
        Self {
            parent: Some(parent),
            ..Self::bare(resource, noun, list)
        }
    }

    pub fn offering(mut self, criteria: &[&'static str]) -> Self {
        self.offered.extend(criteria);
        self
    }

    /// Gives it a data source with its resource's name.
    pub fn with_data_source(self) -> Self {
        Self {
            singular: Some(self.resource),
            ..self
        }
    }

    pub fn with_facts<F: Model>(self) -> Self {
        Self {
            facts: Some(F::schema),
            ..self
        }
    }

    /// Whether it stands for all of its resource's objects, as the current user does not.
    pub fn is_primary(&self) -> bool {
        self.singular.is_none_or(|name| name == self.resource)
    }

    /// Whether the candidate, or what it is a part of, is among these resources and IDs.
    pub fn is_among(&self, entry: &Entry, objects: &BTreeSet<(&'static str, u32)>) -> bool {
        let whole = self.parent.zip(entry.parent);
        objects.contains(&whole.unwrap_or((self.resource, entry.id)))
    }

    /// A top-level member of one of its data sources.
    pub fn declare(&self, member: Member) -> Member {
        match self.nullable.contains(&member.name) {
            true => member.nullable(),
            false => member,
        }
    }

    pub fn offers(&self, criterion: &str) -> bool {
        self.offered.contains(&criterion)
    }

    pub fn criteria(&self) -> impl Iterator<Item = &'static Member> {
        let all = Criteria::schema().members.iter();
        all.filter(|member| self.offers(member.name))
    }
}

/// Whatever `candidates` makes of each object in `K`'s pool.
pub fn from_pool<'a, K: Kind, I: IntoIterator<Item = Entry> + 'a>(
    op: &'a Operation<'a>,
    freshness: Freshness,
    entries: fn(&Object<K>) -> I,
) -> BoxFuture<'a, Result<Vec<Entry>>> {
    Box::pin(async move {
        let pool = match freshness {
            Freshness::Cached => op.pool().await?,
            Freshness::Fresh => op.fresh_pool().await?.into(),
        };
        Ok(pool.iter().flat_map(entries).collect())
    })
}
