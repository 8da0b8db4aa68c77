//! A saved plan, applied after someone has changed the cloud by hand.

use opennebula_client::kind::Vm;
use serde_json::json;

use crate::edits::attachment;
use crate::machines::{VM, small_vm, summary};
use crate::rig::{Case, Report};

fn vm(sizes: &[u32], round: u8) -> String {
    let disks = sizes
        .iter()
        .map(|size| format!("disk {{ volatile_type = \"fs\"; size = {size} }}; "));
    small_vm(
        "vm",
        &format!("{}tags = {{ round = {round} }}", String::from_iter(disks)),
    )
}

/// Plans `next`, makes a call on [`VM`], waits until it has this many disks, and applies the plan.
fn apply_after(
    case: &Case,
    next: &str,
    method: &str,
    parameter: serde_json::Value,
    disks: usize,
) -> Report {
    let id = case.id::<Vm>(VM);
    case.plan(next);
    case.cloud.rpc(method, json!([id.get(), parameter]));
    case.cloud.wait_until(id, |vm| {
        vm.is_running() && vm.is_stable() && vm.disks().count() == disks
    });
    case.run(&["apply", "plan"])
}

#[test]
fn saved_plan_after_hand_attach() {
    let case = Case::new();
    case.apply(&vm(&[16], 1));
    apply_after(
        &case,
        &vm(&[16, 32], 1),
        "one.vm.attach",
        json!("DISK=[TYPE=swap,SIZE=8]"),
        2,
    )
    .succeeded();
    assert_eq!(
        summary(case.object::<Vm>(VM).disks(), &["SIZE"]),
        ["16", "8", "32"]
    );
    case.assert_empty_plan();
}

#[test]
fn saved_plan_after_hand_detach() {
    let case = Case::new();
    case.apply(&vm(&[16], 1));
    for next in [vm(&[16], 2), vm(&[16, 32], 2)] {
        apply_after(&case, &next, "one.vm.detach", json!(0), 0)
            .failed()
            .assert_error(&["disk[0] was detached after the plan"]);
        assert_eq!(
            case.object::<Vm>(VM).user_template().get("ROUND"),
            Some("2")
        );
        case.apply(&next);
    }
}

#[test]
fn a_value_that_was_changed_by_hand_is_not_blamed_on_the_server() {
    let case = Case::new();
    let edit = |round: u8| {
        small_vm(
            "vm",
            &format!("pending = true; tags = {{ round = {round} }}"),
        )
    };
    case.apply(&edit(1));
    case.plan(&edit(2));
    case.cloud.rpc(
        "one.vm.resize",
        json!([case.id::<Vm>(VM).get(), "MEMORY=32", false]),
    );
    case.run(&["apply", "plan"])
        .failed()
        .assert_error(&["Something changed memory after the plan", "holds 32"]);
    case.apply(&edit(2));
}

#[test]
fn an_attachment_says_that_its_vm_went_after_the_plan() {
    let case = Case::new();
    case.apply(&vm(&[], 1));
    let (id, next) = (
        case.id::<Vm>(VM),
        vm(&[], 1) + &attachment("disk", r#"volatile_type = "fs"; size = 8"#),
    );
    case.plan(&next);
    case.cloud.delete(id);
    case.run(&["apply", "plan"])
        .failed()
        .assert_error(&["was terminated", "plan and apply again"]);
    case.apply(&next);
}
