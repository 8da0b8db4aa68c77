//! Cases on virtual machines.

use opennebula_client::kind::{Image, Network, SecurityGroup, Vm, VmTemplate};
use opennebula_client::{LockLevel, Object, Vector, VmAction};
use serde_json::json;

use super::step;
use crate::rig::Case;

const VM: &str = "opennebula_virtual_machine.vm";
const ORIGINAL: &str = "opennebula_virtual_machine.original";
const ADOPTED: &str = "opennebula_virtual_machine.adopted";
const NETWORK: &str = "opennebula_virtual_network.lan";

for_both_roles!(
    address_range_move_under_lease,
    context_quotes_and_newlines,
    context_update_running_vm,
    context_update_powered_off_vm,
    disk_driver_overridden,
    locked_vm_survives_destroy,
    nic_remove_last_twin,
    nic_security_group_change,
    nic_static_ip_with_groups,
    template_disk_by_name,
    template_nic_ipv6,
    vm_import_from_template,
    vm_import_with_disk_and_nic,
);

/// Each vector's values for `keys`, with spaces between.
fn summary<'a>(vectors: impl Iterator<Item = &'a Vector>, keys: &[&str]) -> Vec<String> {
    let line = |vector: &Vector| {
        let values: Vec<_> = keys.iter().map(|k| vector.get(k).unwrap_or("-")).collect();
        values.join(" ")
    };
    vectors.map(line).collect()
}

fn context<'a>(vm: &'a Object<Vm>, key: &str) -> Option<&'a str> {
    vm.template.vector("CONTEXT").unwrap().get(key)
}

fn groups(vm: &Object<Vm>) -> Vec<u32> {
    let listed = vm.nics().next().unwrap().get("SECURITY_GROUPS").unwrap();
    let mut groups: Vec<_> = listed.split(',').map(|id| id.parse().unwrap()).collect();
    groups.sort();
    groups
}

fn address_range_move_under_lease(case: &Case) {
    case.apply(&step("address-range-move-under-lease", 1));
    let id = case.id::<Vm>(VM);

    let report = case.apply(&step("address-range-move-under-lease", 2));
    let range = "opennebula_virtual_network_address_range.lan";
    assert_eq!(
        report.changes(),
        [(range, "replace"), (VM, "update")].into()
    );
    let ranges = case.object::<Network>(NETWORK).ranges();
    let ranges = ranges.iter().map(|range| &range.attributes);
    assert_eq!(summary(ranges, &["IP"]), ["198.51.100.77"]);
    let vm = case.cloud.object(id);
    assert_eq!(summary(vm.nics(), &["IP"]), ["198.51.100.77"]);
}

