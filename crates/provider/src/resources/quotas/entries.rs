//! Quotas as the server keeps them: an entry of limits for each datastore, network or image, one for
//! all VMs, and one for each set of clusters.

use std::collections::BTreeSet;

use opennebula_client::{Element, Id, Kind, Object, Template, Vector};
use tfplugin::{Attr, Diagnostic, Diagnostics, Model, Value};

use super::model::{Limits, PciQuota};
use crate::framework::{Operation, Result, codec};

pub const DEFAULT: &str = "-1";
pub const UNLIMITED: &str = "-2";
const CLUSTERS: &str = "CLUSTER_IDS";

/// What an entry is about: its section, and the IDs that it names.
fn subject(entry: &Vector) -> (&str, BTreeSet<&str>) {
    let ids = entry.get("ID").or(entry.get(CLUSTERS)).unwrap_or_default();
    let ids = ids.split(',').map(str::trim).filter(|id| !id.is_empty());
    (entry.name(), ids.collect())
}

fn is_per_cluster(entry: &Vector) -> bool {
    entry.get(CLUSTERS).is_some_and(|ids| !ids.is_empty())
}

fn limits(entry: &Vector) -> impl Iterator<Item = (&str, &str)> {
    entry
        .iter()
        .filter(|(key, _)| !["ID", CLUSTERS].contains(key))
}

/// Whether a limit is one that every block of its kind sets. Newer servers have more.
fn is_declared(entry: &Vector, key: &str) -> bool {
    let mut sections = codec::keyed(Limits::schema()).filter(|(name, _)| *name == entry.name());
    let block = sections.find_map(|(_, section)| section.block_schema());
    block.is_some_and(|block| codec::keyed(block).any(|(declared, _)| declared == key))
}

/// Whether the server stores two limits alike: in 32 bits, to two decimals.
fn is_same(entry: &Vector, a: &str, b: &str) -> bool {
    let stored = |limit: &str| match limit {
        UNLIMITED if is_per_cluster(entry) => "-1.00".to_owned(),
        _ => format!("{:.2}", limit.parse().unwrap_or(f32::NAN)),
    };
    stored(a) == stored(b)
}

fn find<'a>(entries: &'a Template, like: &Vector) -> Option<&'a Vector> {
    entries
        .all_vectors()
        .find(|entry| subject(entry) == subject(like))
}

/// The entries of a user or a group, without their usage.
pub fn held<K: Kind>(holder: &Object<K>) -> Template {
    held_in(holder.xml())
}

pub fn held_in(description: &Element) -> Template {
    let mut entries = Template::new();
    for (section, _) in codec::keyed(Limits::schema()) {
        for entry in description.all(&format!("{section}_QUOTA/{section}")) {
            let mut entry = Vector::from(entry);
            entry.retain(|key, _| !key.ends_with("_USED"));
            if !entry.is_empty() {
                entries.push(entry);
            }
        }
    }
    entries
}

/// Whether any quota of the user or group limits something.
pub fn has_limits<K: Kind>(holder: &Object<K>) -> bool {
    limiting(&held(holder)).next().is_some()
}

/// The entries that limit something. Usage alone makes others appear.
pub fn limiting(held: &Template) -> impl Iterator<Item = &Vector> {
    held.all_vectors().filter(|entry| {
        let is_known = |key| is_declared(entry, key) || PciQuota::has(key);
        limits(entry).any(|(key, limit)| is_known(key) && !is_same(entry, limit, DEFAULT))
    })
}

/// Those entries as an import takes them: with their limits on PCI devices only if one of them is set.
pub fn imported(held: &Template) -> impl Iterator<Item = Vector> {
    limiting(held).map(|entry| {
        let limits_pci =
            limits(entry).any(|(key, limit)| PciQuota::has(key) && !is_same(entry, limit, DEFAULT));
        let mut entry = entry.clone();
        entry.retain(|key, _| limits_pci || !PciQuota::has(key));
        entry
    })
}

/// Each expected entry as the server has it. One that is missing has every limit at its default.
pub fn observe(expected: &Template, held: &Template) -> Template {
    let mut observed = Template::new();
    for wanted in expected.all_vectors() {
        // The official provider records quotas of clusters as further quotas of all VMs.
        if find(&observed, wanted).is_some() {
            continue;
        }
        let (mut entry, found) = (wanted.clone(), find(held, wanted));
        for (key, limit) in limits(wanted) {
            let found = found.and_then(|found| found.get(key)).unwrap_or(DEFAULT);
            if !is_same(wanted, limit, found) {
                entry.set(key, found);
            }
        }
        observed.push(entry);
    }
    observed
}

/// Lifts the entries that only `before` has, and sets those of `after`.
pub async fn apply<K: Kind>(
    op: &Operation<'_>,
    holder: &Object<K>,
    before: &Template,
    after: &Template,
) -> Result<()> {
    // Two calls, since a set of clusters may overlap the one whose place it takes.
    for entries in changes(&held(holder), before, after) {
        if !entries.is_empty() {
            op.set_quotas(holder.id, &entries).await?;
        }
    }
    Ok(())
}

