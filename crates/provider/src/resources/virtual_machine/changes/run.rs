//! Runs a change set.

use opennebula_client::{Vector, VmAction};
use opennebula_runtime::vm;
use opennebula_runtime::vm::device::{DeviceKind, describe, id_of};
use opennebula_runtime::vm::hotplug::find_marked;
use opennebula_runtime::vm::placement::{self, Destination};
use opennebula_runtime::vm::{Power, Shutdown, Vm, hotplug};

use super::step::{Action, Attach, NicEdit, Owner};
use super::{ChangeSet, leases};
use crate::arguments::warn_of_idle_driver;
use crate::framework::{Failure, LeaseTurn, Operation, Result};
use crate::resources::virtual_machine::boot::Bootable;
use crate::resources::virtual_machine::configuration::Reconfiguration;
use crate::resources::virtual_machine::devices::assignment::Assignment;
use crate::resources::virtual_machine::devices::kind::BlockKind;
use crate::resources::virtual_machine::placement::deployment_failure;
use crate::resources::virtual_machine::{capacity, restart};

pub struct Runner<'a> {
    pub(super) op: &'a Operation<'a>,
    pub(super) changes: &'a ChangeSet,
    /// The VM as it was last seen.
    pub vm: Vm,
    /// How it is powered off and rebooted.
    pub shutdown: Shutdown,
    /// Where it starts if it is on no host. With none, the scheduler chooses.
    pub destination: Option<Destination>,
    pub sections: Reconfiguration,
    /// How many steps have been completed.
    pub completed: usize,
    /// The devices that are detached to make room, each with the request that puts it back.
    pub(super) detached: Vec<(&'a Vector, &'a Vector)>,
    /// The edits that the state could not record after a failure.
    pub(super) unrecorded: Vec<&'a NicEdit>,
    /// Keeps the rest of the apply from leasing the addresses of `detached`.
    pub(super) lease_guard: Option<LeaseTurn<'a>>,
}

impl<'a> Runner<'a> {
    pub fn new(op: &'a Operation<'a>, vm: &Vm, changes: &'a ChangeSet) -> Self {
        Self {
            op,
            changes,
            vm: vm.clone(),
            shutdown: Shutdown::Graceful,
            destination: None,
            sections: Reconfiguration::default(),
            completed: 0,
            detached: Vec::new(),
            unrecorded: Vec::new(),
            lease_guard: None,
        }
    }

    pub async fn run(&mut self) -> Result<()> {
        if let Some(refusal) = self.changes.refusal() {
            return Err(refusal);
        }
        for step in &self.changes.steps {
            if let Err(failure) = self.perform(&step.action).await {
                return Err(self.recover(failure).await);
            }
            self.completed += 1;
        }
        leases::note_lost(self.op.cx, &[]);
        restart::set_resume_pending(self.op.cx, false);
        Ok(())
    }

    /// The state that the last step leaves the VM in, if the steps change its power.
    pub(super) fn final_power(&self) -> Option<Power> {
        match self.changes.steps.last()?.action {
            Action::SetPower(power) => Some(power),
            _ => None,
        }
    }

