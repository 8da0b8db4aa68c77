//! What only a guest or its host knows, and what messages may claim of that.

use std::time::Duration;

use opennebula_client::kind::Vm;
use opennebula_sandbox::DriverAction::{GuestBoot, Resize, UpdateConf};

use super::{LAN, guest, lan};
use crate::machines::{VM, on_host, resource, small_vm};
use crate::rig::Case;

const OFF: &str = r#"desired_state = "poweroff""#;

fn machine(lines: &str) -> String {
    resource("virtual_machine", "vm", lines)
}

#[test]
fn sandbox_only_deaf_guest_cut_off_silently() {
    let case = Case::new();
    let edit = |memory: u32, context: &str, lines: &str| {
        machine(&format!(
            r#"cpu = 0.1; memory = {memory}; context = {{ A = "{context}" }}; on_context_change = "reboot"; {lines}"#
        ))
    };
    case.cloud.sandbox().set_failing(GuestBoot, true);
    case.apply(&edit(192, "1", ""));
    case.apply(&edit(256, "1", "")).assert_warning(&[
        "restarts",
        "SHUTDOWN_TIMEOUT",
        "cuts its power",
    ]);
    case.apply(&edit(256, "2", ""))
        .assert_warning(&["only a request", "hard_shutdown"]);
    assert_eq!((guest(&case).power_cuts, guest(&case).reboots), (1, 0));
    case.apply(&edit(256, "3", "hard_shutdown = true"));
    assert_eq!(guest(&case).reboots, 1);
}

#[test]
fn sandbox_only_failed_live_resize_half_applied() {
    let case = Case::new();
    let edit = |lines: &str| {
        machine(&format!(
            "cpu = 0.1; vcpu_max = 2; memory_max = 512; {lines}"
        ))
    };
    let larger = "memory = 384; vcpu = 2";
    case.apply(&edit("memory = 256; vcpu = 1"));
    case.cloud.sandbox().fail_next(Resize);
    case.apply_fails(&edit(larger))
        .assert_error(&["may hold a part", OFF]);
    assert_eq!((guest(&case).memory, guest(&case).vcpu), (384, 1));

    case.apply(&edit(&format!("{larger}; {OFF}")));
    case.apply(&edit(&format!(r#"{larger}; desired_state = "running""#)));
    assert_eq!((guest(&case).memory, guest(&case).vcpu), (384, 2));
}

/// The applies are quick enough for two failures to get the same date.
#[test]
fn sandbox_only_each_context_that_misses_the_guest_is_an_error() {
    let case = Case::new();
    let edit = |value: u32| small_vm("vm", &format!(r#"context = {{ A = "{value}" }}"#));
    case.apply(&edit(0));
    case.cloud.sandbox().set_failing(UpdateConf, true);
    for value in 1..=4 {
        case.apply_fails(&edit(value))
            .assert_error(&["could not give it to the running guest"]);
    }
}

#[test]
fn sandbox_only_live_cpu_share_not_applied() {
    let case = Case::new();
    let edit = |cpu: f64| machine(&format!("cpu = {cpu}; memory = 192; memory_max = 512"));
    case.apply(&edit(0.25));
    case.apply(&edit(0.5))
        .assert_warning(&["`cpu`", "next powered on"]);
    assert_eq!(guest(&case).cpu, 0.25);
}

#[test]
fn sandbox_only_late_unplug_wedges_disk() {
    let case = Case::new();
    let sandbox = case.cloud.sandbox();
    sandbox.set_failing(GuestBoot, true);
    case.apply(&small_vm(
        "vm",
        r#"disk { volatile_type = "fs"; size = 8 }"#,
    ));
    let phrases = ["did not release it", "may still do so", OFF];
    case.apply_fails(&small_vm("vm", "")).assert_error(&phrases);

    sandbox.set_failing(GuestBoot, false);
    assert_eq!(
        (
            guest(&case).disks.len(),
            case.object::<Vm>(VM).disks().count()
        ),
        (0, 1)
    );
    case.apply_fails(&small_vm("vm", "")).assert_error(&phrases);
    case.apply(&small_vm("vm", OFF));
    assert_eq!(case.object::<Vm>(VM).disks().count(), 0);
}

#[test]
fn sandbox_only_snapshot_blocks_destroy_when_off() {
    let case = Case::new();
    let place = on_host(&case, "kvm");
    let snapshot = resource(
        "virtual_machine_snapshot",
        "s",
        &format!("virtual_machine_id = {VM}.id"),
    );
    case.apply(&(small_vm("vm", &place) + &snapshot));
    case.apply(&(small_vm("vm", &format!("{place}; {OFF}")) + &snapshot));

    // Someone else's try leaves LCM_STATE at RUNNING.
    case.cloud
        .call(case.cloud.client.vm_delete_snapshot(case.id(VM), 0));
    case.run(&["apply", "-auto-approve"]).succeeded();
    assert_eq!(case.state(VM)["lcmstate"], 0);
    case.apply("")
        .assert_warning(&["Snapshot 0 stays", "only while its VM runs"]);
}

fn waiting(lines: &str) -> String {
    let nic = format!(r#"nic {{ {LAN} }}; wait_for = "address"; timeouts {{ create = "60s" }}"#);
    lan("", "") + &small_vm("vm", &format!("{nic}; {lines}"))
}

#[test]
fn sandbox_only_wait_for_address_stock_host() {
    let case = Case::new();
    case.apply_fails(&waiting("")).assert_error(&[
        "ave up waiting",
        "`:enabled:` is false",
        "guestagent.conf",
    ]);
    case.apply("");
}

#[test]
fn sandbox_only_many_vms_wait_for_addresses_that_are_not_link_local() {
    let case = Case::new();
    let sandbox = case.cloud.sandbox();
    sandbox.set_guest_agents(true);
    sandbox.set_action_delay(GuestBoot, Duration::from_secs(2));
    case.try_apply(&waiting("count = 4")).succeeded();
    for index in 0..4 {
        let vm = case.object::<Vm>(&format!("{VM}[{index}]"));
        let reported = vm.field("MONITORING/GUEST_IP_ADDRESSES").unwrap();
        assert!(reported.contains("192.0.2."), "{reported}");
    }
}
