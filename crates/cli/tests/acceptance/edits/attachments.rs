//! Disks and NICs that are resources of their own.

use super::{
    DATA, assert_no_warning, assert_refused, attachment, destroy, detaches, disks, nics,
    persistent, preview, replace,
};
use crate::machines::config;
use crate::rig::Case;

const DISK: &str = "opennebula_virtual_machine_disk.it";
const NIC: &str = "opennebula_virtual_machine_nic.it";

for_both_roles!(
    a_disk_grown_by_hand_is_a_warning,
    a_nic_is_tuned_in_place_and_keeps_its_address,
    a_persistent_disk_is_tuned_in_place,
    any_other_disk_is_tuned_only_by_replacing_it,
);

fn with(kind: &str, lines: &str) -> String {
    config("") + &persistent() + &attachment(kind, lines)
}

fn a_nic_is_tuned_in_place_and_keeps_its_address(case: &Case) {
    // A later NIC keeps the server from giving out the same ID again.
    let edit = |lines: &str| {
        let later = format!("network_id = local.lan[1]; depends_on = [{NIC}]");
        with("nic", lines) + &attachment("nic", &later).replace("\"it\"", "\"later\"")
    };
    case.apply(&edit("network_id = local.lan[0]"));
    let report = case.apply(&edit(r#"network_id = local.lan[0]; model = "virtio""#));
    assert_eq!(report.changes(), [(NIC, "update")].into());
    assert_eq!(
        nics(case, &["NIC_ID", "IP", "MODEL"]),
        ["1 10.1.0.1 -", "2 10.0.0.1 virtio"]
    );
    let id = case.state(NIC)["id"].take();
    assert!(id.as_str().unwrap().ends_with(":2"), "{id}");

    let report = case.apply(&edit("network_id = local.lan[1]"));
    assert_eq!(report.changes(), [(NIC, "replace")].into());
    assert_eq!(nics(case, &["IP"]), ["10.1.0.1", "10.1.0.2"]);
}

fn a_persistent_disk_is_tuned_in_place(case: &Case) {
    case.apply(&with("disk", &format!("image_id = {DATA}; size = 12")));
    assert_eq!(disks(case, &["SIZE"]), ["12"]);
    let tuned = format!("image_id = {DATA}; size = 16; cache = \"none\"");
    let report = case.apply(&with("disk", &tuned));
    assert_no_warning(&report, "data is lost");
    assert_eq!(report.changes(), [(DISK, "update")].into());
    assert_eq!(
        disks(case, &["SIZE", "CACHE", "PERSISTENT"]),
        ["16 none YES"]
    );

    let report = case.apply(&with("disk", "image_id = local.image[0]"));
    assert_eq!(report.changes(), [(DISK, "replace")].into());
    assert_eq!(disks(case, &["IMAGE"]), [case.name("disk-0")]);
}

fn any_other_disk_is_tuned_only_by_replacing_it(case: &Case) {
    let cached = |mode| {
        with(
            "disk",
            &format!("image_id = local.image[0]; cache = \"{mode}\""),
        )
    };
    case.apply(&cached("none"));
    assert_refused(case, &cached("writeback"), &["-replace"]);
    replace(case, &cached("writeback"), DISK);
    assert_eq!(disks(case, &["CACHE"]), ["writeback"]);
    destroy(case, &cached("none")).succeeded();
}

fn a_disk_grown_by_hand_is_a_warning(case: &Case) {
    let config = with("disk", r#"volatile_type = "fs"; size = 16"#);
    case.apply(&config);
    let id = super::vm(case).id;
    case.cloud.call(case.cloud.client.vm_resize_disk(id, 0, 32));
    case.cloud.wait_until(id, |vm| vm.is_running());
    let plan = preview(case, &config);
    assert!(plan.assert_warning(&["32"]).changes().is_empty());
    assert_eq!(detaches(case), 0);
}
