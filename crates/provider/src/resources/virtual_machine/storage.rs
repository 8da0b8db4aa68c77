//! Where the server keeps each of a VM's attributes, as the declarations say.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use tfplugin::{Model, Presence};

use super::model::Machine;
use crate::arguments::vm_spec::{UserTemplate, VmSections};
use crate::framework::codec;

/// What the server moves to a new VM's own template, and no keyed argument of [`Machine`] names.
const UNDECLARED: &[&str] = &[
    "CPU_COST",
    "DISK",
    "DISK_COST",
    "EMULATOR",
    "HYPERV_OPTIONS",
    "MEMORY_COST",
    "MEMORY_RESIZE_MODE",
    "MEMORY_SLOTS",
    "NIC",
    "NIC_ALIAS",
    "NIC_DEFAULT",
    "NUMA_NODE",
    "SCHED_ACTION",
    "SPICE_OPTIONS",
    "TM_MAD_SYSTEM",
];

/// Whether the server moves this attribute from a new VM's user template to its own.
pub fn is_outside_user_template(name: &str) -> bool {
    static NAMES: LazyLock<BTreeSet<&str>> = LazyLock::new(|| {
        let declared = codec::arguments(Machine::schema());
        let moved =
            declared.filter(|(_, member)| UserTemplate::schema().member(member.name).is_none());
        moved
            .map(|(key, _)| key)
            .chain(UNDECLARED.iter().copied())
            .collect()
    });
    NAMES.contains(name)
}

/// The sections that `updateconf` changes. A replacing call deletes each that it is not sent, but
/// CONTEXT and the backup settings.
pub fn section_names() -> impl Iterator<Item = &'static str> {
    codec::arguments(VmSections::schema()).map(|(key, _)| key)
}

pub fn is_section(name: &str) -> bool {
    section_names().any(|section| section == name)
}

/// The section and key of each value that the server chooses. It outlives the block that it shows in.
pub fn server_chosen() -> impl Iterator<Item = (&'static str, &'static str)> {
    codec::arguments(VmSections::schema()).flat_map(|(section, block)| {
        let arguments = block.block_schema().into_iter().flat_map(codec::arguments);
        let chosen = arguments.filter(|(_, member)| member.presence == Presence::ServerDefault);
        chosen.map(move |(key, _)| (section, key))
    })
}
