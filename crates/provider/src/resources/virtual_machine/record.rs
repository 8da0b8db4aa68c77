//! What the state says after an update, whichever of its steps failed.

use opennebula_client::Vector;
use opennebula_runtime::marker;
use opennebula_runtime::vm::Vm;
use opennebula_runtime::vm::device::id_of;
use opennebula_runtime::vm::hotplug::find_marked;
use tfplugin::{Attr, Model, OnChange, Value};

use super::VirtualMachine;
use super::changes::{Action, ChangeSet, Owner};
use super::devices::assignment::{Assignment, Kept};
use super::devices::lists::{DeviceLists, set_marker, with_outputs};
use super::devices::matching::Origin;
use super::devices::observe::{locate, warn_of_overrides};
use super::devices::taken_over::TakenOver;
use crate::framework::{Context, Operation, codec};
use crate::resources::virtual_machine::devices::kind::BlockKind;

/// Notes which blocks have a device from the template, under the markers that those have now.
pub fn note_taken_over(cx: &Context, changes: &ChangeSet, vm: &Vm, has_failed: bool) {
    let before = TakenOver::load(cx);
    let mut after = if has_failed {
        before.clone()
    } else {
        TakenOver::default()
    };
    for assignment in [&changes.disks, &changes.nics, &changes.aliases] {
        for (index, _, Kept { device, .. }) in assignment.kept() {
            let is_new = device.origin == Origin::NoBlock && !assignment.adopting.contains(&index);
            if is_new || before.contains(&device.held) {
                let requests = changes.requests_of(assignment.kind, Owner::Block(index));
                let mut successors = requests.chain(changes.put_back_of(&device.held));
                after.add(
                    successors
                        .find_map(|it| find_marked(vm, it))
                        .unwrap_or(&device.held),
                );
            }
        }
    }
    after.save(cx);
}

/// Ties each planned block, and the template's list, to the devices that they now have.
pub fn record_success<K: DeviceLists>(
    op: &Operation<'_>,
    planned: &mut K,
    assignment: &Assignment,
    changes: &ChangeSet,
    vm: &Vm,
) {
    let (kind, lists) = (K::KIND, planned.lists_mut());
    let none = Vector::new(kind.vector());
    let blocks = lists.blocks.items_mut().iter_mut().zip(&assignment.blocks);
    for (index, (block, (desired, outcome))) in blocks.enumerate() {
        let kept = outcome.kept().map(|kept| &kept.device);
        let held = match changes.requests_of(kind, Owner::Block(index)).next() {
            Some(request) => find_marked(vm, request),
            None => kept.map(|device| &device.held),
        };
        let Some(held) = held else { continue };
        *block = with_outputs(block, held, |_| false);
        let written = kept.map_or(&none, |device| &device.written);
        warn_of_overrides(op.cx, &kind.path(index), held, written, &desired.wanted);
    }
    let attached = changes
        .requests_of(kind, Owner::Template)
        .filter_map(|it| find_marked(vm, it));
    let mut inherited: Vec<_> = assignment.inherited.iter().chain(attached).collect();
    inherited.sort_by_key(|device| id_of(device));
    *lists.inherited = inherited.into_iter().map(codec::decode_vector).collect();
}

/// Adds to `prior` all that the update may have done. The read that follows drops what it did not do.
pub fn record_failure(
    prior: &mut VirtualMachine,
    planned: &VirtualMachine,
    changes: &ChangeSet,
    vms: [&Vm; 2],
    completed: usize,
) {
    record_devices(
        &mut prior.machine.disks,
        &planned.machine.disks,
        &changes.disks,
        changes,
        vms,
    );
    let (before, after) = (&mut prior.networking, &planned.networking);
    record_devices(&mut before.nics, &after.nics, &changes.nics, changes, vms);
    record_devices(
        &mut before.aliases,
        &after.aliases,
        &changes.aliases,
        changes,
        vms,
    );
    let (before, after) = (&mut prior.machine, &planned.machine);
    for (index, step) in changes.steps.iter().enumerate().take(completed + 1) {
        match step.action {
            Action::Resize(_) if index < completed => {
                before.fixed_hardware = after.fixed_hardware.clone()
            }
            Action::Reconfigure if index < completed => {
                before.vm_sections = after.vm_sections.clone();
                prior.sections = planned.sections.clone();
            }
            Action::ReplugPci(_) => {
                let mut old = before.passthrough.pci.items().to_vec();
                for device in after.passthrough.pci.items() {
                    match old.iter().position(|other| other == device) {
                        Some(place) => drop(old.remove(place)),
                        None => before.passthrough.pci.push(device.clone()),
                    }
                }
            }
            _ => {}
        }
    }
}

