//! What is done live, what takes a restart, and what is done while a VM is off anyway.

use opennebula_client::VmState;
use opennebula_client::kind::Host;
use opennebula_sandbox::DriverAction;
use serde_json::json;

use super::{assert_no_warning, disks, nics, vm, volatile};
use crate::machines::on_host;
use crate::machines::{VM, config, resource, small_vm};
use crate::rig::Case;

for_both_roles!(
    a_vm_that_is_off_is_edited_and_stays_off,
    fewer_vcpus_take_a_restart,
    sandbox_only_a_container_restarts_for_its_disks,
    sandbox_only_a_vm_that_is_to_start_is_edited_first,
);

#[track_caller]
fn assert_restarts(case: &Case, config: &str) {
    let report = case.apply(config);
    report.assert_warning(&["restarts"]);
    assert_eq!(report.changes(), [(VM, "update")].into());
    assert!(vm(case).is_running());
}

fn with_vcpus(count: u8) -> String {
    small_vm("vm", &format!("vcpu = {count}; vcpu_max = 4"))
}

fn fewer_vcpus_take_a_restart(case: &Case) {
    case.apply(&with_vcpus(2));
    assert_restarts(case, &with_vcpus(1));
    assert_eq!(vm(case).template.get("VCPU"), Some("1"));
}

#[test]
fn sandbox_only_more_vcpus_come_live_and_fewer_never_do() {
    let case = Case::new();
    case.apply(&with_vcpus(2));
    assert_no_warning(&case.apply(&with_vcpus(3)), "restarts");
    case.cloud.sandbox().set_failing(DriverAction::Resize, true);
    assert_restarts(&case, &with_vcpus(1));
}

/// Only an administrator may pin a VM.
#[test]
fn a_pinned_vm_restarts_to_resize() {
    let case = Case::new();
    // Such a host takes pinned VMs and no others, so no other test's.
    let host = json!([case.name("host"), "dummy", "dummy", -1]);
    let host = case.cloud.allocate::<Host>(host);
    (case.cloud).rpc("one.host.update", json!([host, "PIN_POLICY=PINNED", 1]));
    let pinned = |memory: u8| {
        let topology = r#"topology { pin_policy = "SHARED" }; timeouts { create = "3m" }"#;
        let lines = format!("cpu = 1; vcpu = 1; memory = {memory}; memory_max = 64; {topology}");
        resource("virtual_machine", "vm", &lines)
    };
    case.apply(&pinned(16));
    assert_restarts(&case, &pinned(32));
    assert_eq!(vm(&case).template.get("MEMORY"), Some("32"));
}

fn sandbox_only_a_container_restarts_for_its_disks(case: &Case) {
    let place = on_host(case, "lxc");
    let edit = |sizes: &[u32], more: &str| config(&format!("{place}; {}{more}", volatile(sizes)));
    case.apply(&edit(&[16], ""));
    for sizes in [&[16, 32][..], &[16, 64], &[16]] {
        assert_restarts(case, &edit(sizes, ""));
        let sizes = Vec::from_iter(sizes.iter().map(u32::to_string));
        assert_eq!(disks(case, &["SIZE"]), sizes);
    }
    let report = case.apply(&edit(&[16], "nic { network_id = local.lan[0] }"));
    assert_no_warning(&report, "restarts");
}

#[test]
fn sandbox_only_kvm_keeps_a_snapshot_over_a_restart() {
    let case = Case::new();
    let place = on_host(&case, "kvm");
    let edit = |vcpu: u8| {
        small_vm("vm", &format!("{place}; vcpu = {vcpu}"))
            + &super::attachment("snapshot", r#"name = "before""#)
    };
    case.apply(&edit(2));
    let report = case.apply(&edit(1));
    assert_no_warning(report.assert_warning(&["restarts"]), "drops the snapshot");
    assert!(vm(&case).template.contains("SNAPSHOT"));
}

/// Before and after an edit that detaches a disk, and attaches a NIC again.
fn in_state(state: &str, is_edited: bool) -> String {
    let (sizes, model) = match is_edited {
        false => (&[16, 32][..], "e1000"),
        true => (&[16][..], "virtio"),
    };
    let nic = format!("nic {{ network_id = local.lan[0]; model = \"{model}\" }}");
    config(&format!(
        "desired_state = \"{state}\"; {nic}; {}",
        volatile(sizes)
    ))
}

#[track_caller]
fn assert_edited(case: &Case) {
    assert_eq!(disks(case, &["DISK_ID", "SIZE"]), ["0 16"]);
    assert_eq!(nics(case, &["IP", "MODEL"]), ["10.0.0.1 virtio"]);
}

fn a_vm_that_is_off_is_edited_and_stays_off(case: &Case) {
    case.apply(&in_state("poweroff", false));
    assert_no_warning(&case.apply(&in_state("poweroff", true)), "restarts");
    assert_eq!(vm(case).state(), VmState::Poweroff);
    assert_edited(case);
}

/// A guest that has just been started cannot answer a request to unplug.
fn sandbox_only_a_vm_that_is_to_start_is_edited_first(case: &Case) {
    case.cloud.sandbox().set_failing(DriverAction::Unplug, true);
    for state in ["poweroff", "undeployed"] {
        case.apply(&in_state(state, false));
        case.apply(&in_state("running", true));
        assert!(vm(case).is_running());
        assert_edited(case);
        case.apply("");
    }
}
