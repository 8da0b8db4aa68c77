//! What a cloud has that no state knows.

use std::any::TypeId;
use std::collections::{HashMap, HashSet};

use opennebula_client::kind;
use opennebula_runtime::marker;
use tfplugin::{Plugin, Presence, Result, Value};

use super::export::{addresses::names, files::import, selection};
use super::{Inventory, LeftOut};
use crate::data_sources::{Entry, LookupKind, lookup_kinds};
use crate::framework::{Failure, Operation};
use crate::resources;

const RANGE: &str = "opennebula_virtual_network_address_range";
/// The resources that own the objects which their outputs name.
const COMPOUNDS: [&str; 2] = ["opennebula_backup_restore", "opennebula_marketplace_export"];

/// The objects that some states manage.
pub struct Managed {
    plugin: Plugin,
    objects: HashSet<(Pool, String)>,
}

/// Two resources can manage one object, as a router's instance is a VM too.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Pool {
    OfIds(TypeId),
    OfResource(&'static str),
}

/// What an audit found.
#[non_exhaustive]
pub struct Audit {
    /// The objects that no state knows.
    pub strays: Vec<Stray>,
    /// The kinds that could not be listed.
    pub left_out: Vec<LeftOut>,
}

/// An object that no state knows.
#[non_exhaustive]
pub struct Stray {
    /// The resource that could manage it.
    pub resource: &'static str,
    /// What it is imported by.
    pub id: String,
    /// Its name.
    pub name: String,
    /// Its kind, ID, name, owner and state, in one line.
    pub summary: String,
    /// Whether it has the marker of what this provider made.
    pub is_marked: bool,
    /// The `import` block for it.
    pub import: String,
}

impl Pool {
    fn of(lookup_kind: &LookupKind) -> Self {
        match (lookup_kind.id_type, lookup_kind.resource) {
            (Some(ty), _) => Self::OfIds(ty),
            (_, "opennebula_virtual_router_instance") => {
                Self::OfIds(TypeId::of::<opennebula_client::Id<kind::Vm>>())
            }
            (_, resource) => Self::OfResource(resource),
        }
    }
}

impl Default for Managed {
    fn default() -> Self {
        Self {
            plugin: resources::plugin(),
            objects: HashSet::new(),
        }
    }
}

impl Managed {
    /// Adds an instance of a resource, by the JSON of its attributes. Other providers' are ignored.
    pub fn add(&mut self, resource: &str, attributes: &str) -> Result<()> {
        let Ok(schema) = self.plugin.resource_schema(resource) else {
            return Ok(());
        };
        let state = self.plugin.upgrade(resource, attributes.as_bytes())?;
        if let Some(lookup_kind) = lookup_kinds().iter().find(|it| it.resource == resource) {
            // The ID of a VM's part has the VM's in it already.
            let id = self.plugin.import_id(resource, &state)?;
            let inline = state.get("ar").items().iter();
            for range in inline.filter_map(|range| range.get("id").as_str()) {
                (self.objects).insert((Pool::OfResource(RANGE), format!("{id}:{range}")));
            }
            self.objects.insert((Pool::of(lookup_kind), id));
        }
        let outputs = schema
            .members
            .iter()
            .filter(|it| it.presence == Presence::Output);
        for output in outputs.filter(|_| COMPOUNDS.contains(&resource)) {
            let value = state.get(output.name);
            let ids = value.entries().map(|(_, id)| id).chain([value]);
            for (ty, id) in ids.filter_map(|id| output.id_type.zip(id.as_number())) {
                self.objects.insert((Pool::OfIds(ty), id.to_string()));
            }
        }
        Ok(())
    }

    fn has(&self, (lookup_kind, entry): &Listed) -> bool {
        (self.objects).contains(&(Pool::of(lookup_kind), entry.full_id.clone()))
    }
}

type Listed = (&'static LookupKind, Entry);

impl Inventory {
    /// The objects that this provider made and `managed` lacks, and with `unmarked_too` all others that it lacks.
    pub async fn audit(&self, managed: &Managed, unmarked_too: bool) -> Result<Audit> {
        let explain = |failure: Failure| failure.explain("audit", "the cloud");
        let op = Operation::new(&self.cx).map_err(explain)?;
        let everything = Value::Map(Default::default());
        let (listed, left_out) = selection::select(&op, &[], &everything)
            .await
            .map_err(explain)?;
        let originals = originals(&listed, managed);
        let is_marked = |(lookup_kind, entry): &Listed| {
            let original = entry.marker.as_deref().and_then(|it| originals.get(it));
            original.is_some_and(|(kind, first)| {
                kind.resource == lookup_kind.resource
                    && (first.full_id == entry.full_id || is_twin(first, entry))
            })
        };
        // Other parts can be written inside their whole's resource, where no state has their IDs.
        let stands_alone = |it: &LookupKind| it.parent.is_none() || it.resource == RANGE;
        let strays: Vec<_> = (listed.iter())
            .filter(|it| !managed.has(it))
            .filter(|it| is_marked(it) || (unmarked_too && stands_alone(it.0)))
            .collect();
        let names = names(
            strays
                .iter()
                .map(|(lookup_kind, entry)| (*lookup_kind, entry)),
        );
        let stray = |(object, (resource, name)): (&&Listed, (&'static str, String))| {
            let (lookup_kind, entry) = object;
            Stray {
                resource,
                id: entry.full_id.clone(),
                name: entry.name.clone(),
                summary: format!("{}, {}", lookup_kind.noun, **entry),
                is_marked: is_marked(object),
                import: import(format!("{resource}.{name}"), &entry.full_id).render(""),
            }
        };
        Ok(Audit {
            strays: strays.iter().zip(names).map(stray).collect(),
            left_out,
        })
    }
}

/// The object that each of this provider's markers was made for. A VM gets its template's too, and a
/// clone its source's, so it is the one that a state has, or else the oldest.
fn originals<'a>(listed: &'a [Listed], managed: &Managed) -> HashMap<&'a str, &'a Listed> {
    let mut oldest_first: Vec<_> = listed.iter().collect();
    oldest_first.sort_by_key(|it| (!managed.has(it), it.1.created));
    let mut originals = HashMap::new();
    for object in oldest_first {
        if let Some(mark) = object
            .1
            .marker
            .as_deref()
            .filter(|it| marker::is_random(it))
        {
            originals.entry(mark).or_insert(object);
        }
    }
    originals
}

/// Whether one create made both, because it was delivered twice.
fn is_twin(first: &Entry, other: &Entry) -> bool {
    first.parent == other.parent && (first.parent.is_some() || first.name == other.name)
}
