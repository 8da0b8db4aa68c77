//! Drivers that fail or take their time.

use std::time::Duration;

use opennebula_client::kind::Vm;
use opennebula_sandbox::DriverAction;

use super::{VM, config, disks, resource, small_vm};
use crate::rig::Case;

#[test]
fn a_failed_boot_is_in_the_state_and_is_destroyed() {
    for (action, state) in [
        (DriverAction::Deploy, "BOOT_FAILURE"),
        (DriverAction::Prolog, "PROLOG_FAILURE"),
    ] {
        let case = Case::new();
        case.cloud.sandbox().set_failing(action, true);
        case.apply_fails(&small_vm("vm", ""))
            .assert_error(&[&case.name("vm"), state]);
        assert_eq!(case.object::<Vm>(VM).state_name(), state);
    }
}

#[test]
fn a_rolled_back_hot_plug_is_an_error_and_the_next_apply_finishes() {
    let case = Case::new();
    case.apply(&config(""));
    case.cloud
        .sandbox()
        .set_failing(DriverAction::AttachDisk, true);
    let next = config("disk { image_id = local.image[0] }; nic { network_id = local.lan[0] }");
    case.apply_fails(&next)
        .assert_error(&["attach disk[0]", "not on its record"]);
    let state = case.state(VM);
    assert_eq!(
        (
            &state["nic"][0]["nic_id"],
            state["disk"].as_array().unwrap().len()
        ),
        (&0.into(), 0)
    );

    case.cloud
        .sandbox()
        .set_failing(DriverAction::AttachDisk, false);
    case.apply(&next);
    assert_eq!(
        (
            disks(&case, &["DISK_ID"]).len(),
            case.object::<Vm>(VM).nics().count()
        ),
        (1, 1)
    );
}

#[test]
fn destroy_escalates_to_hard_and_to_force_only_if_allowed() {
    let case = Case::new();
    let sandbox = case.cloud.sandbox();
    let ends = |calls: Vec<String>| -> Vec<_> {
        calls
            .into_iter()
            .filter(|call| call.ends_with("action") || call.ends_with("recover"))
            .collect()
    };
    case.apply(&small_vm("vm", r#"shutdown_grace = "200ms""#));
    sandbox.set_action_delay(DriverAction::Shutdown, Duration::from_secs(3600));
    assert_eq!(
        ends(case.cloud.calls_during(|| drop(case.apply("")))),
        ["one.vm.action"; 2]
    );

    case.apply(&small_vm("vm", "hard_shutdown = true"));
    sandbox.set_failing(DriverAction::Cancel, true);
    case.apply_fails("")
        .assert_error(&["hard stop", "recover_delete"]);
    case.apply(&small_vm(
        "vm",
        "hard_shutdown = true; recover_delete = true",
    ));
    assert_eq!(
        ends(case.cloud.calls_during(|| drop(case.apply(""))))
            .last()
            .unwrap(),
        "one.vm.recover"
    );
}

#[test]
fn a_guest_that_is_asked_to_reports_ready() {
    let case = Case::new();
    case.apply(&small_vm(
        "vm",
        r#"wait_for = "ready"; context = { REPORT_READY = "YES" }"#,
    ));
    assert_eq!(
        case.object::<Vm>(VM).user_template().get("READY"),
        Some("YES")
    );
}

#[test]
fn destroy_finishes_after_a_failed_epilog() {
    let case = Case::new();
    case.apply(&small_vm("vm", ""));
    let id = case.id::<Vm>(VM);
    case.cloud.sandbox().set_failing(DriverAction::Epilog, true);
    case.cloud.call(
        case.cloud
            .client
            .vm_action(id, opennebula_client::VmAction::Terminate),
    );
    case.cloud.wait_until(id, |vm| vm.is_failure());
    case.apply("");
    assert_eq!(case.cloud.object(id).state_name(), "DONE");
}

#[test]
fn a_slow_image_copy_gets_its_time_and_no_more() {
    let case = Case::new();
    let image = |limit: &str| {
        resource(
            "image",
            "slow",
            &format!(
                r#"datastore_id = 1; type = "DATABLOCK"; size = 8; timeouts {{ create = "{limit}" }}"#
            ),
        )
    };
    case.cloud
        .sandbox()
        .set_action_delay(DriverAction::CreateImage, Duration::from_secs(3600));
    case.apply_fails(&image("2s"))
        .assert_error(&["LOCKED", "timeouts"]);
    case.cloud
        .sandbox()
        .set_action_delay(DriverAction::CreateImage, Duration::from_secs(3));
    assert_eq!(
        case.apply(&image("1h")).changes(),
        [("opennebula_image.slow", "replace")].into()
    );
}

#[test]
fn a_restart_that_is_cut_short_is_finished_by_the_next_apply() {
    let case = Case::new();
    let sandbox = case.cloud.sandbox();
    let vm = |memory: u8| {
        let lines = format!("cpu = 0.01; memory = {memory}; timeouts {{ update = \"3s\" }}");
        resource("virtual_machine", "vm", &lines)
    };
    case.apply(&vm(8));
    sandbox.set_action_delay(DriverAction::Shutdown, Duration::from_secs(3600));
    case.apply_fails(&vm(16)).assert_error(&["to power off"]);
    sandbox.advance(Duration::from_secs(3600));
    sandbox.set_action_delay(DriverAction::Shutdown, Duration::ZERO);
    assert_eq!(case.object::<Vm>(VM).state_name(), "POWEROFF");

    // The edit is taken back, so nothing differs but the power.
    let plan = case.plan(&vm(8)).report;
    plan.assert_warning(&["This plan starts", "powered it off"]);
    assert_eq!(plan.changes(), [(VM, "update")].into());
    case.apply(&vm(8).replace("3s", "1m"));
    assert!(case.object::<Vm>(VM).is_running());
}
