//! Applies a VM's change set.

use opennebula_runtime::vm::device::id_of;
use opennebula_runtime::vm::placement::Destination;
use opennebula_runtime::vm::{Power, Vm};
use opennebula_runtime::{marker, vm};

use super::changes::{ChangeSet, OWN_BLOCKS_NOTE, Observed, Runner};
use super::configuration::Reconfiguration;
use super::devices::as_planned::{check_attached, detached_since_plan};
use super::devices::assignment::Assignment;
use super::devices::lists::{DeviceLists, recorded_id};
use super::model::shutdown;
use super::record::{note_taken_over, record_failure, record_success};
use super::{VirtualMachine, group, persistent_copies, restart};
use crate::framework::{Operation, Result};

pub async fn apply(
    op: &Operation<'_>,
    vm: &Vm,
    prior: &mut VirtualMachine,
    planned: &mut VirtualMachine,
) -> Result<()> {
    if planned.persistent_copies.is_true() {
        persistent_copies::rename(op, vm, planned.machine.name.text().trim()).await?;
    }
    // The scheduler must know the new group, and the server checks that against the new host.
    if Destination::of(vm).is_none() {
        group::apply(op, vm, prior, planned).await?;
        return run_change_set(op, vm, prior, planned).await;
    }
    run_change_set(op, vm, prior, planned).await?;
    group::apply(op, vm, prior, planned).await
}

async fn run_change_set(
    op: &Operation<'_>,
    vm: &Vm,
    prior: &mut VirtualMachine,
    planned: &mut VirtualMachine,
) -> Result<()> {
    let goal = Power::parse(planned.machine.desired_state.text());
    let is_astray = goal.is_some_and(|goal| goal != Power::of(vm));
    if !planned.needs_change_set(prior) && !is_astray && !restart::is_resume_pending(op.cx) {
        check_attached(&vm.template, &planned.machine.disks)?;
        check_attached(&vm.template, &planned.networking.nics)?;
        return check_attached(&vm.template, &planned.networking.aliases);
    }
    let mut vm = vm.clone();
    let mut changes = ChangeSet::between(
        prior,
        planned,
        &Observed::for_update(op, &vm, prior, planned).await?,
    );
    if !vm.is_stable() && !changes.steps.is_empty() {
        // No read of a busy VM can be trusted.
        vm = vm::wait_until_at_rest(op, vm.id).await?;
        changes = ChangeSet::between(
            prior,
            planned,
            &Observed::for_update(op, &vm, prior, planned).await?,
        );
    }
    check_plan(&planned.machine.disks, &changes.disks)?;
    check_plan(&planned.networking.nics, &changes.nics)?;
    check_plan(&planned.networking.aliases, &changes.aliases)?;
    changes.mark("");

    let (mut before, mut after) = (
        prior.sections_to_configure(),
        planned.sections_to_configure(),
    );
    let vm_sections = &planned.machine.vm_sections;
    vm_sections.add_secrets(
        op.cx,
        Some(&prior.machine.vm_sections),
        &mut before,
        &mut after,
    );
    let mut runner = Runner::new(op, &vm, &changes);
    runner.shutdown = shutdown(planned.machine.hard_shutdown);
    runner.destination = planned.machine.placement.destination(op.cx);
    runner.sections = Reconfiguration { before, after };
    if let Err(failure) = runner.run().await {
        if changes.refusals.is_empty() {
            note_taken_over(op.cx, &changes, &runner.vm, true);
            record_failure(
                prior,
                planned,
                &changes,
                [&vm, &runner.vm],
                runner.completed,
            );
        }
        return Err(failure);
    }
    record_success(
        op,
        &mut planned.machine.disks,
        &changes.disks,
        &changes,
        &runner.vm,
    );
    record_success(
        op,
        &mut planned.networking.nics,
        &changes.nics,
        &changes,
        &runner.vm,
    );
    record_success(
        op,
        &mut planned.networking.aliases,
        &changes.aliases,
        &changes,
        &runner.vm,
    );
    note_taken_over(op.cx, &changes, &runner.vm, false);
    let mut kept = [&changes.disks, &changes.nics, &changes.aliases]
        .into_iter()
        .flat_map(Assignment::kept);
    if kept.any(|(_, _, kept)| kept.device.held.get(marker::KEY).is_none()) {
        op.cx.set_note(OWN_BLOCKS_NOTE, true);
    }
    Ok(())
}

/// Refuses to go on if the VM has changed so that a block would not keep the device that the plan showed.
fn check_plan<K: DeviceLists>(planned: &K, assignment: &Assignment) -> Result<()> {
    let blocks = planned
        .lists()
        .blocks
        .items()
        .iter()
        .zip(&assignment.blocks);
    for (index, (block, (desired, outcome))) in blocks.enumerate() {
        let kept = outcome.kept().and_then(|kept| id_of(&kept.device.held));
        if !desired.is_blank && recorded_id::<K>(block).is_some_and(|id| Some(id) != kept) {
            return Err(detached_since_plan::<K>(index));
        }
    }
    Ok(())
}
