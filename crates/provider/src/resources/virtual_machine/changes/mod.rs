//! The change set: all that an update does to a VM, worked out once. Plan words it, and apply runs it.
//!
//! [`ChangeSet::between`] is a pure function of the prior, planned and [`Observed`] VM. Its steps
//! come in this order, so that what can fail comes before what cannot be undone:
//!
//! 1. Power the VM off or on, if a step needs that.
//! 2. Migrate it, resize it, and change its PCI devices.
//! 3. Edit and attach NICs, and then attach and grow disks. A device is detached here only if it is
//!    to be attached again, or is in the way of a new one.
//! 4. Send its sections.
//! 5. Detach what is left over.
//! 6. Bring it to the power state that it should have.

mod arrivals;
mod checks;
mod disks;
mod fixed;
mod hardware;
mod leases;
mod leasing;
mod marks;
mod migration;
mod nics;
mod observed;
mod reattach;
mod recovery;
mod remarks;
mod route;
mod run;
mod step;
#[cfg(test)]
pub mod tests;
mod wording;

pub use checks::REPLACE;
pub use hardware::dangling_boot;
pub use leases::has_lost_lease;
pub use observed::{OWN_BLOCKS_NOTE, Observed};
use opennebula_runtime::text::listed;
use opennebula_runtime::vm::Power;
use opennebula_runtime::vm::device::{DeviceKind, describe, holds_own_data, id_of};
pub use run::Runner;
pub use step::{Action, Cost, Loss, Owner, Step};
pub use wording::replacement_for_unknown;

use self::route::Goal;
use super::VirtualMachine;
use super::boot::Bootable;
use super::devices::assignment::{Assignment, BlockPlan, Desired};
use super::devices::lists::{DeviceLists, differ};
use super::devices::matching::{DesiredDevice, Device, Origin};
use super::devices::recorded::Recorded;
use crate::framework::{Failure, Result};
use crate::resources::virtual_machine::devices::kind::BlockKind;

pub struct ChangeSet {
    pub steps: Vec<Step>,
    /// Why the update must not be made. If there is any, no step is.
    pub refusals: Vec<Failure>,
    /// What the plan says beside the steps' costs, such as what unknown values may yet cost.
    pub remarks: Vec<Cost>,
    pub disks: Assignment,
    pub nics: Assignment,
    pub aliases: Assignment,
    /// Whether its one block is a resource of its own.
    is_for_attachment: bool,
}

/// A change set in the making, without its changes of power.
#[derive(Default)]
struct Draft {
    steps: Vec<Step>,
    /// The detaches that nothing waits for.
    last: Vec<Step>,
    refusals: Vec<Failure>,
    remarks: Vec<Cost>,
}

impl Draft {
    fn refuse(&mut self, refusal: Failure) {
        if self
            .refusals
            .iter()
            .all(|other| other.cause() != refusal.cause())
        {
            self.refusals.push(refusal);
        }
    }

    fn check_attach(&mut self, owner: Owner, kind: DeviceKind, checked: Result<()>) {
        if let Err(failure) = checked {
            let failure = failure.concerning(format!("Cannot attach {}", owner.name(kind)));
            self.refuse(match owner {
                Owner::Block(index) => failure.at(kind.path(index)),
                _ => failure,
            });
        }
    }

    fn finish(
        mut self,
        [disks, nics, aliases]: [Assignment; 3],
        goal: Goal,
        observed: &Observed,
    ) -> ChangeSet {
        for assignment in [&disks, &nics, &aliases] {
            self.remarks.extend(remarks::on_devices(assignment));
        }
        self.steps.append(&mut self.last);
        let steps = route::route(self.steps.clone(), goal, observed).unwrap_or_else(|refusal| {
            self.refusals.push(refusal);
            self.steps
        });
        ChangeSet {
            steps,
            refusals: self.refusals,
            remarks: self.remarks,
            disks,
            nics,
            aliases,
            is_for_attachment: false,
        }
    }
}

