//! What each exported object is called, and which may refer to which.

use std::any::TypeId;
use std::collections::{BTreeSet, HashMap, HashSet};

use opennebula_client::{GroupId, UserId};
use tfplugin::{Member, Value};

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
                .filter_map(|(place, it)| Some((it.subject.id_type?, &it.candidate, place)))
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
            (_, Value::Number(id)) => (*self.by_id.get(&(member.id_type?, id.as_i64()?))?, "id"),
            _ => return None,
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

/// Each object's own name as an identifier. Where two would be alike, both get their IDs.
fn names(objects: &[Adopted]) -> Vec<(&'static str, String)> {
    let plain = |it: &Adopted| {
        (
            it.subject.resource,
            identifier(it.subject.resource, &it.candidate.name),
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
                name.1 += &format!("_{}", object.candidate.import_id.replace(':', "_"));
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
