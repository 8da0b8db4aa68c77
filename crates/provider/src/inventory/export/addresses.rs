//! What each exported object is called, and which may refer to which.

use std::any::TypeId;
use std::collections::{BTreeSet, HashMap, HashSet};

use opennebula_client::NetworkId;

use super::Adopted;
use super::references::{Target, is_everywhere};
use crate::data_sources::{Entry, LookupKind, lookup_kinds};

/// Objects are known by their places in the export.
pub struct Addresses {
    /// Each object's resource type and name.
    names: Vec<(&'static str, String)>,
    places: HashMap<Target, usize>,
    /// The address ranges of each network.
    ranges: HashMap<usize, Vec<usize>>,
    /// What each object refers to so far.
    references: Vec<BTreeSet<usize>>,
}

impl Addresses {
    pub(super) fn new(objects: &[Adopted]) -> Self {
        let (mut places, mut ranges) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (
            place,
            Adopted {
                lookup_kind, entry, ..
            },
        ) in objects.iter().enumerate()
        {
            if let Some(ty) = lookup_kind.id_type {
                places.insert(Target::Id(ty, entry.id.into()), place);
                places.insert(Target::Name(ty, entry.name.clone()), place);
            } else if lookup_kind.resource == "opennebula_virtual_network_address_range"
                && let Some(parent) = entry.parent
                && let Some(network) =
                    places.get(&Target::Id(TypeId::of::<NetworkId>(), parent.into()))
            {
                ranges.entry(*network).or_default().push(place);
                places.insert(Target::Range(parent.into(), entry.id.into()), place);
            }
        }
        Self {
            names: names(objects.iter().map(|it| (it.lookup_kind, &it.entry))),
            places,
            ranges,
            references: vec![BTreeSet::new(); objects.len()],
        }
    }

    pub fn name(&self, place: usize) -> &str {
        &self.names[place].1
    }

    pub fn of(&self, place: usize) -> String {
        format!("{}.{}", self.names[place].0, self.name(place))
    }

    /// The expression for what names `target`, or why an ID has to stay as it is. A name is the same everywhere.
    pub fn reference(&mut self, from: usize, target: &Target) -> Result<String, Option<String>> {
        let found = self.places.get(target).copied();
        // Terraform allows no cycle.
        if let Some(to) = found.filter(|to| !self.reached_from(*to).contains(&from)) {
            self.references[from].insert(to);
            let attribute = if matches!(target, Target::Name(..)) {
                "name"
            } else {
                "id"
            };
            return Ok(format!("{}.{attribute}", self.of(to)));
        }
        let &Target::Id(ty, id) = target else {
            return Err(None);
        };
        // Other IDs count within their whole, as a disk's does.
        let noun = lookup_kinds()
            .iter()
            .find(|it| it.id_type == Some(ty))
            .ok_or(None)?
            .noun;
        Err(match found {
            Some(to) => Some(format!(
                "It names {} by its ID in this cloud, {id}, because the two refer to each other.",
                self.of(to)
            )),
            None if is_everywhere(ty, id) => None,
            None => Some(format!(
                "It names {noun} {id} by its ID in this cloud, and the export does not have that."
            )),
        })
    }

    /// The last address range of each network that an object refers to, directly or not. It needs them to lease an address.
    pub fn ranges_needed_by(&self, place: usize) -> Vec<String> {
        let reached = self
            .reached_from(place)
            .into_iter()
            .filter(|it| *it != place);
        let ranges = reached.filter_map(|network| self.ranges.get(&network)?.last());
        ranges.map(|range| self.of(*range)).collect()
    }

    /// The range before this one in its network. The server leases from them in the order that they were made in.
    pub fn range_before(&self, place: usize) -> Option<String> {
        let networks = self.references[place].iter();
        let mut neighbours = networks
            .filter_map(|it| self.ranges.get(it))
            .flat_map(|it| it.windows(2));
        neighbours
            .find(|pair| pair[1] == place)
            .map(|pair| self.of(pair[0]))
    }

    fn reached_from(&self, start: usize) -> BTreeSet<usize> {
        let (mut pending, mut seen) = (vec![start], BTreeSet::from([start]));
        while let Some(place) = pending.pop() {
            pending.extend(
                self.references[place]
                    .iter()
                    .filter(|next| seen.insert(**next)),
            );
        }
        seen
    }
}

/// Each object's own name as an identifier. Where two would be alike, both get their IDs.
pub fn names<'a>(
    objects: impl Iterator<Item = (&'static LookupKind, &'a Entry)> + Clone,
) -> Vec<(&'static str, String)> {
    let plain = |(lookup_kind, entry): (&LookupKind, &Entry)| {
        (
            lookup_kind.resource,
            identifier(lookup_kind.resource, &entry.name),
        )
    };
    let mut uses = HashMap::new();
    for object in objects.clone() {
        *uses.entry(plain(object)).or_insert(0) += 1;
    }
    let mut taken: HashSet<_> = uses.keys().cloned().collect();
    let unique = |object: (&LookupKind, &Entry)| {
        let mut name = plain(object);
        if uses.get(&name) != Some(&1) {
            while !taken.insert(name.clone()) {
                name.1 += &format!("_{}", object.1.full_id.replace(':', "_"));
            }
        }
        name
    };
    objects.map(unique).collect()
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
