//! Blocks beside the devices of a VM's template.

use super::{KEEP, assert_no_warning, detaches, disks, nics, replace, vm, volatile};
use crate::machines::{VM, config, resource};
use crate::rig::Case;

for_both_roles!(
    a_first_nic_block_is_added_beside_the_templates,
    a_new_vm_can_add_to_its_templates_devices,
    a_new_vm_that_keeps_them_takes_over_what_matches,
    keeping_makes_a_rebuilt_vm_like_the_edited_one,
    matching_blocks_take_devices_over_and_give_them_back,
);

const MATCHING: &str = "disk { image_id = local.image[0] }; nic { network_id = local.lan[0] }";

/// A VM from a template that has one disk of 8 MB and one NIC.
fn from_template(lines: &str) -> String {
    let template = format!("cpu = 0.01; memory = 8; {MATCHING}");
    config(&format!(
        "template_id = opennebula_template.base.id; {lines}"
    )) + &resource("template", "base", &template)
}

fn others() -> String {
    volatile(&[32]) + "nic { network_id = local.lan[1] }"
}

#[track_caller]
fn assert_devices(case: &Case, sizes: &[&str], networks: &[&str]) {
    assert_eq!(disks(case, &["SIZE"]), sizes);
    let networks = Vec::from_iter(networks.iter().map(|name| case.name(name)));
    assert_eq!(nics(case, &["NETWORK"]), networks);
}

fn a_first_nic_block_is_added_beside_the_templates(case: &Case) {
    case.apply(&from_template(""));
    let report = case.apply(&from_template("nic { network_id = local.lan[1] }"));
    report.assert_warning(&[KEEP]);
    assert_eq!(nics(case, &["NIC_ID", "IP"]), ["0 10.0.0.1", "1 10.1.0.1"]);
    assert_eq!(case.state(VM)["template_nic"][0]["nic_id"], 0);

    case.apply(&from_template(""));
    assert_eq!(nics(case, &["NIC_ID", "IP"]), ["0 10.0.0.1"]);
    assert_eq!(detaches(case), 1);
}

fn a_new_vm_can_add_to_its_templates_devices(case: &Case) {
    case.apply(&from_template(&format!("{KEEP}; {}", others())));
    assert_devices(case, &["8", "32"], &["lan-0", "lan-1"]);
    let state = case.state(VM);
    let ids = ["template_disk", "disk"].map(|list| &state[list][0]["disk_id"]);
    assert_eq!(ids, [0, 1]);

    let report = case.apply(&from_template(KEEP));
    report.assert_warning(&["detaches disk 1", "data is lost"]);
    assert_devices(case, &["8"], &["lan-0"]);
    assert_eq!(detaches(case), 2);
}

fn a_new_vm_that_keeps_them_takes_over_what_matches(case: &Case) {
    let grown = "disk { image_id = local.image[0]; size = 16 }";
    let lines = format!(
        "{KEEP}; {}; {grown}; nic {{ network_id = local.lan[0] }}",
        others()
    );
    case.apply(&from_template(&lines));
    assert_devices(case, &["16", "32"], &["lan-0", "lan-1"]);
    assert_eq!(case.state(VM)["nic"][1]["nic_id"], 0);
    assert_eq!(detaches(case), 0);
}

fn keeping_makes_a_rebuilt_vm_like_the_edited_one(case: &Case) {
    case.apply(&from_template(""));
    case.apply(&from_template(&others()))
        .assert_warning(&[KEEP]);
    let before = vm(case).template;

    let advised = from_template(&format!("{KEEP}; {}", others()));
    assert_no_warning(&case.apply(&advised), KEEP);
    assert_eq!(vm(case).template, before);
    assert_devices(case, &["8", "32"], &["lan-0", "lan-1"]);

    replace(case, &advised, VM);
    assert_devices(case, &["8", "32"], &["lan-0", "lan-1"]);
}

fn matching_blocks_take_devices_over_and_give_them_back(case: &Case) {
    case.apply(&from_template(""));
    for lines in [MATCHING, "", &format!("{KEEP}; {MATCHING}"), KEEP] {
        assert_no_warning(&case.apply(&from_template(lines)), "detaches");
        assert_devices(case, &["8"], &["lan-0"]);
    }
    case.apply(&from_template(
        "disk { image_id = local.image[0]; size = 16 }",
    ));
    assert_devices(case, &["16"], &["lan-0"]);
    assert_eq!(detaches(case), 0);
}
