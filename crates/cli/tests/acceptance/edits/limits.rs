//! An ordinary user's devices that carry a limit which only an administrator may set.

use serde_json::json;

use super::{DATA, KEEP, detaches, disks, fails_harmlessly, nics, persistent, vm, volatile};
use crate::machines::{VM, config, resource};
use crate::rig::Case;

const TUNED_NIC: &str = r#"nic { network_id = local.lan[0]; model = "virtio" }"#;
const GROWN_DISK: &str = "disk { image_id = local.image[0]; size = 16 }";

/// A VM from the administrator's template, with a limit on its NIC and on the disk of `image`.
fn limited(image: &str, lines: &str) -> String {
    let template = format!(
        "provider = opennebula.admin; permissions = \"644\"; \
         disk {{ image_id = {image}; total_iops_sec = 500 }}; \
         nic {{ network_id = local.lan[0]; inbound_avg_bw = 1000 }}"
    );
    config(&format!(
        "template_id = opennebula_template.base.id; {lines}"
    )) + &resource("template", "base", &template)
        + &persistent()
}

fn edit(lines: &str) -> String {
    limited("local.image[0]", lines)
}

#[test]
fn a_new_vm_overrides_both_devices_and_the_limits_stay() {
    let case = Case::as_user();
    case.apply(&edit(&format!("{GROWN_DISK}; {TUNED_NIC}")));
    assert_eq!(disks(&case, &["SIZE", "TOTAL_IOPS_SEC"]), ["16 500"]);
    assert_eq!(nics(&case, &["MODEL", "INBOUND_AVG_BW"]), ["virtio 1000"]);
}

#[test]
fn a_new_vm_adds_to_both_devices_and_the_limits_stay() {
    let case = Case::as_user();
    let others = volatile(&[32]) + "nic { network_id = local.lan[1] }";
    case.apply(&edit(&format!("{KEEP}; {others}")));
    assert_eq!(disks(&case, &["SIZE", "TOTAL_IOPS_SEC"]), ["8 500", "32 -"]);
    assert_eq!(nics(&case, &["INBOUND_AVG_BW"]), ["1000", "-"]);
}

#[test]
fn blocks_take_both_devices_over_and_the_limits_stay() {
    let case = Case::as_user();
    case.apply(&edit(""));
    case.apply(&edit(&format!(
        "{GROWN_DISK}; nic {{ network_id = local.lan[0] }}"
    )));
    assert_eq!(disks(&case, &["SIZE", "TOTAL_IOPS_SEC"]), ["16 500"]);
    assert_eq!(nics(&case, &["INBOUND_AVG_BW"]), ["1000"]);
    assert_eq!(detaches(&case), 0);
}

/// The server would take the device back only without its limit.
#[test]
fn a_limited_device_is_not_attached_again() {
    let case = Case::as_user();
    let edit = |cache: &str, nic: &str| {
        limited(
            DATA,
            &format!("disk {{ image_id = {DATA}; {cache} }}; {nic}"),
        )
    };
    let plain = "nic { network_id = local.lan[0] }";
    case.apply(&edit("", plain));
    for tuned in [edit(r#"cache = "none""#, plain), edit("", TUNED_NIC)] {
        fails_harmlessly(&case, VM, &tuned).assert_error(&["administrator"]);
    }
}

#[test]
fn a_limit_that_was_set_by_hand_is_not_shed_by_tuning() {
    let case = Case::as_user();
    case.apply(&config("nic { network_id = local.lan[0] }"));
    let id = vm(&case).id;
    let limit = json!([id, 0, "NIC=[INBOUND_AVG_BW=1000]", 1]);
    case.cloud.rpc("one.vm.updatenic", limit);
    case.cloud.wait_until(id, |vm| vm.is_running());
    fails_harmlessly(&case, VM, &config(TUNED_NIC)).assert_error(&["administrator"]);
}

#[test]
fn a_limit_of_the_network_comes_back_by_itself() {
    let case = Case::as_user();
    let edit = |nic: &str| {
        let bridge = "bridge = \"br0\"";
        config(nic).replace(
            bridge,
            &format!("{bridge}\ntags = {{ INBOUND_AVG_BW = 1000 }}"),
        )
    };
    case.apply(&edit("nic { network_id = local.lan[0] }"));
    case.apply(&edit(TUNED_NIC));
    assert_eq!(
        nics(&case, &["IP", "MODEL", "INBOUND_AVG_BW"]),
        ["10.0.0.1 virtio 1000"]
    );
}