/// The entries to lift, and those to set. Each is whole, since the server resets what is left out.
pub fn changes(held: &Template, before: &Template, after: &Template) -> [Template; 2] {
    let was_ours =
        |entry: &Vector, key: &str| find(before, entry).is_some_and(|ours| ours.get(key).is_some());
    let is_dropped =
        |entry: &&Vector| find(before, entry).is_some() && find(after, entry).is_none();
    let lifted = limiting(held).filter(is_dropped).map(|entry| {
        let mut lifted = entry.clone();
        for (key, _) in limits(entry) {
            if is_per_cluster(entry) || is_declared(entry, key) || was_ours(entry, key) {
                lifted.set(key, DEFAULT);
            }
        }
        lifted
    });
    let with_dropped_limits = |wanted: &Vector| {
        let dropped = find(before, wanted).into_iter().flat_map(limits);
        let mut entry = wanted.clone();
        entry.extend(
            dropped
                .filter(|(key, _)| wanted.get(key).is_none())
                .map(|(key, _)| (key, DEFAULT)),
        );
        entry
    };
    let after: Template = after.all_vectors().map(with_dropped_limits).collect();
    let observed = observe(&after, held);
    let changed = after
        .all_vectors()
        .filter(|wanted| find(&observed, wanted) != Some(wanted));
    let set = changed.map(|wanted| {
        let mut entry = wanted.clone();
        let others = find(held, wanted).into_iter().flat_map(limits);
        entry.extend(others.filter(|(key, _)| wanted.get(key).is_none()));
        entry
    });
    [lifted.collect(), set.collect()]
}

/// No two blocks may be about the same thing. A block whose subject is unknown has no rival yet.
pub fn validate<M: Model>(sets: &[M], diagnostics: &mut Diagnostics) {
    let sets: Vec<_> = sets.iter().map(M::to_value).collect();
    for (_, section) in codec::keyed(M::schema()) {
        let mut seen = BTreeSet::new();
        for block in sets.iter().flat_map(|set| set.get(section.name).items()) {
            let number = |id: &Value| id.as_number().map(ToString::to_string);
            let subjects: Vec<_> = match (number(block.get("id")), block.get("cluster_ids")) {
                (Some(id), _) => vec![format!("the ID {id}")],
                (_, Value::List(ids)) => {
                    let ids = ids.iter().filter_map(number);
                    ids.map(|id| format!("cluster {id}")).collect()
                }
                (_, Value::Null) if section.key == Some("VM") => vec!["all VMs".to_owned()],
                _ => Vec::new(),
            };
            for subject in subjects {
                if !seen.insert(subject.clone()) {
                    let name = section.name;
                    let detail = format!("Two `{name}` blocks are about {subject}. Merge them.");
                    let summary = "Conflicting quotas";
                    diagnostics.push(Diagnostic::error(summary, detail));
                }
            }
        }
    }
}

/// The server exempts oneadmin and its group, both of which have the ID 0.
pub fn is_exempt<K>(holder: Attr<Id<K>>) -> bool {
    holder.value().is_some_and(|id| id.get() == 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(held: &str, before: &str, after: &str, expected: [&str; 2]) {
        let parse = |text: &str| text.parse::<Template>().unwrap();
        let found = changes(&parse(held), &parse(before), &parse(after));
        assert_eq!(found, expected.map(parse));
    }

    #[test]
    fn what_the_server_rounded_is_not_sent_again() {
        let wanted = "VM=[CPU=0.333, MEMORY=123456789]";
        check("VM=[CPU=0.33, MEMORY=123456792]", wanted, wanted, ["", ""]);
        let wanted = r#"VM=[CLUSTER_IDS="100,0", CPU=-1, VMS=1]"#;
        let held = r#"VM=[CLUSTER_IDS="0,100", CPU=-2, VMS=1]"#;
        check(held, wanted, wanted, ["", ""]);
        check("", "", "IMAGE=[ID=1, RVMS=-1]", ["", ""]);
    }

    #[test]
    fn our_limit_on_devices_goes_with_its_block() {
        let ours = "VM=[PCI_DEV=0, VMS=1]";
        check(ours, ours, "VM=[VMS=1]", ["", "VM=[VMS=1, PCI_DEV=-1]"]);
        check(ours, ours, "", ["VM=[PCI_DEV=-1, VMS=-1]", ""]);
    }

    #[test]
    fn other_peoples_limits_survive() {
        let held = "VM=[PCI_DEV=2, VMS=1] IMAGE=[ID=1, RVMS=1]";
        check(
            held,
            "VM=[VMS=1]",
            "VM=[VMS=3]",
            ["", "VM=[VMS=3, PCI_DEV=2]"],
        );
        check(held, "VM=[VMS=1]", "", ["VM=[PCI_DEV=2, VMS=-1]", ""]);
    }
}
