//! Runs a change set, and after a failure puts back what it can.

use opennebula_client::{Vector, VmAction};
use tokio::sync::RwLockReadGuard;

use super::step::{Action, Attach, NicEdit, Owner};
use super::{ChangeSet, leases};
use crate::cloud::Job;
use crate::failure::{Failure, Result};
use crate::shared::marker;
use crate::virtual_machine::boot::Bootable;
use crate::virtual_machine::configuration::Reconfiguration;
use crate::virtual_machine::devices::assignment::Assignment;
use crate::virtual_machine::devices::calls::{self, find_marked};
use crate::virtual_machine::devices::kind::{DeviceKind, describe, id_of};
use crate::virtual_machine::power::{self, Power, Vm};
use crate::virtual_machine::{capacity, restart};

impl ChangeSet {
    /// Gives each device that may be attached a marker, so that the state can name it beforehand.
    pub fn mark(&mut self, prefix: &str) {
        for step in &mut self.steps {
            let (request, keeps_marker) = match &mut step.action {
                // Another resource may know this one by the marker that it has.
                Action::Attach(Attach {
                    owner: Owner::Others,
                    request,
                    succeeds,
                    ..
                }) => {
                    let old = succeeds.first().and_then(|old| old.get(marker::KEY));
                    request.set(marker::KEY, old.map_or_else(marker::fresh, str::to_owned));
                    continue;
                }
                Action::Attach(Attach { request, .. }) | Action::Try { request, .. } => {
                    (request, false)
                }
                Action::Detach {
                    put_back: Some(request),
                    ..
                } => (request, true),
                _ => continue,
            };
            if !keeps_marker || request.get(marker::KEY).is_none() {
                let is_alias = DeviceKind::of(request) == DeviceKind::Alias;
                let prefix = if is_alias { "" } else { prefix };
                request.set(marker::KEY, format!("{prefix}{}", marker::fresh()));
            }
        }
    }

    /// The marked requests that may have made a device for `owner`, the final one first.
    pub fn requests_of(&self, kind: DeviceKind, owner: Owner) -> impl Iterator<Item = &Vector> {
        self.steps
            .iter()
            .rev()
            .filter_map(move |step| match &step.action {
                Action::Attach(Attach {
                    owner: it, request, ..
                })
                | Action::Try { owner: it, request }
                    if *it == owner && DeviceKind::of(request) == kind =>
                {
                    Some(request)
                }
                _ => None,
            })
    }

    /// The marked request that may have put `device` back.
    pub fn put_back_of(&self, device: &Vector) -> Option<&Vector> {
        self.steps.iter().find_map(|step| match &step.action {
            Action::Detach { held, put_back } if held == device => put_back.as_ref(),
            _ => None,
        })
    }
}

pub struct Runner<'a> {
    job: &'a Job<'a>,
    changes: &'a ChangeSet,
    /// The VM as it was last seen.
    pub vm: Vm,
    /// Whether it is powered off and rebooted without asking the guest.
    pub is_hard: bool,
    pub sections: Reconfiguration,
    /// How many steps have been completed.
    pub completed: usize,
    /// The devices that are detached to make room, each with the request that puts it back.
    detached: Vec<(&'a Vector, &'a Vector)>,
    /// The edits that the state could not record after a failure.
    unrecorded: Vec<&'a NicEdit>,
    /// Keeps the rest of the apply from leasing the addresses of `detached`.
    lease_guard: Option<RwLockReadGuard<'a, ()>>,
}