impl ChangeSet {
    pub fn between(prior: &VirtualMachine, planned: &VirtualMachine, observed: &Observed) -> Self {
        let keeps = [prior, planned].map(|vm| vm.machine.keeps_template_devices());
        let (before, after) = (&prior.networking, &planned.networking);
        let disks = assign(
            &prior.machine.disks,
            &planned.machine.disks,
            keeps,
            observed,
        );
        let mut nics = assign(&before.nics, &after.nics, keeps, observed);
        let mut aliases = assign(&before.aliases, &after.aliases, keeps, observed);

        let mut draft = Draft::default();
        for assignment in [&disks, &nics, &aliases] {
            draft.refusals.extend(refuse_guess(assignment));
            draft
                .refusals
                .extend(checks::limit_stays(assignment, observed));
        }
        let goal = goal(prior, planned, observed);
        migration::draft(observed, goal, &mut draft);
        hardware::resize(planned, observed, &mut draft);
        hardware::replug_pci(prior, planned, observed, &mut draft);
        nics::draft(
            &mut nics,
            &mut aliases,
            after.keep_nic_order.is_true(),
            observed,
            &mut draft,
        );
        disks::draft(&disks, observed, &mut draft);
        let bootable = [&disks, &nics]
            .into_iter()
            .map(|it| bootable(it, observed))
            .collect();
        hardware::reconfigure(prior, planned, bootable, observed, &mut draft);
        if !keeps[1] {
            let is_new = |it: &&Assignment| (it.is_edited || keeps[0]) && !it.blocks.is_empty();
            let replacing = [&disks, &nics, &aliases].into_iter().filter(is_new);
            draft
                .remarks
                .extend(remarks::lacking_when_rebuilt(replacing, &observed.template));
        }

        let mut changes = draft.finish([disks, nics, aliases], goal, observed);
        migration::word(&mut changes.steps, observed);
        let stays_up = !(changes.steps.iter()).any(|it| matches!(it.action, Action::SetPower(_)));
        if observed.power == Power::Running && stays_up {
            hardware::reach_guest(prior, planned, observed, &mut changes.steps);
        }
        if planned.machine.protect_disks.is_true() {
            changes.protect_disks();
        }
        changes
    }

    /// For a device that is a resource of its own. Without `block` it goes, and without `device` it is new.
    pub fn for_attachment(
        kind: DeviceKind,
        device: Option<Device>,
        block: Option<DesiredDevice>,
        observed: &Observed,
    ) -> Self {
        let mut own = Assignment::empty(kind);
        let block = block.map(|block| with_source(block, observed));
        let difference = block
            .as_ref()
            .zip(device.as_ref())
            .and_then(|(block, it)| block.compare(it));
        let outcome = match (device, difference) {
            (Some(device), Some(difference)) if !difference.may_fail => {
                BlockPlan::keeping(device, difference)
            }
            (device, _) => {
                own.leaving.extend(device);
                BlockPlan::New
            }
        };
        own.blocks.extend(block.map(|block| (block, outcome)));
        let mut all = [DeviceKind::Disk, DeviceKind::Nic, DeviceKind::Alias].map(Assignment::empty);
        let ([disks, nics, aliases], mut draft) = (&mut all, Draft::default());
        if kind == DeviceKind::Disk {
            *disks = own;
            disks::draft(disks, observed, &mut draft);
        } else {
            *nics = own;
            aliases.unmanaged = observed.vm.vectors("NIC_ALIAS").cloned().collect();
            nics::draft(nics, aliases, false, observed, &mut draft);
        }
        // No argument of an attachment could ask for the VM to run, so it runs for a while unasked.
        let is_away = matches!(
            observed.power,
            Power::Suspended | Power::Stopped | Power::Undeployed
        );
        let goal = Goal {
            state: Some(observed.power).filter(|_| is_away),
            may_start: is_away,
            is_hard: false,
        };
        Self {
            is_for_attachment: true,
            ..draft.finish(all, goal, observed)
        }
    }

    /// For a new VM whose persistent disks are still to be grown, each by its block, its ID and its size.
    pub fn for_new_vm(small: &[(usize, u32, u64)], observed: &Observed) -> Self {
        let grow =
            |&(block, disk, size): &(usize, u32, u64)| disks::grow(block, disk, size, observed);
        let draft = Draft {
            steps: small.iter().map(grow).collect(),
            ..Draft::default()
        };
        let none = [DeviceKind::Disk, DeviceKind::Nic, DeviceKind::Alias].map(Assignment::empty);
        draft.finish(none, Goal::default(), observed)
    }

    pub fn costs(&self) -> impl Iterator<Item = &Cost> {
        let of_steps = self.steps.iter().flat_map(|step| &step.costs);
        of_steps.chain(&self.remarks)
    }

    /// Whether a disk is detached or may be, for good or for a moment, or would be if that were allowed.
    pub fn detaches_disks(&self) -> bool {
        let disks = &self.disks;
        let may_retune = |block: &DesiredDevice, device: &Device| {
            block
                .compare(device)
                .is_some_and(|it| it.may_retune || !it.tuning.is_empty())
        };
        let is_at_risk = |(block, outcome): &(DesiredDevice, BlockPlan)| match outcome {
            BlockPlan::Keeps(kept) => kept.is_reattached() || kept.difference.may_retune,
            BlockPlan::Undecided => disks
                .undecided
                .iter()
                .any(|device| may_retune(block, device)),
            _ => false,
        };
        !disks.leaving.is_empty()
            || !disks.may_leave.is_empty()
            || disks.blocks.iter().any(is_at_risk)
    }

