//! Updates that fail halfway.

use opennebula_sandbox::DriverAction::{AttachDisk, AttachNic, Unplug};

use super::{
    DATA, NIC_ATTACH, NIC_DETACH, aliases, attachment, detaches, disks, history, nics, persistent,
    vm, volatile,
};
use crate::machines::{VM, config};
use crate::rig::Case;

for_both_roles!(
    sandbox_only_a_disk_that_the_guest_holds_stays_in_the_state,
    sandbox_only_a_failed_swap_keeps_the_old_disk,
    sandbox_only_a_lost_nic_gets_its_address_at_the_next_apply,
    sandbox_only_a_nic_is_put_back_with_its_aliases,
    sandbox_only_a_nic_moves_only_once_the_new_one_is_there,
    sandbox_only_a_persistent_disk_is_put_back,
);

const MODEL: &str = r#"model = "virtio""#;

/// The device as a block of the VM, and as a resource of its own.
fn both_forms(kind: &str, lines: &str) -> [String; 2] {
    let block = config(&format!("{kind} {{ {lines} }}"));
    [block, config("") + &attachment(kind, lines)].map(|config| config + &persistent())
}

fn sandbox_only_a_failed_swap_keeps_the_old_disk(case: &Case) {
    let before = config("disk { image_id = local.image[0] }");
    case.apply(&before);
    case.cloud.sandbox().fail_next(AttachDisk);
    case.apply_fails(&config("disk { image_id = local.image[1] }"));
    assert_eq!(detaches(case), 0);
    case.apply(&before);
    assert_eq!(disks(case, &["IMAGE"]), [case.name("disk-0")]);
    assert_eq!(detaches(case), 0);
}

fn sandbox_only_a_persistent_disk_is_put_back(case: &Case) {
    let cached = |mode| both_forms("disk", &format!("image_id = {DATA}; cache = \"{mode}\""));
    for (before, after) in cached("none").iter().zip(cached("writeback")) {
        case.apply(before);
        case.cloud.sandbox().fail_next(AttachDisk);
        case.apply_fails(&after);
        assert_eq!(disks(case, &["TARGET", "CACHE"]), ["sda none"]);
        assert!(case.apply(before).changes().is_empty());
        case.apply(&after);
        assert_eq!(disks(case, &["TARGET", "CACHE"]), ["sda writeback"]);
        case.apply("");
    }
}

fn sandbox_only_a_nic_is_put_back_with_its_aliases(case: &Case) {
    let edit = |lines: &str| {
        let alias = r#"nic_alias { network_id = local.lan[1]; parent = "front" }"#;
        config(&format!(
            "nic {{ network_id = local.lan[0]; name = \"front\"; {lines} }}; {alias}"
        ))
    };
    let assert_held = |nic: &str| {
        assert_eq!(nics(case, &["IP", "MODEL"]), [nic]);
        assert_eq!(aliases(case, &["IP"]), ["10.1.0.1"]);
    };
    case.apply(&edit(""));
    case.cloud.sandbox().fail_next(AttachNic);
    case.apply_fails(&edit(MODEL));
    assert_held("10.0.0.1 -");
    assert!(case.apply(&edit("")).changes().is_empty());
    case.apply(&edit(MODEL));
    assert_held("10.0.0.1 virtio");
}

fn sandbox_only_a_lost_nic_gets_its_address_at_the_next_apply(case: &Case) {
    let nic = |lines| both_forms("nic", &format!("network_id = local.lan[0]; {lines}"));
    for (before, after) in nic("").iter().zip(nic(MODEL)) {
        case.apply(before);
        case.cloud.sandbox().set_failing(AttachNic, true);
        case.apply_fails(&after).assert_error(&["10.0.0.1"]);
        assert!(nics(case, &["IP"]).is_empty());
        case.cloud.sandbox().set_failing(AttachNic, false);
        case.apply(&after);
        assert_eq!(nics(case, &["IP", "MODEL"]), ["10.0.0.1 virtio"]);
        case.apply("");
    }
}

fn sandbox_only_a_nic_moves_only_once_the_new_one_is_there(case: &Case) {
    let on = |lan: u8| config(&format!("nic {{ network_id = local.lan[{lan}] }}"));
    case.apply(&on(0));
    case.cloud.sandbox().fail_next(AttachNic);
    case.apply_fails(&on(1));
    assert_eq!(nics(case, &["IP"]), ["10.0.0.1"]);
    case.apply(&on(1));
    assert_eq!(
        history(&vm(case), &[NIC_ATTACH, NIC_DETACH]),
        [NIC_ATTACH, NIC_ATTACH, NIC_DETACH]
    );
}

fn sandbox_only_a_disk_that_the_guest_holds_stays_in_the_state(case: &Case) {
    case.apply(&config(&volatile(&[16, 32])));
    case.cloud.sandbox().set_failing(Unplug, true);
    case.apply_fails(&config(&volatile(&[16])))
        .assert_error(&["desired_state"]);
    assert_eq!(case.state(VM)["disk"][1]["disk_id"], 1);
    case.apply(&config(
        &(volatile(&[16]) + r#"desired_state = "poweroff""#),
    ));
    assert_eq!(disks(case, &["DISK_ID", "SIZE"]), ["0 16"]);
}

/// No host has that many CPUs, so the resize fails whichever step it is.
#[test]
fn reverting_the_configuration_reverts_the_cloud() {
    let case = Case::new();
    let before = config(r#"nic { network_id = local.lan[0] }; context = { A = "1" }"#);
    case.apply(&before);
    let nics_and_more = r#"nic { network_id = local.lan[0]; inbound_avg_bw = 100 }
        nic { network_id = local.lan[1] }; context = { A = "2"; B = "2" }; tags = { a = "b" }"#;
    let after = config(&(volatile(&[16]) + nics_and_more));
    case.apply_fails(&after.replace("cpu = 0.01", "cpu = 5000"));

    case.apply(&before);
    assert_eq!(nics(&case, &["IP", "INBOUND_AVG_BW"]), ["10.0.0.1 -"]);
    let vm = vm(&case);
    let context = ["A", "B"].map(|key| super::context(&vm, key));
    assert_eq!(context, [Some("1"), None]);
    assert!(vm.is_running() && vm.disks().count() == 0 && !vm.user_template().contains("A"));
}
