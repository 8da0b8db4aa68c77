//! What only a new VM can be given.

use opennebula_client::{Attribute, Template};
use opennebula_runtime::text::is_yes;
use tfplugin::{Model, Path};

use super::checks::REPLACE;
use super::observed::Observed;
use crate::framework::{Failure, Result, create_only};
use crate::resources::virtual_machine::devices::matching::Origin;
use crate::resources::virtual_machine::model::Machine;
use crate::resources::virtual_machine::{VirtualMachine, storage};

/// Refuses changes to what only a new VM can have.
pub fn check(prior: &VirtualMachine, planned: &VirtualMachine, observed: &Observed) -> Result<()> {
    let (vm, is_imported) = (&observed.vm, observed.origin == Origin::Imported);
    let refuse = |path: Path, what: String| {
        Err(
            Failure::new(format!("The server cannot {what} once a VM exists."))
                .advise(REPLACE)
                .at(path),
        )
    };
    let (before, after) = (
        prior.sections_to_configure(),
        planned.sections_to_configure(),
    );
    let has_context = |sections: &Template, vm: &VirtualMachine| {
        sections.contains("CONTEXT") || vm.machine.vm_sections.context_wo_version.is_set()
    };
    if has_context(&after, planned) && !has_context(&before, prior) && !vm.contains("CONTEXT") {
        let advice = format!("{REPLACE} `on_context_change = \"recreate\"` does that by itself.");
        return refuse("context".into(), "add a first context".into())
            .map_err(|failure: Failure| failure.advise(advice));
    }
    let [old, new] = [prior, planned].map(VirtualMachine::attributes);
    for argument in create_only::arguments(Machine::schema()) {
        if argument.is_changed([&old, &new, vm], is_imported) {
            return refuse(argument.path, format!("change `{}`", argument.member.name));
        }
    }
    let asks = |template: &Template, key| {
        template
            .vector("GRAPHICS")
            .is_some_and(|graphics| graphics.get(key).is_some())
    };
    let wants_no_password = after.contains("GRAPHICS")
        && !asks(&after, "RANDOM_PASSWD")
        && !asks(&after, "PASSWD")
        && planned
            .machine
            .vm_sections
            .graphics
            .items()
            .iter()
            .all(|graphics| graphics.password_wo_version.is_unset());
    let makes_one_up = vm
        .vector("GRAPHICS")
        .and_then(|graphics| graphics.get("RANDOM_PASSWD"))
        .is_some_and(is_yes);
    if wants_no_password && makes_one_up && asks(&before, "RANDOM_PASSWD") && !is_imported {
        return refuse(
            Path::from("graphics").index(0).attribute("random_passwd"),
            "stop making up a password, unless `passwd` is set,".into(),
        );
    }
    if let Some((cores, vcpu)) = planned
        .machine
        .fixed_hardware
        .mismatch(&prior.machine.fixed_hardware, planned.machine.capacity.vcpu)
    {
        let reason = format!(
            "The server derives the cores from `vcpu`, and {cores} cores do not go with {vcpu} vCPUs."
        );
        return Err(Failure::new(reason)
            .advise("Set `vcpu` to sockets times cores times threads.")
            .at("topology"));
    }
    if planned.tags.tags.is_unknown() || !planned.sections.to_value().is_known() || is_imported {
        return Ok(());
    }
    let (before, after) = (prior.moved(), planned.moved());
    let lacks = |template: &Template, attribute: &Attribute| {
        !template.iter().any(|other| other == attribute)
    };
    let mut changed = before
        .iter()
        .filter(|old| lacks(&after, old))
        .chain(after.iter().filter(|new| lacks(&before, new)));
    match changed.find(|attribute| !storage::is_section(attribute.name())) {
        Some(Attribute::Vector(vector)) => refuse(
            "template_section".into(),
            format!("change the section {}", vector.name()),
        ),
        Some(single) => refuse("tags".into(), format!("change {}", single.name())),
        None => Ok(()),
    }
}
