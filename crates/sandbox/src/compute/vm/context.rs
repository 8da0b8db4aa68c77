//! CONTEXT: the expansion of variables, and the keys that describe each NIC to the guest.

use super::{Vm, files, nic, variables};
use crate::cloud::Cloud;
use crate::compute::Network;
use crate::template::Vector;

/// The end of each key, with the attributes of the NIC that give its value.
const FROM_NIC: &[(&str, &[&str])] = &[
    ("EXTERNAL", &["EXTERNAL"]),
    ("IP", &["IP"]),
    ("IP6", &["IP6_GLOBAL", "IP6"]),
    ("IP6_ULA", &["IP6_ULA"]),
    ("MAC", &["MAC"]),
    ("VROUTER_IP", &["VROUTER_IP"]),
    ("VROUTER_IP6", &["VROUTER_IP6_GLOBAL", "VROUTER_IP6"]),
    ("VROUTER_MANAGEMENT", &["VROUTER_MANAGEMENT"]),
];

/// Likewise, for values that fall back on the range and the network.
const FROM_NETWORK: &[(&str, &str)] = &[
    ("DNS", "DNS"),
    ("GATEWAY", "GATEWAY"),
    ("IP6_GATEWAY", "GATEWAY6"),
    ("IP6_METHOD", "IP6_METHOD"),
    ("IP6_METRIC", "IP6_METRIC"),
    ("IP6_PREFIX_LENGTH", "PREFIX_LENGTH"),
    ("MASK", "NETWORK_MASK"),
    ("METHOD", "METHOD"),
    ("METRIC", "METRIC"),
    ("MTU", "GUEST_MTU"),
    ("NETWORK", "NETWORK_ADDRESS"),
    ("ROUTES", "ROUTES"),
    ("SEARCH_DOMAIN", "SEARCH_DOMAIN"),
    ("VLAN_ID", "VLAN_ID"),
];

pub fn adopt(cloud: &Cloud, vm: &mut Vm) -> Result<(), String> {
    let Some(sent) = vm.template.vector("CONTEXT") else {
        return Ok(());
    };
    let mut context = expand_all(cloud, vm, sent)?;
    add_nics(cloud, vm, &mut context, |nic| !nic::is_automatic(nic));
    for name in [
        "VROUTER_ID",
        "VROUTER_KEEPALIVED_ID",
        "VROUTER_KEEPALIVED_PASSWORD",
    ] {
        if let Some(value) = vm.template.get(name).filter(|value| !value.is_empty()) {
            context.set(name, value);
        }
    }
    if context.is_yes("TOKEN") {
        context
            .set("ONEGATE_ENDPOINT", "http://127.0.0.1:5030")
            .set("VMID", vm.id());
        vm.template.set("CREATED_BY", vm.meta.uid);
    }
    vm.template.set_vector("CONTEXT", context);
    Ok(())
}

/// The context after an `updateconf`. Values that are sent back unchanged are not expanded again.
pub fn updated(cloud: &Cloud, vm: &Vm, sent: &Vector, merges: bool) -> Result<Vector, String> {
    let old = vm
        .template
        .vector("CONTEXT")
        .ok_or("Virtual machine does not have context, cannot add a new one.")?;
    let (same, changed): (Vec<_>, Vec<_>) = sent
        .iter()
        .partition(|&(key, value)| old.get(key) == Some(value));
    let describes_nic = |key: &str| {
        key.strip_prefix("ETH")
            .and_then(|rest| rest.split_once('_'))
            .is_some_and(|(id, _)| id.parse::<u32>().is_ok())
    };
    if let Some((key, _)) = changed.iter().find(|(key, _)| describes_nic(key)) {
        let verb = if old.get(key).is_some() {
            "update"
        } else {
            "add"
        };
        return Err(format!(
            "Unable to {verb} {key}, update NIC to update network context"
        ));
    }
    let mut changed = Vector::from_iter(changed);
    changed.merge(old.only(&["DISK_ID", "TARGET"]));
    let mut fresh = expand_all(cloud, vm, &changed)?;
    if !merges {
        fresh.merge(sent.only(&["NETWORK"]));
    }
    add_nics(cloud, vm, &mut fresh, |_| true);
    let mut context = if merges {
        old.clone()
    } else {
        Vector::default()
    };
    context.merge(fresh);
    context.merge(Vector::from_iter(same));
    Ok(context)
}

