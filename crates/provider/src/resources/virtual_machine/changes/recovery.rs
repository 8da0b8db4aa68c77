//! After a step has failed, puts back what the update took.

use opennebula_client::Vector;
use opennebula_runtime::vm::device::{DeviceKind, describe, id_of};
use opennebula_runtime::vm::hotplug::find_marked;
use opennebula_runtime::vm::{Power, hotplug};
use opennebula_runtime::{marker, vm};

use super::leases;
use super::run::Runner;
use super::step::{Action, Owner};
use crate::framework::{Failure, Result};
use crate::resources::virtual_machine::restart;

impl Runner<'_> {
    /// The template's devices that were attached in place of blocks' devices, while all of those are still there.
    /// No block stands for them, so taking the edit back would leave them.
    fn new_for_template(&self) -> Vec<Vector> {
        let steps = || self.changes.steps.iter().map(|step| &step.action);
        let is_discard = |action: &Action| matches!(action, Action::Detach { put_back: None, .. });
        if steps().take(self.completed).any(is_discard) {
            return Vec::new();
        }
        // An alias goes before its NIC.
        let attached = steps().rev().filter_map(|action| match action {
            Action::Attach(it) if it.owner == Owner::Template && it.succeeds.is_empty() => {
                find_marked(&self.vm, &it.request)
            }
            _ => None,
        });
        attached.cloned().collect()
    }

    async fn put_back(&mut self, old: &Vector, mut request: Vector) -> Result<()> {
        let parent = old.parsed("PARENT_ID").and_then(|id| self.successor_of(id));
        request.extend(
            parent
                .and_then(|nic| nic.get("NAME"))
                .map(|name| ("PARENT", name)),
        );
        let held = hotplug::attach(self.op, &mut self.vm, &request).await?;
        match id_of(&held).zip(old.parsed("SIZE")) {
            Some((disk, size)) if Some(size) > held.parsed("SIZE") => {
                Ok(hotplug::grow(self.op, &mut self.vm, disk, size).await?)
            }
            _ => Ok(()),
        }
    }

    /// The NIC that the one with this ID has become by being attached again, perhaps under another name.
    fn successor_of(&self, id: u32) -> Option<&Vector> {
        let is_it = |old: &Vector| DeviceKind::of(old) == DeviceKind::Nic && id_of(old) == Some(id);
        self.changes
            .steps
            .iter()
            .find_map(|step| match &step.action {
                Action::Attach(it) if it.succeeds.iter().any(is_it) => {
                    find_marked(&self.vm, &it.request)
                }
                Action::Detach {
                    held,
                    put_back: Some(request),
                } if is_it(held) => find_marked(&self.vm, request),
                _ => None,
            })
    }

    /// Brings back the devices and the power state that the failed update took, and says how that went.
    pub(super) async fn recover(&mut self, mut failure: Failure) -> Failure {
        let op = self.op;
        let is_at_rest = vm::wait_until_at_rest(op, self.vm.id)
            .await
            .map(|vm| self.vm = vm)
            .is_ok();
        for held in self.new_for_template() {
            if let Err(second) = self.detach(&held).await {
                failure = failure.also(second.cause());
            }
        }
        let mut lost = leases::lost(op.cx);
        // A NIC comes before its aliases.
        self.detached.sort_by_key(|(held, _)| DeviceKind::of(held));
        for (held, request) in std::mem::take(&mut self.detached) {
            let is_it = |other: &Vector| {
                let kind = DeviceKind::of(held);
                [kind.id_key(), kind.fixed_key(), marker::KEY]
                    .iter()
                    .all(|key| other.get(key) == held.get(key))
            };
            if is_at_rest && self.vm.template.vectors(held.name()).any(is_it) {
                continue;
            }
            let device = describe(held);
            failure = match self.put_back(held, request.clone()).await {
                Ok(()) => failure.also(format!("The old {device} was put back.")),
                Err(second) => {
                    lost.push(held.clone());
                    failure.also(format!("The old {device} could not be put back, and the next apply asks for it again. {}", second.cause()))
                }
            };
        }
        self.lease_guard = None;
        leases::note_lost(op.cx, &lost);
        for edit in std::mem::take(&mut self.unrecorded) {
            if let Err(second) =
                hotplug::edit_nic(op, &mut self.vm, &edit.held, &edit.wanted, &edit.held).await
            {
                let nic = describe(&edit.held);
                failure = failure.also(format!(
                    "The {nic} keeps its new security groups and limits. {}",
                    Failure::from(second).cause()
                ));
            }
        }
        let (made, _) = self.changes.steps.split_at(self.completed);
        let has_switched = made
            .iter()
            .any(|it| matches!(it.action, Action::SetPower(_)));
        if let Some(goal) = self.final_power()
            && has_switched
            && self.completed + 1 < self.changes.steps.len()
        {
            match vm::set_power_state(op, &mut self.vm, goal, self.shutdown).await {
                Ok(()) => restart::set_resume_pending(op.cx, false),
                Err(second) => {
                    failure = failure.also(format!(
                        "It is not {} either. {}",
                        goal.name(),
                        Failure::from(second).cause()
                    ))
                }
            }
        } else if let Some(goal) = self.final_power()
            && self.changes.is_for_attachment
            && goal != Power::Running
        {
            let state = goal.name();
            failure = failure.also(format!(
                "The VM may be left running, since this change had to start it. Set `desired_state = \"{state}\"` on it to take it back."
            ));
        }
        failure
    }
}
