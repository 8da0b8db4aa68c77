//! The tree of snapshots of a disk or an image.

use std::collections::BTreeMap;

use crate::cloud::{Id, join_ids, now};
use crate::template::Vector;
use crate::xml::Xml;

#[derive(Clone, Default)]
pub struct Snapshots {
    taken: BTreeMap<Id, Snapshot>,
    active: Option<Id>,
    next_id: Id,
}

#[derive(Clone)]
struct Snapshot {
    name: String,
    size: i64,
    date: u64,
    parent: Option<Id>,
}

impl Snapshots {
    pub fn is_empty(&self) -> bool {
        self.taken.is_empty()
    }

    pub fn total_size(&self) -> i64 {
        self.taken
            .values()
            .map(|snapshot| snapshot.size)
            .fold(0, i64::saturating_add)
    }

    pub fn next_id(&self) -> Id {
        self.next_id
    }

    pub fn take(&mut self, name: String, size: i64) {
        self.taken.insert(
            self.next_id,
            Snapshot {
                name,
                size,
                date: now(),
                parent: self.active,
            },
        );
        self.active = Some(self.next_id);
        self.next_id += 1;
    }

    pub fn check_exists(&self, id: Id) -> Result<(), &'static str> {
        if self.taken.contains_key(&id) {
            Ok(())
        } else {
            Err("Snapshot does not exist")
        }
    }

    pub fn check_removable(&self, id: Id) -> Result<(), &'static str> {
        self.check_exists(id)?;
        match self.children(id).count() {
            2.. => Err("Cannot delete snapshot with more than one children"),
            1 if self.active == Some(id) => Err("Cannot delete the active snapshot with children"),
            _ => Ok(()),
        }
    }

    /// Its parent takes its place.
    pub fn remove(&mut self, id: Id) {
        let Some(removed) = self.taken.remove(&id) else {
            return;
        };
        let links = self.taken.values_mut().map(|snapshot| &mut snapshot.parent);
        for link in links
            .chain([&mut self.active])
            .filter(|link| **link == Some(id))
        {
            *link = removed.parent;
        }
    }

    pub fn revert(&mut self, id: Id) {
        self.active = Some(id);
    }

    pub fn rename(&mut self, id: Id, name: &str) {
        if let Some(snapshot) = self.taken.get_mut(&id) {
            snapshot.name = name.into();
        }
    }

    fn children(&self, id: Id) -> impl Iterator<Item = Id> {
        self.taken
            .iter()
            .filter(move |(_, snapshot)| snapshot.parent == Some(id))
            .map(|(&child, _)| child)
    }

    pub fn write(&self, xml: &mut Xml, disk: Option<Id>) {
        xml.element("SNAPSHOTS", |xml| {
            xml.cdata("ALLOW_ORPHANS", "NO").cdata("CURRENT_BASE", -1);
            if let Some(disk) = disk {
                xml.cdata("DISK_ID", disk);
            }
            xml.cdata("NEXT_SNAPSHOT", self.next_id);
            for (&id, snapshot) in &self.taken {
                let active = if self.active == Some(id) { "YES" } else { "" };
                let optional = [
                    ("ACTIVE", active),
                    ("CHILDREN", &join_ids(self.children(id))),
                    ("NAME", &snapshot.name),
                ];
                let mut vector: Vector = optional
                    .into_iter()
                    .filter(|(_, value)| !value.is_empty())
                    .collect();
                vector
                    .set("DATE", snapshot.date)
                    .set("ID", id)
                    .set("SIZE", snapshot.size);
                vector
                    .set("PARENT", snapshot.parent.unwrap_or(-1))
                    .write(xml, "SNAPSHOT");
            }
        });
    }
}
