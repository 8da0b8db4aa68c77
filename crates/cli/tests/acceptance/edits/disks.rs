//! Which disk an edit means, and when its data may go.

use opennebula_client::kind::{Datastore, Image, Vm};
use serde_json::json;

use super::{
    DATA, DISK_ATTACH, DISK_DETACH, RECREATE, assert_no_warning, assert_refused, detaches, disks,
    fails_harmlessly, history, persistent, preview, replace, vm, volatile,
};
use crate::machines::{VM, config, small_vm};
use crate::rig::Case;

for_both_roles!(
    a_disk_grown_by_hand_blocks_no_other_edit,
    a_new_disk_is_checked_before_the_old_one_goes,
    a_new_image_comes_before_the_old_one_goes,
    an_ambiguous_discard_is_made_clear_by_a_target,
    an_ambiguous_discard_is_made_clear_by_two_applies,
    protected_disks_grow_and_move_but_keep_their_data,
    tuning_a_volatile_disk_needs_a_new_vm,
);

fn with_disks(sizes: &[u32]) -> String {
    small_vm("vm", &volatile(sizes))
}

/// Either disk could be the one that grows.
fn meet_ambiguity(case: &Case) {
    case.apply(&with_disks(&[16, 32]));
    assert_refused(case, &with_disks(&[64]), &["`target`", "second apply"]);
}

fn an_ambiguous_discard_is_made_clear_by_a_target(case: &Case) {
    meet_ambiguity(case);
    let block = r#"disk { volatile_type = "fs"; size = 64; target = "sdb" }"#;
    let report = case.apply(&small_vm("vm", block));
    report.assert_warning(&["detaches disk 0", "data is lost"]);
    assert_eq!(disks(case, &["DISK_ID", "SIZE"]), ["1 64"]);
    assert_eq!(detaches(case), 1);
}

fn an_ambiguous_discard_is_made_clear_by_two_applies(case: &Case) {
    meet_ambiguity(case);
    case.apply(&with_disks(&[32]));
    case.apply(&with_disks(&[64]));
    assert_eq!(disks(case, &["DISK_ID", "SIZE"]), ["1 64"]);
    assert_eq!(detaches(case), 1);
}

fn protected_disks_grow_and_move_but_keep_their_data(case: &Case) {
    let edit = |protects: bool, image: u8, rest: &str| {
        let root = format!("disk {{ image_id = local.image[{image}] }}");
        config(&format!("protect_disks = {protects}; {root}; {rest}")) + &persistent()
    };
    let data = format!("disk {{ image_id = {DATA} }}");
    case.apply(&edit(true, 0, &(volatile(&[16]) + &data)));
    for lossy in [
        edit(true, 0, &data),
        edit(true, 1, &(volatile(&[16]) + &data)),
    ] {
        assert_refused(case, &lossy, &["protect_disks"]);
    }

    // A persistent image takes its data along.
    case.apply(&edit(true, 0, &volatile(&[32])));
    assert_eq!(disks(case, &["DISK_ID", "SIZE"]), ["0 8", "1 32"]);
    case.apply(&edit(false, 0, ""))
        .assert_warning(&["data is lost"]);
    assert_eq!(disks(case, &["DISK_ID"]), ["0"]);
}

fn tuning_a_volatile_disk_needs_a_new_vm(case: &Case) {
    case.apply(&with_disks(&[16]));
    let tuned = r#"disk { volatile_type = "fs"; size = 32; cache = "none" }"#;
    let tuned = small_vm("vm", tuned);
    assert_refused(case, &tuned, &[RECREATE, "-replace"]);
    replace(case, &tuned, VM);
    assert_eq!(disks(case, &["SIZE", "CACHE"]), ["32 none"]);
}

fn a_disk_grown_by_hand_blocks_no_other_edit(case: &Case) {
    case.apply(&with_disks(&[16, 24]));
    let id = case.id::<Vm>(VM);
    case.cloud.call(case.cloud.client.vm_resize_disk(id, 0, 64));
    case.cloud.wait_until(id, |vm| vm.is_running());

    assert_no_warning(&case.apply(&with_disks(&[16, 32, 8])), "detaches");
    assert_eq!(disks(case, &["DISK_ID", "SIZE"]), ["0 64", "1 32", "2 8"]);
    case.apply(&with_disks(&[64, 32, 8]));
    let warnings = preview(case, &with_disks(&[64, 32, 8])).warnings();
    assert!(warnings.is_empty(), "{warnings:#?}");
}

fn a_new_image_comes_before_the_old_one_goes(case: &Case) {
    case.apply(&config("disk { image_id = local.image[0] }"));
    let report = case.apply(&config("disk { image_id = local.image[1] }"));
    report.assert_warning(&["detaches disk 0", "data is lost"]);
    // The VM boots from it, so it must end in the old one's place.
    assert_eq!(
        disks(case, &["IMAGE", "TARGET"]),
        [case.name("disk-1") + " vda"]
    );
    assert_eq!(
        history(&vm(case), &[DISK_ATTACH, DISK_DETACH])[0],
        DISK_ATTACH
    );
}

fn a_new_disk_is_checked_before_the_old_one_goes(case: &Case) {
    // With one target for both, the new disk cannot come first.
    let edit = |disk: &str| {
        let holder = small_vm("holder", &format!("disk {{ image_id = {DATA} }}"));
        config(&format!("disk {{ target = \"vdb\"; {disk} }}")) + &holder + &persistent()
    };
    case.apply(&edit("image_id = local.image[0]"));
    let disabled = case.id::<Image>("opennebula_image.disk[2]");
    case.cloud.rpc("one.image.enable", json!([disabled, false]));

    let mut unusable = vec![
        "image_id = 99999999".to_owned(),
        format!("image_id = {DATA}"),
        "image_id = local.image[1]; size = 4".to_owned(),
        "image_id = local.image[2]".to_owned(),
    ];
    if case.cloud.user.is_some() {
        let private = format!("NAME={}\nTYPE=DATABLOCK\nSIZE=8", case.name("private"));
        let private = case.cloud.allocate::<Image>(json!([private, 1]));
        unusable.push(format!("image_id = {private}"));
        unusable.push("image_id = local.image[1]; total_iops_sec = 100".to_owned());
    }
    for disk in unusable {
        fails_harmlessly(case, VM, &edit(&disk));
    }
}

/// There the image's record keeps its first size, and a resize to less than the file's would cut that short.
#[test]
fn sandbox_only_a_persistent_disk_on_local_storage_is_never_cut_short() {
    let case = Case::new();
    let template = format!("NAME={} DS_MAD=dummy TM_MAD=local", case.name("local"));
    let datastore = case.cloud.allocate::<Datastore>(json!([template, 0]));
    let image = persistent().replace("datastore_id = 1", &format!("datastore_id = {datastore}"));
    let apply = |lines: &str| {
        case.apply(&(small_vm("vm", &format!("disk {{ image_id = {DATA}; {lines} }}")) + &image));
        disks(&case, &["SIZE"])
    };
    assert_eq!(apply("size = 24"), ["24"]);
    assert_eq!(case.object::<Image>("opennebula_image.data").size(), 8);
    assert_eq!(apply(r#"cache = "none""#), ["24"]);
    case.apply(&(small_vm("vm", "") + &image));
    assert_eq!(apply("size = 16"), ["24"]);
}
