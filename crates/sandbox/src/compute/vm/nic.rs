//! A VM's NICs and aliases, their leases and their security groups.

use std::collections::BTreeSet;

use super::{Vm, context};
use crate::cloud::{Cloud, Failure, Id, Object, Right, Session, id_list, join_ids};
use crate::compute::Network;
use crate::template::Vector;

/// They share one sequence of IDs.
pub const KINDS: [&str; 2] = ["NIC", "NIC_ALIAS"];

pub fn is_automatic(nic: &Vector) -> bool {
    nic.text("NETWORK_MODE").eq_ignore_ascii_case("auto")
}

pub fn groups_of(nic: &Vector) -> BTreeSet<Id> {
    id_list(nic.text("SECURITY_GROUPS"))
}

impl Vm {
    /// The NICs, then the aliases.
    pub fn nics(&self) -> impl Iterator<Item = &Vector> {
        KINDS
            .into_iter()
            .flat_map(|kind| self.template.vectors(kind))
    }

    pub(super) fn nic(&mut self, id: Id) -> Option<&mut Vector> {
        let is_it = |nic: &Vector| nic.number("NIC_ID") == Some(id);
        let kind = KINDS
            .into_iter()
            .find(|kind| self.template.vectors(kind).any(is_it))?;
        self.template.vectors_mut(kind).find(|nic| is_it(nic))
    }
}

/// Names that lead nowhere pass here, and fail later or never.
pub fn authorize(cloud: &Cloud, session: &Session, nic: &Vector) -> Result<(), Failure> {
    if let Ok(Some(network)) = Network::of_nic(cloud, nic, session.uid) {
        cloud.check(session, Right::Use, &network.target(cloud))?;
    }
    let mut groups = groups_of(nic)
        .into_iter()
        .filter_map(|id| cloud.compute.security_groups.get(id));
    groups.try_for_each(|group| cloud.check(session, Right::Use, &group.target(cloud)))
}

pub fn adopt(cloud: &mut Cloud, vm: &mut Vm) -> Result<(), String> {
    for kind in KINDS {
        for nic in vm.meta.template.take_vectors(kind) {
            add(cloud, vm, kind, nic)?;
        }
    }
    Ok(())
}

/// Adds a NIC or an alias under the highest ID plus one, and gives that ID.
pub fn add(cloud: &mut Cloud, vm: &mut Vm, kind: &str, mut nic: Vector) -> Result<Id, String> {
    let next = |ids: &mut dyn Iterator<Item = Id>| ids.max().map_or(0, |highest| highest + 1);
    let id = next(&mut vm.nics().filter_map(|nic| nic.number("NIC_ID")));
    nic.set("NIC_ID", id).remove("ALIAS_ID");
    let mut name = format!("NIC{id}");
    if kind == "NIC_ALIAS" {
        let parent = vm
            .template
            .vectors("NIC")
            .filter(|parent| parent.text("NAME") == nic.text("PARENT"))
            .last();
        let parent = parent.ok_or("Alias not found.")?.text("NIC_ID");
        let siblings = vm
            .template
            .vectors(kind)
            .filter(|alias| alias.text("PARENT_ID") == parent);
        let alias = next(&mut siblings.filter_map(|alias| alias.number("ALIAS_ID")));
        nic.set("PARENT_ID", parent).set("ALIAS_ID", alias);
        name = format!("NIC{parent}_ALIAS{id}");
    }
    if let Some(defaults) = vm.template.vector("NIC_DEFAULT") {
        defaults
            .iter()
            .for_each(|(key, value)| _ = nic.set_default(key, value));
    }
    // The server keeps names of its own form for itself.
    if nic
        .text("NAME")
        .strip_prefix("NIC")
        .is_some_and(|number| number.parse::<u32>().is_ok())
    {
        let escaped = format!("_{}", nic.text("NAME"));
        nic.set("NAME", escaped);
    }
    nic.set_default("NAME", name);
    if !is_automatic(&nic) {
        connect(cloud, vm, &mut nic)?;
    }
    vm.template.push_vector(kind, nic);
    settle(cloud, vm);
    Ok(id)
}

pub fn connect(cloud: &mut Cloud, vm: &Vm, nic: &mut Vector) -> Result<(), String> {
    // A NIC that names no network is accepted as it is.
    let network = Network::of_nic(cloud, nic, vm.meta.uid)?.map(|network| network.meta.id);
    network
        .and_then(|id| cloud.compute.networks.get_mut(id))
        .map_or(Ok(()), |network| network.connect(nic, vm.id()))
}

pub fn disconnect(cloud: &mut Cloud, vm: Id, nic: &Vector) {
    if let Some(network) = nic
        .number("NETWORK_ID")
        .and_then(|id| cloud.compute.networks.get_mut(id))
    {
        network.disconnect(nic, vm);
    }
}

/// Removes a NIC with its aliases, or one alias.
pub fn remove(cloud: &mut Cloud, vm: &mut Vm, id: Id) {
    let goes =
        |nic: &Vector| nic.number("NIC_ID") == Some(id) || nic.number("PARENT_ID") == Some(id);
    for nic in vm
        .nics()
        .filter(|nic| goes(nic))
        .cloned()
        .collect::<Vec<_>>()
    {
        disconnect(cloud, vm.id(), &nic);
        context::forget(vm, &nic);
    }
    for kind in KINDS {
        vm.template.retain_vectors(kind, |nic| !goes(nic));
    }
    settle(cloud, vm);
}

/// Brings in line what follows from the NICs: the lists of aliases, and the groups and their rules.
pub fn settle(cloud: &mut Cloud, vm: &mut Vm) {
    let aliases: Vec<Vector> = vm.template.vectors("NIC_ALIAS").cloned().collect();
    for nic in vm.template.vectors_mut("NIC") {
        let own = aliases
            .iter()
            .filter(|alias| alias.get("PARENT_ID") == nic.get("NIC_ID"));
        let ids = join_ids(own.map(|alias| alias.text("NIC_ID")));
        if !ids.is_empty() || nic.get("ALIAS_IDS").is_some() {
            nic.set("ALIAS_IDS", ids);
        }
    }
    let (id, used): (_, BTreeSet<Id>) = (
        vm.id(),
        vm.template.vectors("NIC").flat_map(groups_of).collect(),
    );
    let mut joined = Vec::new();
    for group in cloud.compute.security_groups.iter_mut() {
        if !used.contains(&group.meta.id) {
            group.vms.leave(id);
        } else if group.vms.join(id) {
            joined.push(group.meta.id);
        }
    }
    vm.template.retain_vectors("SECURITY_GROUP_RULE", |rule| {
        rule.number("SECURITY_GROUP_ID")
            .is_some_and(|id| used.contains(&id))
    });
    joined
        .into_iter()
        .for_each(|group| copy_rules(cloud, vm, group));
}

/// Replaces a VM's copy of the rules of a group.
pub fn copy_rules(cloud: &Cloud, vm: &mut Vm, group: Id) {
    vm.template.retain_vectors("SECURITY_GROUP_RULE", |rule| {
        rule.number("SECURITY_GROUP_ID") != Some(group)
    });
    for rule in cloud
        .compute
        .security_groups
        .get(group)
        .iter()
        .flat_map(|group| group.rules_for_vm(cloud))
    {
        vm.template.push_vector("SECURITY_GROUP_RULE", rule);
    }
}
