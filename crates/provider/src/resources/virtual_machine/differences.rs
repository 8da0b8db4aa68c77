//! In which respects two configurations of one VM differ.

use opennebula_client::{Attribute, Template, Vector};
use opennebula_runtime::text::same_text;
use tfplugin::Model;

use super::devices::Networking;
use super::devices::lists::differ;
use super::model::Machine;
use super::{VirtualMachine, configuration, storage};
use crate::arguments::vm_spec::context;
use crate::framework::{codec, create_only};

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
            || after.placement.moves_from(&before.placement)
            || (before.desired_state != after.desired_state && !after.desired_state.is_unset())
            || codec::encode(&before.fixed_hardware) != codec::encode(&after.fixed_hardware)
            || prior.moved() != self.moved()
            || self.has_other_create_only_value_than(prior)
            || self.is_released_from(prior)
            || self.has_other_devices_than(prior)
    }

    pub(super) fn has_other_devices_than(&self, prior: &Self) -> bool {
        differ(&prior.machine.disks, &self.machine.disks)
            || self.networking.differs_from(&prior.networking)
            || prior.machine.keeps_template_devices() != self.machine.keeps_template_devices()
    }

    fn has_other_create_only_value_than(&self, prior: &Self) -> bool {
        // Those inside sections differ only if the sections do.
        let mut arguments = create_only::arguments(Machine::schema());
        arguments.retain(|argument| argument.path == argument.member.name.into());
        let (before, after) = (prior.attributes(), self.attributes());
        (arguments.iter()).any(|it| it.value_in(&before) != it.value_in(&after))
    }

    /// What its keyed arguments and custom sections say.
    pub(super) fn attributes(&self) -> Template {
        let mut all = configuration::sections(&self.sections.encode());
        all.merge(codec::encode(&self.machine));
        all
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
            .filter(|attribute| storage::is_outside_user_template(attribute.name()))
            .collect();
        moved.sort_by_key(|attribute| attribute.name().to_owned());
        moved.into_iter().collect()
    }
}
