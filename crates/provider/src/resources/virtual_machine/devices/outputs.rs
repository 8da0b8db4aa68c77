//! What a plan can say of the devices' IDs, addresses and other outputs.

use opennebula_client::Vector;
use opennebula_runtime::marker;
use opennebula_runtime::vm::device::{id_of, source_of};
use tfplugin::Attr;

use super::as_planned::with_recorded_outputs;
use super::assignment::{Assignment, BlockPlan};
use super::lists::{DeviceLists, Lists, with_outputs};
use crate::framework::codec;

/// Plans the outputs of the three lists.
pub fn plan_outputs<K: DeviceLists>(prior: &K, planned: &mut K, assignment: &Assignment) {
    let on_record = |held| with_recorded_outputs(held, prior);
    let Lists {
        blocks,
        inherited,
        unmanaged,
    } = planned.lists_mut();
    let none = Vector::new(K::KIND.vector());
    for (block, (_, outcome)) in blocks.items_mut().iter_mut().zip(&assignment.blocks) {
        *block = match outcome {
            BlockPlan::Nothing if !assignment.is_edited => continue,
            BlockPlan::Nothing => with_outputs(block, &none, |_| false),
            BlockPlan::New | BlockPlan::Undecided => with_outputs(block, &none, |_| true),
            BlockPlan::Keeps(kept) => with_outputs(block, &on_record(&kept.device.held), |key| {
                kept.will_change(key)
            }),
        };
    }
    let entries = |devices: &[Vector], has_unknowns: bool| match has_unknowns {
        true => Attr::Unknown,
        false => devices
            .iter()
            .map(|it| codec::decode_vector(&with_recorded_outputs(it, prior)))
            .collect(),
    };
    *inherited = entries(&assignment.inherited, assignment.is_inherited_unknown);
    *unmanaged = entries(&assignment.unmanaged, assignment.is_unmanaged_unknown);
}

/// Makes every output unknown.
pub fn forget<K: DeviceLists>(planned: &mut K) {
    let Lists {
        blocks,
        inherited,
        unmanaged,
    } = planned.lists_mut();
    for block in blocks.items_mut() {
        *block = with_outputs(block, &Vector::new(K::KIND.vector()), |_| true);
    }
    (*inherited, *unmanaged) = (Attr::Unknown, Attr::Unknown);
}

/// Makes unknown what deployment decides: volatile disks' drivers, and the networks that the scheduler chooses.
pub fn forget_deployment<K: DeviceLists>(planned: &mut K) {
    for block in planned.lists_mut().blocks.items_mut() {
        let held = codec::outputs(K::KIND.vector(), block);
        if id_of(&held).is_some() && source_of(&K::encode(block)).is_none() {
            *block = with_outputs(block, &held, |key| {
                key != K::KIND.id_key() && key != marker::KEY
            });
        }
    }
}