    async fn perform(&mut self, action: &'a Action) -> Result<()> {
        let op = self.op;
        match action {
            Action::SetPower(goal) => {
                if *goal == Power::Poweroff && self.final_power() == Some(Power::Running) {
                    restart::set_resume_pending(op.cx, true);
                }
                let needs_host =
                    Destination::of(&self.vm).is_none() && Power::of(&self.vm) != *goal;
                if let (Some(destination), true) = (self.destination, needs_host) {
                    let deployed = placement::deploy(op, self.vm.id, destination).await;
                    self.vm = deployed.map_err(deployment_failure)?;
                }
                Ok(vm::set_power_state(op, &mut self.vm, *goal, self.shutdown).await?)
            }
            Action::Migrate(migration) => {
                let moved = migration.run(op, &mut self.vm).await;
                moved.map_err(|error| Failure::from(error).during("migrate it").at("host_id"))
            }
            Action::Resize(wanted) => capacity::resize(op, &mut self.vm, wanted).await,
            Action::ReplugPci(replug) => replug.apply(op, &mut self.vm).await,
            Action::Attach(attach) => {
                let attached = self.attach(attach).await;
                attached.map_err(|failure| {
                    self.failure_at_device(failure, "attach", attach.owner, &attach.request)
                })
            }
            Action::Try { owner, request } => {
                let held = hotplug::attach(op, &mut self.vm, request).await;
                let held =
                    held.map_err(|error| self.failure_at_device(error, "attach", *owner, request))?;
                self.detach(&held).await
            }
            Action::Grow { block, disk, size } => {
                let path = DeviceKind::Disk.path(*block);
                let grown = hotplug::grow(op, &mut self.vm, *disk, *size).await;
                grown.map_err(|error| Failure::from(error).during(format!("grow {path}")).at(path))
            }
            Action::EditNic(edit) => {
                if !edit.has_record {
                    self.unrecorded.push(edit);
                }
                if op.cx.cancellation.is_cancelled() {
                    return Err(opennebula_client::Error::Cancelled.into());
                }
                let client = op.finishing_client();
                let edited = hotplug::edit_nic(
                    &client,
                    &mut self.vm,
                    &edit.held,
                    &edit.written,
                    &edit.wanted,
                )
                .await;
                edited.map_err(|failure| {
                    self.failure_at_device(failure, "change", edit.owner, &edit.held)
                })?;
                if self.vm.is_running() {
                    let (driver, vms) = (edit.held.get("VN_MAD"), [self.vm.id].into());
                    let now = hotplug::find_by_id(&self.vm, &edit.held);
                    let is_changed =
                        |key: &str| now.is_some_and(|nic| nic.get(key) != edit.held.get(key));
                    warn_of_idle_driver(op.cx, driver, &vms, is_changed);
                }
                Ok(())
            }
            Action::Detach { held, put_back } => {
                if let Some(put_back) = put_back {
                    if DeviceKind::of(held) != DeviceKind::Disk && self.lease_guard.is_none() {
                        let mut later = self.changes.steps.iter().skip(self.completed);
                        let also_asks = later.any(|step| {
                            matches!(&step.action, Action::Attach(it) if leases::asks_for_any(&it.request))
                        });
                        self.lease_guard =
                            Some(op.cx.provider.lease_turns.to_release(also_asks).await);
                    }
                    self.detached.push((held, put_back));
                }
                self.detach(held).await
            }
            Action::Reconfigure => {
                let devices = [&self.changes.disks, &self.changes.nics].map(|it| self.bootable(it));
                self.sections.apply(op, &self.vm, &devices).await
            }
            Action::Reboot => {
                let action = if self.shutdown == Shutdown::Hard {
                    VmAction::RebootHard
                } else {
                    VmAction::Reboot
                };
                let rebooted = op.vm_action(self.vm.id, action).await;
                rebooted.map_err(|error| Failure::from(error).during("reboot it"))
            }
        }
    }

    async fn attach(&mut self, attach: &Attach) -> Result<()> {
        let held = if leases::asks_for_any(&attach.request) {
            let _turn = match self.lease_guard {
                None => Some(self.op.cx.provider.lease_turns.to_ask().await),
                Some(_) => None,
            };
            self.attach_with_any_address(&attach.request).await?
        } else {
            hotplug::attach(self.op, &mut self.vm, &attach.request).await?
        };
        self.detached
            .retain(|(old, _)| !attach.succeeds.contains(old));
        if self.detached.is_empty() {
            self.lease_guard = None;
        }
        match id_of(&held).zip(attach.grow_to) {
            Some((disk, size)) => Ok(hotplug::grow(self.op, &mut self.vm, disk, size).await?),
            None => Ok(()),
        }
    }

    pub(super) async fn detach(&mut self, held: &Vector) -> Result<()> {
        let detached = hotplug::detach(self.op, &mut self.vm, held).await;
        detached.map_err(|error| Failure::from(error).during(format!("detach {}", describe(held))))
    }

    /// What the boot order can name once the remaining steps are made.
    fn bootable(&self, assignment: &Assignment) -> Bootable {
        let kind = assignment.kind;
        let remaining = self.changes.steps.iter().skip(self.completed);
        let leaving: Vec<_> = remaining
            .filter_map(|step| match &step.action {
                Action::Detach { held, .. } if DeviceKind::of(held) == kind => id_of(held),
                _ => None,
            })
            .collect();
        let ids = self.vm.template.vectors(kind.vector()).filter_map(id_of);
        let blocks = assignment.blocks.iter().enumerate();
        let blocks = blocks.filter(|(_, (block, _))| !block.is_blank).map(
            |(index, (_, outcome))| match self.changes.requests_of(kind, Owner::Block(index)).next()
            {
                Some(request) => id_of(find_marked(&self.vm, request)?),
                None => id_of(&outcome.kept()?.device.held),
            },
        );
        Bootable {
            kind: kind.block(),
            ids: ids.filter(|id| !leaving.contains(id)).collect(),
            blocks: blocks.collect(),
        }
    }
    fn failure_at_device(
        &self,
        failure: impl Into<Failure>,
        verb: &str,
        owner: Owner,
        device: &Vector,
    ) -> Failure {
        let (failure, kind): (Failure, _) = (failure.into(), DeviceKind::of(device));
        match owner {
            Owner::Block(_) if self.changes.is_for_attachment => {
                failure.during(format!("{verb} it"))
            }
            Owner::Block(index) => failure
                .during(format!("{verb} {}", owner.name(kind)))
                .at(kind.path(index)),
            _ => failure.during(format!("{verb} {}", owner.name(kind))),
        }
    }
}
