//! Warnings about what the server will make of a VM's context variables.

use opennebula_client::Template;
use opennebula_runtime::text::same_text;
use opennebula_runtime::vm::Vm;
use tfplugin::{Attr, Diagnostic, Path, Purpose};

use super::VirtualMachine;
use crate::arguments::vm_spec::context;
use crate::framework::{Context, Pairs, Result, codec, pairs};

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
    undefined.retain(|(_, name)| !attributes.contains(name));
    undefined.dedup_by_key(|(key, _)| *key);
    // The name may be the rest of a password.
    for (key, _) in undefined {
        let path = Path::from("context").key(key);
        let detail = format!(
            "The server takes a `$` and the word after it for one of the VM's attributes, and it has none of that name. {}",
            context::way_round(key)
        );
        cx.report(
            Diagnostic::warning(format!("A part of {path} will become empty"), detail).at(path),
        );
    }
    Ok(())
}

/// After a write, warns of each configured variable that the server has replaced with its own.
pub fn warn_of_overridden(cx: &Context, vm: &Vm, wanted: &Attr<Pairs>) {
    for (key, value) in
        pairs(wanted).filter(|(key, value)| context::is_generated(key) && !value.contains('$'))
    {
        let name = key.to_uppercase();
        if cx.purpose != Purpose::Apply || same_text(vm.context(&name).unwrap_or_default(), value) {
            continue;
        }
        let source = match name.starts_with("ETH") {
            true => {
                "With `NETWORK = \"YES\"` it comes from the NIC and its network, so set it there: ETH0_DNS is the first `nic` block's `dns`, for instance."
            }
            false => "Remove the line.",
        };
        let path = Path::from("context").key(key);
        let detail =
            format!("The server writes this variable itself, and {vm} has another value. {source}");
        cx.report(Diagnostic::warning(format!("The server overrode {path}"), detail).at(path));
    }
}
