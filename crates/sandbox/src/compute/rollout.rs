//! How far the last change of a security group or a network has come with each of its VMs.

use std::collections::BTreeMap;

use crate::cloud::Id;
use crate::xml::Xml;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Updated,
    Outdated,
    Updating,
    Failed,
}

#[derive(Default)]
pub struct Rollout(BTreeMap<Id, Stage>);

impl Rollout {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds a VM that has the current settings, and says whether it is new.
    pub fn join(&mut self, vm: Id) -> bool {
        let is_new = !self.0.contains_key(&vm);
        self.0.entry(vm).or_insert(Stage::Updated);
        is_new
    }

    pub fn leave(&mut self, vm: Id) {
        self.0.remove(&vm);
    }

    /// Moves a VM on, if it has not left.
    pub fn set(&mut self, vm: Id, stage: Stage) {
        self.0.entry(vm).and_modify(|held| *held = stage);
    }

    /// Takes a driver's answer, and says whether it was still awaited.
    pub fn answer(&mut self, vm: Id, works: bool) -> bool {
        let is_awaited = self.0.get(&vm) == Some(&Stage::Updating);
        if is_awaited {
            self.set(vm, if works { Stage::Updated } else { Stage::Failed });
        }
        is_awaited
    }

    /// Queues every VM again, or only those that were not reached.
    pub fn restart(&mut self, only_unreached: bool) {
        for stage in self.0.values_mut() {
            if !only_unreached || *stage != Stage::Updated {
                *stage = Stage::Outdated;
            }
        }
    }

    pub fn at(&self, wanted: Stage) -> impl Iterator<Item = Id> {
        let vms = self.0.iter().filter(move |(_, stage)| **stage == wanted);
        vms.map(|(&vm, _)| vm)
    }

    pub fn write(&self, xml: &mut Xml) {
        xml.ids("UPDATED_VMS", self.at(Stage::Updated))
            .ids("OUTDATED_VMS", self.at(Stage::Outdated))
            .ids("UPDATING_VMS", self.at(Stage::Updating))
            .ids("ERROR_VMS", self.at(Stage::Failed));
    }
}