fn context_quotes_and_newlines(case: &Case) {
    for round in 1..=2 {
        case.apply(&step("context-quotes-and-newlines", round));
        let vm = case.object::<Vm>(VM);
        assert_eq!(context(&vm, "QUOTED"), Some(r#"say "hello", then [wait]"#));
        assert_eq!(context(&vm, "WINPATH"), Some(r"C:\data\new"));
        assert_eq!(context(&vm, "LINES"), Some("first line\nsecond line"));
        assert_eq!(context(&vm, "ROUND"), Some(&*round.to_string()));
    }
}

fn context_update_running_vm(case: &Case) {
    case.apply(&step("context-update-running-vm", 1));
    let id = case.id::<Vm>(VM);

    case.apply(&step("context-update-running-vm", 2));
    let vm = case.object::<Vm>(VM);
    assert_eq!((vm.id, vm.state_name().as_str()), (id, "RUNNING"));
    assert_eq!(context(&vm, "STAGE"), Some("green"));
    assert_eq!(context(&vm, "RETIRED"), None);
    assert_eq!(context(&vm, "ETH0_IP"), Some("192.0.2.80"));
    assert_eq!(vm.field("TEMPLATE/OS/ARCH"), Some("x86_64"));
}

fn context_update_powered_off_vm(case: &Case) {
    case.apply(&step("context-update-running-vm", 1));
    let (cloud, id) = (&case.cloud, case.id::<Vm>(VM));
    cloud.call(cloud.client.vm_action(id, VmAction::PoweroffHard));
    cloud.wait_until(id, |vm| vm.state_name() == "POWEROFF");

    case.apply(&step("context-update-running-vm", 2));
    let vm = cloud.object(id);
    assert_eq!(vm.state_name(), "POWEROFF");
    assert_eq!(context(&vm, "STAGE"), Some("green"));
    assert_eq!(context(&vm, "RETIRED"), None);
}

fn disk_driver_overridden(case: &Case) {
    case.apply(&step("disk-driver-overridden", 1))
        .assert_warning(&["driver", "qcow2", "raw"]);
    let root = case.id::<Image>("opennebula_image.root");
    let data = case.id::<Image>("opennebula_image.data");
    let disks = || summary(case.object::<Vm>(VM).disks(), &["IMAGE_ID", "DRIVER"]);
    assert_eq!(disks(), [root, data].map(|image| format!("{image} raw")));
    let state = case.state(VM);
    let held = state["disk"].as_array().unwrap().iter();
    let held = held.map(|d| json!([d["disk_id"], d["driver"], d["computed_driver"]]));
    assert_eq!(
        held.collect::<Vec<_>>(),
        [0, 1].map(|id| json!([id, "qcow2", "raw"]))
    );

    for _ in 0..2 {
        case.apply(&step("disk-driver-overridden", 2));
        assert_eq!(disks(), [root, data, data].map(|id| format!("{id} raw")));
    }
}

fn locked_vm_survives_destroy(case: &Case) {
    case.apply(&step("locked-vm-survives-destroy", 1));
    let id = case.id::<Vm>(VM);

    case.apply_fails(&step("locked-vm-survives-destroy", 2))
        .assert_error(&["locked", r#"lock = "UNLOCK""#]);
    let vm = case.cloud.object(id);
    assert_eq!((vm.is_running(), vm.lock), (true, Some(LockLevel::Use)));

    case.apply(&step("locked-vm-survives-destroy", 3));
    let vm = case.object::<Vm>(VM);
    assert_eq!((vm.id, vm.lock), (id, None));
}

fn nic_remove_last_twin(case: &Case) {
    let nics = || summary(case.object::<Vm>(VM).nics(), &["NIC_ID", "IP"]);
    case.apply(&step("nic-remove-last-twin", 1));
    assert_eq!(nics(), ["0 192.0.2.40", "1 192.0.2.41"]);
    assert_eq!(case.state(VM)["ip"], "192.0.2.40");

    case.apply(&step("nic-remove-last-twin", 2));
    assert_eq!(nics(), ["0 192.0.2.40"]);
    assert_eq!(case.state(VM)["ip"], "192.0.2.40");
}

fn nic_security_group_change(case: &Case) {
    const NIC_ATTACH_AND_DETACH: [u32; 2] = [23, 24];
    let group = |name| case.id::<SecurityGroup>(&format!("opennebula_security_group.{name}"));
    let identity = |vm: &Object<Vm>| summary(vm.nics(), &["NIC_ID", "IP", "MAC"]);
    case.apply(&step("nic-security-group-change", 1));
    let before = case.object::<Vm>(VM);
    assert_eq!(groups(&before), [0, group("old").get()]);

    case.apply(&step("nic-security-group-change", 2));
    let after = case.cloud.object(before.id);
    assert_eq!(groups(&after), [0, group("new").get()]);
    assert_eq!(identity(&after), identity(&before));
    for record in after.xml().all("HISTORY_RECORDS/HISTORY") {
        assert!(!NIC_ATTACH_AND_DETACH.contains(&record.parsed("ACTION").unwrap()));
    }
}

fn nic_static_ip_with_groups(case: &Case) {
    case.apply(&step("nic-static-ip-with-groups", 1));
    let ssh = case
        .id::<SecurityGroup>("opennebula_security_group.ssh")
        .get();
    let vm = case.object::<Vm>(VM);
    assert_eq!(summary(vm.nics(), &["NIC_ID", "IP"]), ["0 192.0.2.21"]);
    assert_eq!(groups(&vm), [0, ssh]);
    assert_eq!(case.object::<Network>(NETWORK).ranges()[0].used_leases, 1);
    let nic = &case.state(VM)["nic"][0];
    assert_eq!(nic["security_groups"], json!([ssh]));
    assert_eq!(nic["computed_security_groups"], json!([0, ssh]));
    assert_eq!(case.output("address"), "192.0.2.21");
}

fn template_disk_by_name(case: &Case) {
    for number in 1..=2 {
        case.apply(&step("template-disk-by-name", number));
        let template = case
            .object::<VmTemplate>("opennebula_template.tpl")
            .template;
        let disks = summary(template.vectors("DISK"), &["IMAGE", "IMAGE_ID"]);
        assert_eq!(disks, [case.name("root -")]);
    }
    let image = case.id::<Image>("opennebula_image.root");
    let found = case.state("data.opennebula_template.found");
    assert_eq!(found["disk"][0]["image_id"], image.get());
    let disks = summary(case.object::<Vm>(VM).disks(), &["IMAGE_ID", "SIZE"]);
    assert_eq!(disks, [format!("{image} 64")]);
}

fn template_nic_ipv6(case: &Case) {
    // The empty plan shows that a refresh changes neither output.
    case.apply(&step("template-nic-ipv6", 1));
    let vm = case.object::<Vm>(VM);
    let global = vm.field("TEMPLATE/NIC/IP6_GLOBAL").unwrap();
    assert!(global.starts_with("2001:db8:0:6:"), "{global}");
    assert_eq!(case.output("v4"), "192.0.2.10");
    assert_eq!(case.output("v6"), global);
}

/// Applies step 1, and returns its VM.
fn original(case: &Case, name: &str) -> Object<Vm> {
    case.apply(&step(name, 1));
    case.object::<Vm>(ORIGINAL)
}

fn vm_import_from_template(case: &Case) {
    let before = original(case, "vm-import-from-template");
    let with_template = step("vm-import-from-template", 2);
    let lines = with_template.lines().filter(|l| !l.contains("template_id"));
    let without_template = lines.collect::<Vec<_>>().join("\n");
    for (round, config) in [without_template, with_template].iter().enumerate() {
        if round > 0 {
            let forget = case.command(&["state", "rm", ADOPTED]).output().unwrap();
            assert!(forget.status.success(), "{forget:?}");
        }
        case.apply(config);
        let after = case.object::<Vm>(ADOPTED);
        assert_eq!((after.id, after.disks().count()), (before.id, 1));
        assert_eq!(after.template, before.template);
        assert_eq!(after.user_template(), before.user_template());
        assert_eq!(after.last_history(), before.last_history());
    }
}

fn vm_import_with_disk_and_nic(case: &Case) {
    let before = original(case, "vm-import-with-disk-and-nic");
    let config = step("vm-import-with-disk-and-nic", 2);
    let plan = case.plan(&config);
    let change = plan.change(ADOPTED);
    assert_eq!(change["importing"]["id"], before.id.to_string());
    for (address, action) in plan.report.changes() {
        let is_harmless = !["create", "replace", "delete"].contains(&action);
        assert!(is_harmless, "{action} {address}");
    }
    for device in ["disk", "nic"] {
        assert_eq!(change["before"][device], change["after"][device]);
    }

    case.apply(&config);
    for device in ["disk", "nic"] {
        assert_eq!(case.state(ADOPTED)[device].as_array().unwrap().len(), 1);
    }
    let vm = case.cloud.object(before.id);
    assert_eq!(summary(vm.disks(), &["DISK_ID"]), ["0"]);
    assert_eq!(summary(vm.nics(), &["NIC_ID", "IP"]), ["0 192.0.2.100"]);
}

mod sandbox_only {
    use std::time::Duration;

    use opennebula_sandbox::{DriverAction, Options};

    use super::*;

    #[test]
    fn context_update_waits_out_a_slow_hotplug() {
        context_update_running_vm(&Case::on_sandbox(Options {
            delays: [(DriverAction::UpdateConf, Duration::from_secs(1))].into(),
            ..Options::default()
        }));
    }

    #[test]
    fn importing_a_vm_only_reads() {
        let case = Case::new();
        original(&case, "vm-import-from-template");
        let import = || drop(case.apply(&step("vm-import-from-template", 2)));
        let mut calls = case.cloud.calls_during(import);
        assert!(!calls.is_empty());
        let reads = ["info", "one.system.", "system.multicall"];
        calls.retain(|method| !reads.iter().any(|read| method.contains(read)));
        assert_eq!(calls, [""; 0]);
    }
}
