//! How far the last change of a security group or a network has come with each of its VMs.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::cloud::Id;
use crate::xml::Xml;

/// The server takes a VM off one list, starts its driver, and only then puts it on the next.
const UNLISTED: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Updated,
    Outdated,
    Updating,
    Failed,
}

#[derive(Clone, Default)]
pub struct Rollout {
    stages: BTreeMap<Id, Stage>,
    /// The VM whose turn it is, and since when.
    turn: Option<(Id, Instant)>,
}

impl Rollout {
    pub fn is_empty(&self) -> bool {
        self.stages.is_empty()
    }

    /// Adds a VM that has the current settings, and says whether it is new.
    pub fn join(&mut self, vm: Id) -> bool {
        let is_new = !self.stages.contains_key(&vm);
        self.stages.entry(vm).or_insert(Stage::Updated);
        is_new
    }

    pub fn leave(&mut self, vm: Id) {
        self.stages.remove(&vm);
    }

    /// Moves a VM on, if it has not left.
    pub fn set(&mut self, vm: Id, stage: Stage) {
        self.stages.entry(vm).and_modify(|held| *held = stage);
    }

    /// Like [`Self::set`], for the VM whose turn has come.
    pub fn take_turn(&mut self, vm: Id, stage: Stage) {
        self.set(vm, stage);
        self.turn = Some((vm, Instant::now()));
    }

    /// Takes a driver's answer, and says whether it was still awaited.
    pub fn answer(&mut self, vm: Id, works: bool) -> bool {
        let is_awaited = self.stages.get(&vm) == Some(&Stage::Updating);
        if is_awaited {
            self.set(vm, if works { Stage::Updated } else { Stage::Failed });
        }
        is_awaited
    }

    /// Queues every VM again, or only those that were not reached.
    pub fn restart(&mut self, only_unreached: bool) {
        for stage in self.stages.values_mut() {
            if !only_unreached || *stage != Stage::Updated {
                *stage = Stage::Outdated;
            }
        }
    }

    pub fn at(&self, wanted: Stage) -> impl Iterator<Item = Id> {
        let vms = self
            .stages
            .iter()
            .filter(move |(_, stage)| **stage == wanted);
        vms.map(|(&vm, _)| vm)
    }

    pub fn write(&self, xml: &mut Xml) {
        let is_listed = |vm: &Id| {
            self.turn
                .is_none_or(|(id, since)| id != *vm || since.elapsed() > UNLISTED)
        };
        xml.ids("UPDATED_VMS", self.at(Stage::Updated))
            .ids("OUTDATED_VMS", self.at(Stage::Outdated))
            .ids("UPDATING_VMS", self.at(Stage::Updating).filter(is_listed))
            .ids("ERROR_VMS", self.at(Stage::Failed));
    }
}
