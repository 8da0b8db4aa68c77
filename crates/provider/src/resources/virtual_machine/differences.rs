//! In which respects two configurations of one VM differ.

use opennebula_client::{Attribute, Template, Vector};

use super::devices::Networking;
use super::devices::lists::differ;
use super::{VirtualMachine, configuration};
use crate::arguments::vm_spec::context;
use crate::framework::{codec, same_text};

/// What the server moves from a new VM's user template to its own.
pub const NOT_IN_USER_TEMPLATE: &[&str] = &[
    "BACKUP_CONFIG",
    "CONTEXT",
    "CPU",
    "CPU_COST",
    "CPU_MODEL",
    "DISK",
    "DISK_COST",
    "EMULATOR",
    "FEATURES",
    "GRAPHICS",
    "HYPERV_OPTIONS",
    "INPUT",
    "MEMORY",
    "MEMORY_COST",
    "MEMORY_MAX",
    "MEMORY_RESIZE_MODE",
    "MEMORY_SLOTS",
    "NIC",
    "NIC_ALIAS",
    "NIC_DEFAULT",
    "NUMA_NODE",
    "OS",
    "PCI",
    "RAW",
    "SCHED_ACTION",
    "SPICE_OPTIONS",
    "TM_MAD_SYSTEM",
    "TOPOLOGY",
    "TPM",
    "VCPU",
    "VCPU_MAX",
    "VIDEO",
    "VMGROUP",
];

impl Networking {
    pub fn differs_from(&self, prior: &Self) -> bool {
        differ(&prior.nics, &self.nics) || differ(&prior.aliases, &self.aliases)
    }
}

impl VirtualMachine {
    /// Whether the update can take any step. One that only renames or retags takes none.
    pub(super) fn needs_change_set(&self, prior: &Self) -> bool {
        let (before, after) = (&prior.machine, &self.machine);
        before.capacity != after.capacity
            || before.vm_sections != after.vm_sections
            || before.passthrough != after.passthrough
            || (before.desired_state != after.desired_state && !after.desired_state.is_unset())
            || codec::encode(&before.fixed_hardware) != codec::encode(&after.fixed_hardware)
            || prior.moved() != self.moved()
            || self.is_released_from(prior)
            || self.has_other_devices_than(prior)
    }

    pub(super) fn has_other_devices_than(&self, prior: &Self) -> bool {
        differ(&prior.machine.disks, &self.machine.disks)
            || self.networking.differs_from(&prior.networking)
            || prior.machine.keeps_template_devices() != self.machine.keeps_template_devices()
    }

    pub(super) fn is_released_from(&self, prior: &Self) -> bool {
        prior.machine.pending.is_true() && !self.machine.pending.is_true()
    }

    /// Whether the guest gets other variables. Claiming imported ones gives it none.
    pub(super) fn has_other_context_than(&self, prior: &Self, is_imported: bool) -> bool {
        let (before, after) = (&prior.machine.vm_sections, &self.machine.vm_sections);
        let [old, new] = [before, after].map(|vm_sections| {
            let variables = codec::encode(vm_sections).vector("CONTEXT").cloned();
            variables.unwrap_or_else(|| Vector::new("CONTEXT"))
        });
        let is_new = |(key, value): (&str, &str)| {
            !(old.get(key).is_some_and(|old| same_text(old, value))
                || (is_imported && context::is_rewritten(key, value)))
        };
        let loses = !is_imported && old.iter().any(|(key, _)| new.get(key).is_none());
        let has_new_secrets = !is_imported && before.context_wo_version != after.context_wo_version;
        after.context.is_unknown() || has_new_secrets || loses || new.iter().any(is_new)
    }

    /// Its blocks and custom sections that `updateconf` changes.
    pub(super) fn sections_to_configure(&self) -> Template {
        let mut sections = configuration::sections(&self.sections.encode());
        sections.merge(codec::encode(&self.machine.vm_sections));
        sections
    }

    /// Its tags and sections that the server keeps outside the user template.
    pub(super) fn moved(&self) -> Template {
        let all = self.tags.encode().into_iter().chain(self.sections.encode());
        let mut moved: Vec<Attribute> = all
            .filter(|attribute| NOT_IN_USER_TEMPLATE.contains(&attribute.name()))
            .collect();
        moved.sort_by_key(|attribute| attribute.name().to_owned());
        moved.into_iter().collect()
    }
}