    fn protect_disks(&mut self) {
        let leaving = self.disks.leaving.iter().map(|device| &device.held);
        let discarded: Vec<_> = leaving
            .filter(|it| holds_own_data(it))
            .map(describe)
            .collect();
        if !discarded.is_empty() && self.disks.ambiguity.is_none() {
            let reason = format!(
                "`protect_disks` is set, and this update would discard the data of {}.",
                listed(discarded)
            );
            let advice = "Undo the change, or remove `protect_disks` if the data can go.";
            self.refusals
                .push(Failure::new(reason).advise(advice).at("protect_disks"));
        }
    }
}

/// `keeps` says whether `template_devices` was "keep", and whether it is.
fn assign<K: DeviceLists>(
    prior: &K,
    planned: &K,
    keeps: [bool; 2],
    observed: &Observed,
) -> Assignment {
    let blocks = planned.lists().blocks;
    let desired = |block| with_source(DesiredDevice::of::<K>(block), observed);
    let desired = Desired {
        blocks: match blocks.is_unknown() {
            true => None,
            false => Some(blocks.items().iter().map(desired).collect()),
        },
        is_edited: differ(prior, planned),
        used_template: keeps[0] || prior.lists().blocks.items().is_empty(),
        uses_template: keeps[1] || blocks.items().is_empty(),
        template: observed.template.vectors(K::KIND.vector()).collect(),
        is_template_unknown: observed.is_template_unknown,
        taken_over: &observed.taken_over,
        is_imported: observed.origin == Origin::Imported,
    };
    let recorded = Recorded::of(&observed.vm, prior, observed.origin, &planned.requests());
    Assignment::new(K::KIND, recorded, desired)
}

fn refuse_guess(assignment: &Assignment) -> Option<Failure> {
    let (gone, kept) = assignment.ambiguity.as_ref()?;
    let (gone, kept) = (describe(gone), describe(kept));
    let reason = format!(
        "This edit can be read as discarding either {gone} or {kept}, so neither is discarded."
    );
    let advice = match assignment.kind {
        DeviceKind::Disk => {
            "Set `target` in each block that stays, to the target of the disk that it is to keep. Or first remove the block alone, and change the others in a second apply."
        }
        _ => {
            "The state does not say which block had which. Set `ip` in each block that stays, to the address that it is to keep."
        }
    };
    Some(
        Failure::new(reason)
            .advise(advice)
            .at(assignment.kind.block()),
    )
}

fn with_source(block: DesiredDevice, observed: &Observed) -> DesiredDevice {
    let named_source = observed.catalog.source_id(&block.wanted);
    DesiredDevice {
        named_source,
        ..block
    }
}

fn goal(prior: &VirtualMachine, planned: &VirtualMachine, observed: &Observed) -> Goal {
    let desired = &planned.machine.desired_state;
    let is_released = planned.is_released_from(prior) && observed.power == Power::Hold;
    Goal {
        state: match Power::parse(desired.text()) {
            None if is_released => Some(Power::Running),
            state => state,
        },
        may_start: is_released || !desired.is_unset(),
        is_hard: planned.machine.hard_shutdown.is_true(),
    }
}

/// What a boot order can name once the update is made; none while that is unknown.
fn bootable(assignment: &Assignment, observed: &Observed) -> Option<Bootable> {
    if assignment.has_unknowns() || assignment.is_inherited_unknown {
        return None;
    }
    let reattached = assignment
        .kept()
        .filter(|(_, _, kept)| kept.is_reattached());
    let gone = assignment
        .leaving
        .iter()
        .chain(reattached.map(|(_, _, kept)| &kept.device));
    let gone: Vec<_> = gone.map(|device| &device.held).collect();
    let held = observed.vm.vectors(assignment.kind.vector());
    let blocks = assignment
        .blocks
        .iter()
        .filter(|(block, _)| !block.is_blank);
    Some(Bootable {
        kind: assignment.kind.block(),
        ids: held
            .filter(|it| !gone.contains(it))
            .filter_map(id_of)
            .collect(),
        blocks: blocks
            .map(|(_, outcome)| id_of(&outcome.kept()?.device.held))
            .collect(),
    })
}
