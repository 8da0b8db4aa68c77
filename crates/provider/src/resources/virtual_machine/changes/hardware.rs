//! The steps for capacity, PCI devices, the context and the other sections.

use opennebula_client::{Template, Vector};
use opennebula_runtime::text::listed;
use opennebula_runtime::vm::Power;
use tfplugin::{Model, Path};

use super::observed::Observed;
use super::route::dropped_snapshots;
use super::step::{Action, Cost, Loss, Step};
use super::{Draft, fixed};
use crate::arguments::vm_spec::VmSections;
use crate::framework::patch::{covers, is_required};
use crate::framework::{Failure, codec};
use crate::resources::virtual_machine::boot::Bootable;
use crate::resources::virtual_machine::capacity::is_pinned;
use crate::resources::virtual_machine::configuration::BACKUP;
use crate::resources::virtual_machine::devices::matching::Origin;
use crate::resources::virtual_machine::{VirtualMachine, boot, storage};

pub fn resize(planned: &VirtualMachine, observed: &Observed, draft: &mut Draft) {
    let capacity = &planned.machine.capacity;
    let changes = capacity.changes(&observed.vm);
    if !changes.is_empty() {
        let step = Step::new(Action::Resize(capacity.clone()), Step::ANY_BUT_SAVED);
        draft.steps.push(Step {
            why_off: why_not_live(&changes, observed),
            ..step
        });
    }
    if !capacity.to_value().is_known() {
        may_restart("its capacity", observed, draft);
    }
}

/// A guest takes only what it was given room for, and cannot be relied on to give a CPU back.
fn why_not_live(changes: &Template, observed: &Observed) -> Option<&'static str> {
    let held = |key: &str| observed.vm.parsed::<f64>(key);
    let fits = |(key, value): (&str, &str)| match key {
        "CPU" => held("VCPU_MAX").or(held("MEMORY_MAX")).is_some(),
        _ => held(&format!("{key}_MAX"))
            .is_some_and(|most| value.parse().is_ok_and(|it: f64| it <= most)),
    };
    if is_pinned(&observed.vm) {
        Some("a pinned VM is resized only while it is off")
    } else if changes
        .parsed("VCPU")
        .is_some_and(|vcpu: f64| Some(vcpu) < held("VCPU"))
    {
        Some("a running guest cannot be relied on to give up a vCPU")
    } else if !changes.singles().all(fits) {
        Some("a running VM is resized only within its `vcpu_max` and `memory_max`")
    } else if !observed.driver.resizes_live {
        Some("its hypervisor's driver does not resize a running VM")
    } else {
        None
    }
}

fn may_restart(what: &str, observed: &Observed, draft: &mut Draft) {
    if observed.power == Power::Running {
        let text = format!("It may restart the VM, since {what} is not known yet.");
        draft.remarks.push(Cost::new(Loss::PossibleRestart, text));
        draft
            .remarks
            .extend(dropped_snapshots(observed, "may drop"));
    }
}

pub fn replug_pci(
    prior: &VirtualMachine,
    planned: &VirtualMachine,
    observed: &Observed,
    draft: &mut Draft,
) {
    let (before, after) = (&prior.machine.passthrough, &planned.machine.passthrough);
    let replug = after.replug(before, &observed.vm, observed.origin == Origin::Imported);
    if !replug.is_empty() {
        let step = Step::new(
            Action::ReplugPci(replug),
            &[Power::Poweroff, Power::Undeployed],
        );
        draft.steps.push(
            step.only_while_off("`pci` devices are attached and detached only while it is off"),
        );
    }
    if after.pci.is_unknown() {
        may_restart("`pci`", observed, draft);
    }
}

/// The names of the sections whose contents the update changes.
pub fn changed_sections(
    prior: &VirtualMachine,
    planned: &VirtualMachine,
    is_imported: bool,
) -> Vec<&'static str> {
    let [before, after] = [prior, planned].map(VirtualMachine::sections_to_configure);
    let password = |vm: &VirtualMachine| {
        let graphics = vm.machine.vm_sections.graphics.items().first();
        graphics.and_then(|graphics| graphics.password_wo_version.value())
    };
    let secrets = |vm: &VirtualMachine| vm.machine.vm_sections.context_wo_version;
    let differs = |name: &&str| {
        let has_other_secret = match *name {
            "CONTEXT" => {
                secrets(prior) != secrets(planned)
                    || planned.machine.vm_sections.context.is_unknown()
            }
            "GRAPHICS" => password(prior) != password(planned),
            _ => false,
        };
        let is_released = is_imported && only_omits(name, &before, &after);
        has_other_secret || (!is_released && !before.vectors(name).eq(after.vectors(name)))
    };
    storage::section_names().filter(differs).collect()
}

