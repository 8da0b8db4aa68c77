//! What a cloud holds, apart from IDs, so that two clouds can be compared.

use opennebula_client::kind::{Image, Network, Router, SecurityGroup, Vm};
use opennebula_client::{Kind, Object};
use serde_json::json;

use crate::machines::summary;
use crate::rig::Case;

pub fn of(case: &Case) -> Vec<String> {
    let vms = all::<Vm>(case, |vm| {
        let fields = [
            "TEMPLATE/MEMORY",
            "TEMPLATE/CONTEXT/STEP",
            "USER_TEMPLATE/STEP1",
            "USER_TEMPLATE/STEP2",
        ];
        let fields = fields.map(|path| vm.field(path));
        let disks = summary(vm.disks(), &["TARGET", "SIZE"]);
        let actions = summary(vm.template.vectors("SCHED_ACTION"), &["TIME"]);
        let (state, permissions, nics) = (vm.state_name(), vm.permissions, vm.nics().count());
        format!("{state} {permissions:?} {fields:?} {disks:?} {nics} NICs {actions:?}")
    });
    let networks = all::<Network>(case, |network| {
        let ranges = network.ranges();
        let ranges = ranges.iter().map(|range| &range.attributes);
        summary(ranges, &["SIZE", "USED_LEASES"]).join(", ")
    });
    let routers = all::<Router>(case, |router| {
        format!("{} NICs", router.template.vectors("NIC").count())
    });
    let groups = all::<SecurityGroup>(case, |group| summary(group.rules(), &["RANGE"]).join(" "));
    let images = all::<Image>(case, |image| image.state().to_string());
    let rules = case.cloud.rpc("one.acl.info", json!([]));
    let rules = vec![format!("{} ACL rules", rules.matches("<ACL>").count())];
    let objects = case.cloud.inventory().into_iter();
    let objects = objects.map(|(noun, name)| format!("{noun} {}", plain(case, &name)));
    let objects = objects.collect();
    let mut lines = [vms, networks, routers, groups, images, rules, objects].concat();
    lines.sort();
    lines
}

fn all<K: Kind>(case: &Case, describe: impl Fn(&Object<K>) -> String) -> Vec<String> {
    let pool = case.cloud.call(case.cloud.client.fresh_pool::<K>());
    let line = |object: &Object<K>| {
        let description = describe(&case.cloud.object(object.id));
        format!("{} {}: {description}", K::NOUN, plain(case, &object.name))
    };
    pool.iter().map(line).collect()
}

/// OneFlow puts IDs in the names that it gives.
fn plain(case: &Case, name: &str) -> String {
    match name.strip_prefix(&case.cloud.prefix) {
        Some(ours) => ours.to_owned(),
        None => name.replace(char::is_numeric, ""),
    }
}