/// Writes the keys of every NIC anew, as a boot or a hot-plug does.
pub fn refresh(cloud: &Cloud, vm: &mut Vm) {
    if let Some(mut context) = vm.template.vector("CONTEXT").cloned() {
        add_nics(cloud, vm, &mut context, |_| true);
        vm.template.set_vector("CONTEXT", context);
    }
}

pub fn forget(vm: &mut Vm, nic: &Vector) {
    let prefix = prefix(nic);
    let ends = FROM_NIC
        .iter()
        .map(|(end, _)| end)
        .chain(FROM_NETWORK.iter().map(|(end, _)| end));
    if let Some(context) = vm.template.vector_mut("CONTEXT") {
        ends.for_each(|end| _ = context.remove(&format!("{prefix}_{end}")));
    }
}

fn prefix(nic: &Vector) -> String {
    match nic.get("ALIAS_ID") {
        Some(alias) => format!("ETH{}_ALIAS{alias}", nic.text("PARENT_ID")),
        None => format!("ETH{}", nic.text("NIC_ID")),
    }
}

fn network_of<'a>(cloud: &'a Cloud, nic: &Vector) -> Option<&'a Network> {
    cloud.compute.networks.get(nic.number("NETWORK_ID")?)
}

fn add_nics(cloud: &Cloud, vm: &Vm, context: &mut Vector, wanted: impl Fn(&Vector) -> bool) {
    if !context.is_yes("NETWORK") {
        return;
    }
    for nic in vm.nics().filter(|nic| wanted(nic)) {
        let prefix = prefix(nic);
        for (end, keys) in FROM_NIC {
            context.set(
                &format!("{prefix}_{end}"),
                keys.iter()
                    .find_map(|key| nic.filled(key))
                    .unwrap_or_default(),
            );
        }
        for (end, key) in FROM_NETWORK {
            if cloud.is_v6() && *end == "ROUTES" {
                continue;
            }
            let inherited = || Some(network_of(cloud, nic)?.attribute(nic.number("AR_ID"), key));
            context.set(
                &format!("{prefix}_{end}"),
                nic.filled(key).or_else(inherited).unwrap_or_default(),
            );
        }
    }
}

/// FILES_DS has a grammar of its own. The other values are expanded as one text.
fn expand_all(cloud: &Cloud, vm: &Vm, sent: &Vector) -> Result<Vector, String> {
    const SEPARATOR: &str = "@^_^@";
    let others = sent.iter().filter(|(key, _)| *key != "FILES_DS");
    let whole = Vec::from_iter(others.map(|(key, value)| format!("{key}={value}")));
    let expanded = variables::expand(&whole.join(SEPARATOR), |found| match found.key {
        Some(key) => select(cloud, vm, &found.name, &key, found.condition.as_ref()).into(),
        None => variable(vm, &found.name),
    })?;
    let pairs = expanded.split(SEPARATOR);
    let mut context = Vector::from_iter(pairs.filter_map(|pair| pair.split_once('=')));
    if let Some(files) = sent.filled("FILES_DS") {
        context.set("FILES_DS", files::resolve(cloud, vm.meta.uid, files)?);
    }
    Ok(context)
}

fn variable(vm: &Vm, name: &str) -> String {
    match name {
        "NAME" => vm.meta.name.clone(),
        "UID" => vm.meta.uid.to_string(),
        "GID" => vm.meta.gid.to_string(),
        "UNAME" => vm.meta.uname.clone(),
        "GNAME" => vm.meta.gname.clone(),
        _ => vm
            .template
            .get(name)
            .unwrap_or_else(|| vm.meta.template.text(name))
            .into(),
    }
}

/// The value of `$NAME[KEY]` or `$NAME[KEY, OTHER = "value"]`.
fn select<'a>(
    cloud: &'a Cloud,
    vm: &'a Vm,
    name: &str,
    key: &str,
    condition: Option<&(String, String)>,
) -> &'a str {
    let first = |name| {
        (vm.template.vectors(name))
            .find(|vector| condition.is_none_or(|(key, value)| vector.text(key) == value))
    };
    let value = match name {
        "USER" => cloud
            .platform
            .users
            .get(vm.meta.uid)
            .map(|user| user.meta.template.text(key)),
        "NETWORK" => first("NIC")
            .and_then(|nic| Some(network_of(cloud, nic)?.attribute(nic.number("AR_ID"), key))),
        "IMAGE" => first("DISK").and_then(|disk| {
            Some(
                cloud
                    .compute
                    .images
                    .get(disk.number("IMAGE_ID")?)?
                    .meta
                    .template
                    .text(key),
            )
        }),
        _ => first(name).map(|vector| vector.text(key)),
    };
    value.unwrap_or_default()
}
