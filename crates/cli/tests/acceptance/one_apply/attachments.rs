//! Attachments on a VM that is not on a host, or has failed.

use opennebula_client::kind::Vm;
use opennebula_sandbox::DriverAction;

use super::{ON_LAN, lan};
use crate::edits::attachment;
use crate::machines::{VM, small_vm};
use crate::rig::Case;

fn vm(state: &str) -> String {
    lan("", "") + &small_vm("vm", &format!("desired_state = {state:?}"))
}

fn parts() -> String {
    attachment("disk", r#"volatile_type = "fs"; size = 16"#) + &attachment("nic", ON_LAN)
}

fn held(case: &Case) -> (String, usize) {
    let vm = case.object::<Vm>(VM);
    (
        vm.state_name().to_lowercase(),
        vm.disks().count() + vm.nics().count(),
    )
}

#[test]
fn undeployed_vm_attachment_blocks_destroy() {
    let case = Case::as_user();
    case.apply(&(vm("undeployed") + &parts()));
    assert_eq!(held(&case), ("undeployed".into(), 2));
    case.apply(&vm("running"))
        .assert_warning(&["It runs the VM for a while"]);
    assert_eq!(held(&case), ("running".into(), 0));
    // The case ends with a destroy.
    case.apply(&(vm("undeployed") + &parts()));
}

#[test]
fn a_vm_whose_memory_is_saved_takes_and_gives_up_attachments() {
    let case = Case::new();
    for state in ["suspended", "stopped"] {
        case.apply(&(vm(state) + &parts()));
        assert_eq!(held(&case), (state.into(), 2));
        case.apply(&vm(state));
        assert_eq!(held(&case), (state.into(), 0));
    }
}

#[test]
fn sandbox_only_a_failed_vm_is_destroyed_with_its_attachments() {
    let case = Case::new();
    case.apply(&(vm("poweroff") + &parts()));
    case.apply(&(vm("undeployed") + &parts()));
    case.cloud.sandbox().set_failing(DriverAction::Prolog, true);
    case.apply_fails(&(vm("running") + &parts()));
    assert!(case.object::<Vm>(VM).is_failure());
    case.apply("")
        .assert_warning(&["stays on", "goes when the VM does"]);
}

#[test]
fn a_vm_that_no_host_takes_gives_up_its_attachments_on_hold() {
    let case = Case::new();
    // The official binary would wait out its time limit for a host.
    case.forgo_round_trips();
    case.apply(&(vm("undeployed") + &parts()));
    let nowhere = lan("", "") + &small_vm("vm", r#"sched_requirements = "ID = 9999""#);
    case.apply(&(nowhere.clone() + &parts()));
    case.apply(&nowhere)
        .assert_warning(&["stays on", "is now on hold"]);
    assert_eq!(held(&case), ("hold".into(), 2));
}

#[test]
fn sandbox_only_a_removal_waits_for_the_schedulers_next_round() {
    let case = Case::new();
    case.apply(&(vm("undeployed") + &parts()));
    for _ in 0..20 {
        case.cloud.sandbox().fail_next(DriverAction::Dispatch);
    }
    case.apply(&vm("undeployed"));
    assert_eq!(held(&case), ("undeployed".into(), 0));
}

#[test]
fn sandbox_only_the_advice_works_where_a_guest_keeps_an_attachment() {
    let case = Case::new();
    case.cloud
        .sandbox()
        .set_failing(DriverAction::GuestBoot, true);
    case.apply(&(vm("running") + &parts()));
    case.apply_fails(&vm("poweroff"))
        .assert_error(&["did not release", "`apply -target=ADDRESS`"]);
    case.run(&["apply", "-auto-approve", &format!("-target={VM}")])
        .succeeded();
    case.apply(&vm("poweroff"));
    assert_eq!(held(&case), ("poweroff".into(), 0));
}