/// Whether `after` asks for nothing in the section `name` that `before` does not have.
fn only_omits(name: &str, before: &Template, after: &Template) -> bool {
    let block = codec::arguments(VmSections::schema()).find(|(key, _)| *key == name);
    let is_kept = |(old, new): (&Vector, &Vector)| {
        let is_emptied = |key| new.get(key).is_none() && is_required(block.map(|it| it.1), key);
        covers(old, new) && !old.iter().any(|(key, _)| is_emptied(key))
    };
    !after.contains(name)
        || (before.vectors(name).count() == after.vectors(name).count()
            && before.vectors(name).zip(after.vectors(name)).all(is_kept))
}

/// `devices` is what the boot order can name afterwards; none while that is unknown.
pub fn reconfigure(
    prior: &VirtualMachine,
    planned: &VirtualMachine,
    devices: Option<Vec<Bootable>>,
    observed: &Observed,
    draft: &mut Draft,
) {
    if let Err(refusal) = fixed::check(prior, planned, observed) {
        draft.refuse(refusal);
    }
    let os = planned.machine.vm_sections.os.items().first();
    let sections = planned.sections.encode();
    if let Some((os, devices)) = os.zip(devices)
        && !sections.contains("DISK")
        && !sections.contains("NIC")
        && let Some(entry) = boot::dangling(os.boot.text(), &devices)
    {
        draft.refuse(dangling_boot(&entry));
    }
    let plugs = |step: &Step| matches!(step.action, Action::Attach(_) | Action::Detach { .. });
    // The server refuses any later change of sections while the boot order names a device that is gone.
    let has_boot_order = observed
        .vm
        .vector("OS")
        .is_some_and(|os| os.get("BOOT").is_some());
    let moves_boot = has_boot_order && draft.steps.iter().chain(&draft.last).any(plugs);
    let changed = changed_sections(prior, planned, observed.origin == Origin::Imported);
    if !changed.is_empty() || moves_boot {
        let states = &[
            Power::Hold,
            Power::Running,
            Power::Poweroff,
            Power::Undeployed,
            Power::Failed,
        ];
        draft.steps.push(Step::new(Action::Reconfigure, states));
    }
}

pub fn dangling_boot(entry: &str) -> Failure {
    Failure::new(format!(
        "The boot order names {entry}, and the VM will have no such device."
    ))
    .advise("Devices are numbered from 0, in the order of their blocks.")
    .at(Path::from("os").index(0).attribute("boot"))
}

/// What a VM that stays up needs, or has to wait for, to get its new sections and CPU share.
pub fn reach_guest(
    prior: &VirtualMachine,
    planned: &VirtualMachine,
    observed: &Observed,
    steps: &mut Vec<Step>,
) {
    let is_imported = observed.origin == Origin::Imported;
    let mut at_next_boot = changed_sections(prior, planned, is_imported);
    at_next_boot.retain(|name| !matches!(*name, "CONTEXT" | BACKUP));
    let reconfigure = steps
        .iter_mut()
        .find(|it| matches!(it.action, Action::Reconfigure));
    if let Some(step) = reconfigure
        && !at_next_boot.is_empty()
    {
        let text = format!(
            "The new {} waits for its next boot: the guest gets that when it is powered off and on.",
            listed(at_next_boot)
        );
        step.costs.push(Cost::new(Loss::Nothing, text));
    }
    let resize = steps
        .iter_mut()
        .find(|it| matches!(it.action, Action::Resize(_)));
    if let Some(step) = resize
        && planned
            .machine
            .capacity
            .changes(&observed.vm)
            .contains("CPU")
    {
        let text = "The new `cpu` counts for the scheduler and quotas at once. The host gives the VM that share when it is next powered on.";
        step.costs.push(Cost::new(Loss::Nothing, text));
    }
    if planned.machine.on_context_change.text() == "reboot"
        && planned.has_other_context_than(prior, is_imported)
    {
        let mut text =
            "This change of context reboots the VM, since `on_context_change` is \"reboot\"."
                .to_owned();
        if !planned.machine.hard_shutdown.is_true() {
            text += " That is only a request: a guest that ignores ACPI stays up, and nothing shows it. `hard_shutdown = true` resets it.";
        }
        let step = Step::new(Action::Reboot, &[Power::Running]);
        steps.push(step.costing(Cost::new(Loss::Restart, text)));
    }
}
