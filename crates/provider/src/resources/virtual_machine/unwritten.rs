//! How a VM that is made from an exported configuration would differ from this one.

use opennebula_client::{Template, Vector, VmState};
use opennebula_runtime::marker;
use opennebula_runtime::text::{listed, same_text};
use opennebula_runtime::vm::Vm;

use super::over_template::template_of;
use super::{VirtualMachine, configuration, storage};
use crate::arguments::vm_spec::context;
use crate::framework::{Operation, Result, codec};
use crate::resources::pool_resource::{rendering, unwritten};

const CONTEXT: &str = "CONTEXT";

/// What the server moves to a VM's own template, where no import looks for it.
const NOT_IMPORTED: [&str; 8] = [
    "CPU_COST",
    "DISK_COST",
    "EMULATOR",
    "HYPERV_OPTIONS",
    "MEMORY_COST",
    "MEMORY_SLOTS",
    "NIC_DEFAULT",
    "SPICE_OPTIONS",
];

impl VirtualMachine {
    pub(super) async fn unwritten_of(&self, op: &Operation<'_>, vm: &Vm) -> Result<Vec<String>> {
        let template = match self.template_id.is_set() {
            true => template_of(op, vm).await?.unwrap_or_default(),
            false => Template::new(),
        };
        let held = chosen_by_people(vm);
        let mut own = rendering(self);
        own.merge(codec::encode(&self.machine.vm_sections));
        let mut written = still_held(&template, &held);
        if let Some((own, inherited)) = own.vector_mut(CONTEXT).zip(written.vector(CONTEXT)) {
            own.extend(inherited.iter());
        }
        written.merge(own);

        let mut sentences = Vec::from_iter(unwritten::attributes::<Self>(&held, &written));
        let added = only_in(&template, vm);
        if !added.is_empty() {
            let names = listed(added);
            sentences.push(format!(
                "A new VM would get {names} from the template, which this one lacks."
            ));
        }
        if template.contains("SCHED_ACTION") {
            sentences.push("A new VM gets its template's scheduled actions. Delete each `opennebula_scheduled_action` that repeats one.".to_owned());
        }
        if vm.state() != VmState::Active {
            let state = vm.state_name();
            sentences.push(format!("It is in state {state}. A new VM is started, unless `desired_state` or `pending` says otherwise."));
        }
        Ok(sentences)
    }
}

/// The VM's attributes and sections, without what the server adds to them.
fn chosen_by_people(vm: &Vm) -> Template {
    let mut held = vm.editable();
    let mut sections = configuration::sections(&vm.template);
    for (section, key) in storage::server_chosen().chain([("OS", "MACHINE")]) {
        sections
            .vectors_mut(section)
            .for_each(|it| drop(it.remove(key)));
    }
    if let Some(variables) = sections.vector_mut(CONTEXT) {
        variables.retain(|key, _| !context::is_generated(key));
    }
    held.merge(sections);
    let moved = vm
        .template
        .iter()
        .filter(|it| NOT_IMPORTED.contains(&it.name()));
    held.extend(moved.cloned());
    held
}

/// The template, without the values that the VM has others for.
fn still_held(template: &Template, held: &Template) -> Template {
    let mut kept: Template = template.all_vectors().cloned().collect();
    let singles = template.singles();
    kept.extend(
        singles.filter(|(key, value)| held.get(key).is_some_and(|it| same_text(it, value))),
    );
    if let Some((variables, held)) = kept.vector_mut(CONTEXT).zip(held.vector(CONTEXT)) {
        variables.retain(|key, value| {
            context::is_rewritten(key, value)
                || held.get(key).is_some_and(|it| same_text(it, value))
        });
    }
    kept
}

/// The template's attributes and context variables that the VM has not.
fn only_in(template: &Template, vm: &Vm) -> Vec<String> {
    let has = |name: &str| {
        matches!(
            name,
            "NAME" | "SCHED_ACTION" | configuration::BACKUP | marker::KEY
        ) || vm.template.contains(name)
            || vm.user_template().contains(name)
    };
    let singles = template.singles().filter(|(_, value)| !value.is_empty());
    let vectors = template.all_vectors().filter(|vector| !vector.is_empty());
    let names = singles.map(|(key, _)| key).chain(vectors.map(Vector::name));
    let mut lacking: Vec<_> = names.filter(|name| !has(name)).map(str::to_owned).collect();
    if let Some((given, held)) = template.vector(CONTEXT).zip(vm.template.vector(CONTEXT)) {
        let variables = given.iter().filter(|(key, _)| held.get(key).is_none());
        lacking.extend(variables.map(|(key, _)| format!("{CONTEXT}/{key}")));
    }
    lacking.dedup();
    lacking
}