impl<'a> Runner<'a> {
    pub fn new(job: &'a Job<'a>, vm: &Vm, changes: &'a ChangeSet) -> Self {
        Self {
            job,
            changes,
            vm: vm.clone(),
            is_hard: false,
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
        leases::note_lost(self.job.cx, &[]);
        restart::set_owed(self.job.cx, false);
        Ok(())
    }

    /// The state that the last step leaves the VM in, if the steps change its power.
    fn final_power(&self) -> Option<Power> {
        match self.changes.steps.last()?.action {
            Action::SetPower(power) => Some(power),
            _ => None,
        }
    }

    async fn perform(&mut self, action: &'a Action) -> Result<()> {
        let job = self.job;
        match action {
            Action::SetPower(goal) => {
                if *goal == Power::Poweroff && self.final_power() == Some(Power::Running) {
                    restart::set_owed(job.cx, true);
                }
                power::set_power_state(job, &mut self.vm, *goal, self.is_hard).await
            }
            Action::Resize(wanted) => capacity::resize(job, &mut self.vm, wanted).await,
            Action::ReplugPci(replug) => replug.apply(job, &mut self.vm).await,
            Action::Attach(attach) => {
                let attached = self.attach(attach).await;
                attached.map_err(|failure| blame(failure, "attach", attach.owner, &attach.request))
            }
            Action::Try { owner, request } => {
                let blame = |failure| blame(failure, "attach", *owner, request);
                let held = calls::attach(job, &mut self.vm, request)
                    .await
                    .map_err(blame)?;
                self.detach(&held).await
            }
            Action::Grow { block, disk, size } => {
                let path = DeviceKind::Disk.path(*block);
                let grown = calls::grow(job, &mut self.vm, *disk, *size).await;
                grown.map_err(|failure| failure.during(format!("grow {path}")).at(path))
            }
            Action::EditNic(edit) => {
                if !edit.has_record {
                    self.unrecorded.push(edit);
                }
                let edited =
                    calls::edit_nic(job, &mut self.vm, &edit.held, &edit.written, &edit.wanted)
                        .await;
                edited.map_err(|failure| blame(failure, "change", edit.owner, &edit.held))
            }
            Action::Detach { held, put_back } => {
                if let Some(put_back) = put_back {
                    if DeviceKind::of(held) != DeviceKind::Disk && self.lease_guard.is_none() {
                        self.lease_guard = Some(job.cx.provider.reserve_leases().await);
                    }
                    self.detached.push((held, put_back));
                }
                self.detach(held).await
            }
            Action::Reconfigure => {
                let devices = [&self.changes.disks, &self.changes.nics].map(|it| self.bootable(it));
                self.sections.apply(job, &self.vm, &devices).await
            }
            Action::Reboot => {
                let action = if self.is_hard {
                    VmAction::RebootHard
                } else {
                    VmAction::Reboot
                };
                let rebooted = job.vm_action(self.vm.id, action).await;
                rebooted.map_err(|error| Failure::from(error).during("reboot it"))
            }
        }
    }

    async fn attach(&mut self, attach: &Attach) -> Result<()> {
        let is_lease = DeviceKind::of(&attach.request) != DeviceKind::Disk;
        if is_lease && self.lease_guard.is_none() && leases::address_of(&attach.request).is_none() {
            self.job.cx.provider.wait_for_leases().await;
        }
        let held = calls::attach(self.job, &mut self.vm, &attach.request).await?;
        self.detached
            .retain(|(old, _)| !attach.succeeds.contains(old));
        if self.detached.is_empty() {
            self.lease_guard = None;
        }
        match id_of(&held).zip(attach.grow_to) {
            Some((disk, size)) => calls::grow(self.job, &mut self.vm, disk, size).await,
            None => Ok(()),
        }
    }

    async fn detach(&mut self, held: &Vector) -> Result<()> {
        let is_running = self.vm.is_running();
        let Err(failure) = calls::detach(self.job, &mut self.vm, held).await else {
            return Ok(());
        };
        let failure = failure.during(format!("detach {}", describe(held)));
        Err(match is_running && failure.is_from_driver() {
            true => failure.advise("A running guest must agree to give a device up. Apply again, or power the VM off first, which `desired_state = \"poweroff\"` does."),
            false => failure,
        })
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

    async fn put_back(&mut self, old: &Vector, mut request: Vector) -> Result<()> {
        let parent = old.parsed("PARENT_ID").and_then(|id| self.successor_of(id));
        request.extend(
            parent
                .and_then(|nic| nic.get("NAME"))
                .map(|name| ("PARENT", name)),
        );
        let held = calls::attach(self.job, &mut self.vm, &request).await?;
        match id_of(&held).zip(old.parsed("SIZE")) {
            Some((disk, size)) if Some(size) > held.parsed("SIZE") => {
                calls::grow(self.job, &mut self.vm, disk, size).await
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
    async fn recover(&mut self, mut failure: Failure) -> Failure {
        let job = self.job;
        let is_at_rest = power::at_rest(job, self.vm.id)
            .await
            .map(|vm| self.vm = vm)
            .is_ok();
        let mut lost = leases::lost(job.cx);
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
        leases::note_lost(job.cx, &lost);
        for edit in std::mem::take(&mut self.unrecorded) {
            if let Err(second) =
                calls::edit_nic(job, &mut self.vm, &edit.held, &edit.wanted, &edit.held).await
            {
                let nic = describe(&edit.held);
                failure = failure.also(format!(
                    "The {nic} keeps its new security groups and limits. {}",
                    second.cause()
                ));
            }
        }
        let (made, _) = self.changes.steps.split_at(self.completed);
        let has_switched = made
            .iter()
            .any(|it| matches!(it.action, Action::SetPower(_)));
        if let Some(goal) = self.final_power().filter(|_| has_switched)
            && self.completed + 1 < self.changes.steps.len()
        {
            match power::set_power_state(job, &mut self.vm, goal, self.is_hard).await {
                Ok(()) => restart::set_owed(job.cx, false),
                Err(second) => {
                    failure = failure.also(format!(
                        "It is not {} either. {}",
                        goal.name(),
                        second.cause()
                    ))
                }
            }
        }
        failure
    }
}

fn blame(failure: Failure, verb: &str, owner: Owner, device: &Vector) -> Failure {
    let kind = DeviceKind::of(device);
    let failure = failure.during(format!("{verb} {}", owner.name(kind)));
    match owner {
        Owner::Block(index) => failure.at(kind.path(index)),
        _ => failure,
    }
}
