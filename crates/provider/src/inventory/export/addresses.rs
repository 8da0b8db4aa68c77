//! What each exported object is called, and which may refer to which.

use std::any::TypeId;
use std::collections::{BTreeSet, HashMap, HashSet};

use opennebula_client::{ClusterId, DatastoreId, GroupId, HostId, NetworkId, UserId};
use tfplugin::{Member, Number, Value};

use super::Adopted;

/// Objects are known by their places in the export.
pub struct Addresses {
    /// Each object's resource type and name.
    names: Vec<(&'static str, String)>,
    by_id: HashMap<(TypeId, i64), usize>,
    by_name: HashMap<(TypeId, String), usize>,
    /// What each object refers to so far.
    references: Vec<BTreeSet<usize>>,
}

impl Addresses {
    pub fn new(objects: &[Adopted]) -> Self {
        let typed = || {
            objects
                .iter()
                .enumerate()
                .filter_map(|(place, it)| Some((it.lookup_kind.id_type?, &it.entry, place)))
        };
        Self {
            names: names(objects),
            by_id: typed()
                .map(|(ty, it, place)| ((ty, it.id.into()), place))
                .collect(),
            by_name: typed()
                .map(|(ty, it, place)| ((ty, it.name.clone()), place))
                .collect(),
            references: vec![BTreeSet::new(); objects.len()],
        }
    }

    pub fn name(&self, place: usize) -> &str {
        &self.names[place].1
    }

    pub fn of(&self, place: usize) -> String {
        format!("{}.{}", self.names[place].0, self.name(place))
    }

    /// The expression for a value of `member` that names another exported object, unless that
    /// object refers back: Terraform allows no cycle.
    pub fn reference(&mut self, from: usize, member: &Member, value: &Value) -> Option<String> {
        let named = |ty, name: &String| Some((*self.by_name.get(&(ty, name.clone()))?, "name"));
        let (to, attribute) = match (member.name, value) {
            ("owner" | "uname", Value::String(name)) => named(TypeId::of::<UserId>(), name)?,
            ("group" | "gname", Value::String(name)) => named(TypeId::of::<GroupId>(), name)?,
            _ => {
                let id = value.as_number().and_then(Number::as_i64);
                let id = id.or_else(|| value.as_str()?.parse().ok())?;
                (*self.by_id.get(&(id_type(member)?, id))?, "id")
            }
        };
        if self.reaches(to, from) {
            return None;
        }
        self.references[from].insert(to);
        Some(format!("{}.{attribute}", self.of(to)))
    }

    fn reaches(&self, start: usize, goal: usize) -> bool {
        let (mut pending, mut seen) = (vec![start], HashSet::from([start]));
        while let Some(place) = pending.pop() {
            pending.extend(
                self.references[place]
                    .iter()
                    .filter(|next| seen.insert(**next)),
            );
        }
        seen.contains(&goal)
    }
}

/// What a member refers to. A few hold IDs as text, or beside a number that means "all".
fn id_type(member: &Member) -> Option<TypeId> {
    member.id_type.or_else(|| {
        Some(match member.name {
            "cluster_ids" => TypeId::of::<ClusterId>(),
            "compatible_system_datastore" | "datastore_ids" => TypeId::of::<DatastoreId>(),
            "host_ids" => TypeId::of::<HostId>(),
            "network_id" | "vnet_ids" => TypeId::of::<NetworkId>(),
            _ => return None,
        })
    })
}

/// Each object's own name as an identifier. Where two would be alike, both get their IDs.
fn names(objects: &[Adopted]) -> Vec<(&'static str, String)> {
    let plain = |it: &Adopted| {
        (
            it.lookup_kind.resource,
            identifier(it.lookup_kind.resource, &it.entry.name),
        )
    };
    let mut uses = HashMap::new();
    for object in objects {
        *uses.entry(plain(object)).or_insert(0) += 1;
    }
    let mut taken: HashSet<_> = uses.keys().cloned().collect();
    let unique = |object: &Adopted| {
        let mut name = plain(object);
        if uses.get(&name) != Some(&1) {
            while !taken.insert(name.clone()) {
                name.1 += &format!("_{}", object.entry.full_id.replace(':', "_"));
            }
        }
        name
    };
    objects.iter().map(unique).collect()
}

fn identifier(resource: &str, name: &str) -> String {
    let name = name.to_lowercase();
    let mut words: Vec<_> = name
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    if !words
        .first()
        .is_some_and(|word| word.starts_with(char::is_alphabetic))
    {
        words.insert(0, resource.rsplit('_').next().unwrap_or(resource));
    }
    words.join("_")
}
