//! A VM's devices as its state has them.
//!
//! Terraform plans again during the apply, from the same state, and fails if a value differs from
//! the first plan's. So no planned output may depend on what has happened to the VM in between.

use opennebula_client::{Attribute, Template, Vector};
use opennebula_runtime::marker::is_attachment;
use opennebula_runtime::vm::device::id_of;
use tfplugin::{Model, Presence};

use super::kind::BlockKind;
use super::lists::{DeviceLists, recorded};
use super::observe::{is_record_of, locate, record, was_never_matched};
use crate::framework::{Failure, Result, codec};

/// Takes out of `vm` the devices that the state does not know, and puts back those that only the state has.
pub fn rewind<K: DeviceLists>(vm: &mut Template, prior: &K) {
    let name = K::KIND.vector();
    let located = locate(vm, prior);
    let entries = Vec::from_iter(prior.entries().map(|entry| codec::outputs(name, entry)));
    let is_listed = |device: &Vector| entries.iter().any(|entry| is_record_of(entry, device));
    let strangers = located
        .unmanaged
        .iter()
        .filter(|it| !is_listed(it) && !is_attachment(vm, it));
    let strangers = Vec::from_iter(strangers.map(|it| (*it).clone()));
    let is_gone = |entry: &&Vector| !vm.vectors(name).any(|device| is_record_of(entry, device));
    let mut gone = Vec::from_iter(entries.iter().filter(is_gone).cloned());
    gone.extend(detached(vm, prior).map(|(_, block)| recorded::<K>(block)));
    vm.retain(|it| !matches!(it, Attribute::Vector(device) if strangers.contains(device)));
    vm.extend(gone);
}

/// The blocks, with their indexes, whose devices are on record and not on the VM.
fn detached<'a, K: DeviceLists>(
    vm: &'a Template,
    devices: &'a K,
) -> impl Iterator<Item = (usize, &'a K::Block)> {
    let blocks = devices.lists().blocks.items().iter().enumerate();
    let is_detached = |block, held: Option<&Vector>| {
        let record = record::<K>(block);
        held.is_none() && id_of(&record).is_some() && !was_never_matched(&record)
    };
    let pairs = blocks.zip(locate(vm, devices).blocks);
    pairs
        .filter(move |((_, block), held)| is_detached(block, *held))
        .map(|(block, _)| block)
}

/// Refuses to go on if a block has lost the device that the plan showed.
pub fn check_attached<K: DeviceLists>(vm: &Template, planned: &K) -> Result<()> {
    detached(vm, planned)
        .next()
        .map_or(Ok(()), |(index, _)| Err(detached_since_plan::<K>(index)))
}

pub fn detached_since_plan<K: DeviceLists>(index: usize) -> Failure {
    let (noun, path) = (K::KIND.noun(), K::KIND.path(index));
    Failure::new(format!(
        "The {noun} of {path} was detached after the plan was made."
    ))
    .advise("Plan and apply again.")
}

/// `held` with the outputs that the state has for it, such as those that it takes from its network.
pub fn with_recorded_outputs<K: DeviceLists>(held: &Vector, prior: &K) -> Vector {
    let of_blocks = prior
        .lists()
        .blocks
        .items()
        .iter()
        .map(|block| overlay(held, block));
    let mut found = of_blocks
        .chain(prior.entries().map(|entry| overlay(held, entry)))
        .flatten();
    found.next().unwrap_or_else(|| held.clone())
}

fn overlay<M: Model>(held: &Vector, model: &M) -> Option<Vector> {
    let record = codec::outputs(held.name(), model);
    if was_never_matched(&record) || !is_record_of(&record, held) {
        return None;
    }
    let is_output = |key: &str| {
        codec::keyed(M::schema())
            .any(|(it, member)| it == key && member.presence == Presence::Output)
    };
    let mut device = held.clone();
    device.retain(|key, _| !is_output(key));
    device.extend(record.iter());
    Some(device)
}
