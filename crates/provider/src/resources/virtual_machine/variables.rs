//! Warnings about what the server will make of a VM's context variables.

use opennebula_client::Template;
use tfplugin::{Diagnostic, Path};

use super::VirtualMachine;
use crate::arguments::vm_spec::context;
use crate::framework::{Context, Result, codec, pairs};

/// What the server has for every VM, and so can expand in its context.
const BUILT_IN_VARIABLES: [&str; 11] = [
    "NAME",
    "VMID",
    "UID",
    "UNAME",
    "GID",
    "GNAME",
    "CPU",
    "VCPU",
    "MEMORY",
    "TEMPLATE",
    "TEMPLATE_ID",
];

/// Warns of each new `$NAME` that the server would replace with nothing.
pub async fn warn_of_undefined(
    cx: &Context,
    prior: Option<&VirtualMachine>,
    planned: &VirtualMachine,
    attributes: impl AsyncFnOnce() -> Result<Template>,
) -> Result<()> {
    let is_new = |(key, value): &(&String, &String)| {
        prior.and_then(|prior| prior.machine.vm_sections.context.get()?.get(*key)) != Some(value)
    };
    let mut ours = planned.tags.encode();
    ours.extend(pairs(&cx.provider.default_tags));
    ours.merge(codec::encode(&planned.machine.user_template));
    let mut undefined = Vec::new();
    for (key, value) in pairs(&planned.machine.vm_sections.context).filter(is_new) {
        if context::loses_line_break(key, value) {
            let path = Path::from("context").key(key);
            let detail = format!(
                "The server drops a line break that comes right after a variable. Put a blank before it. {}",
                context::way_round(key)
            );
            cx.report(
                Diagnostic::warning(format!("{path} will lose a line break"), detail).at(path),
            );
        }
        let names = context::variables(key, value)
            .unwrap_or_default()
            .into_iter();
        let is_known = |name: &str| {
            BUILT_IN_VARIABLES.contains(&name.to_uppercase().as_str()) || ours.contains(name)
        };
        undefined.extend(names.filter(|name| !is_known(name)).map(|name| (key, name)));
    }
    if undefined.is_empty() || planned.tags.tags.is_unknown() {
        return Ok(());
    }
    let attributes = attributes().await?;
    for (key, name) in undefined
        .into_iter()
        .filter(|(_, name)| !attributes.contains(name))
    {
        let path = Path::from("context").key(key);
        let detail = format!(
            "The server replaces ${name} with the VM's attribute of that name, and it has none. {}",
            context::way_round(key)
        );
        cx.report(
            Diagnostic::warning(format!("${name} in {path} will become empty"), detail).at(path),
        );
    }
    Ok(())
}