/// `vms` are the VM before the update, and as it was last seen.
fn record_devices<K: DeviceLists>(
    prior: &mut K,
    planned: &K,
    assignment: &Assignment,
    changes: &ChangeSet,
    [before, after]: [&Vm; 2],
) {
    let (kind, planned) = (K::KIND, planned.lists().blocks.items());
    let located = locate(&before.template, prior);
    let successors = |index: usize| {
        let requests = changes.requests_of(kind, Owner::Block(index));
        requests.map(move |request| marked(&planned[index], request))
    };
    let (mut blocks, mut recorded) = (Vec::new(), Vec::new());
    for (block, held) in prior.lists().blocks.items().iter().zip(located.blocks) {
        let heir = assignment
            .kept()
            .find(|(_, _, kept)| Some(&kept.device.held) == held);
        match heir {
            Some((index, _, kept)) if !kept.is_reattached() => {
                blocks.push(with_edits(block, &planned[index]))
            }
            _ => blocks.push(block.clone()),
        }
        blocks.extend(
            held.and_then(|it| changes.put_back_of(it))
                .map(|it| marked(block, it)),
        );
        if let Some((index, ..)) = heir {
            blocks.extend(successors(index));
            recorded.push(index);
        }
    }
    let mut attached: Vec<_> = changes.requests_of(kind, Owner::Template).collect();
    attached.extend(
        located
            .inherited
            .iter()
            .filter_map(|held| changes.put_back_of(held)),
    );
    for (index, (_, outcome)) in assignment.blocks.iter().enumerate() {
        match outcome.kept() {
            _ if recorded.contains(&index) => {}
            None => blocks.extend(successors(index)),
            // It took over the template's device, which taking the edit back must not detach.
            Some(kept) if located.inherited.contains(&&kept.device.held) => {
                attached.extend(changes.requests_of(kind, Owner::Block(index)));
            }
            Some(_) => {}
        }
    }
    let lists = prior.lists_mut();
    *lists.blocks = Attr::Set(blocks);
    for held in attached.into_iter().filter_map(|it| find_marked(after, it)) {
        lists.inherited.push(codec::decode_vector(held));
    }
}

/// A block that stands for whichever device `request` made.
pub fn marked<B: Model>(block: &B, request: &Vector) -> B {
    let mut marked = with_outputs(block, &Vector::new(request.name()), |_| false);
    set_marker(&mut marked, request.get(marker::KEY));
    marked
}

/// `prior` with each security group and limit that `planned` may have added to it.
///
/// Its size stays: a disk cannot shrink back, and a larger one than its block asks for blocks nothing.
pub fn with_edits<B: Model>(prior: &B, planned: &B) -> B {
    let planned = planned.to_value();
    codec::overlay(prior, |key, member, old| {
        match (old, planned.get(member.name)) {
            _ if member.on_change != OnChange::Update
                || member.overridden.is_some()
                || key == "SIZE" =>
            {
                old.clone()
            }
            (Value::List(old), Value::List(new)) => {
                let added = new.iter().filter(|group| !old.contains(group));
                Value::List(old.iter().chain(added).cloned().collect())
            }
            (Value::Null, new) if new.is_known() => new.clone(),
            _ => old.clone(),
        }
    })
}
