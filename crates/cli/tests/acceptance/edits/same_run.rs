//! Edits whose meaning depends on what the same run, or an earlier one, does to images and templates.

use super::{
    KEEP, RECREATE, assert_no_warning, assert_refused, attachment, detaches, disks, nics, preview,
};
use crate::machines::{VM, config, resource, small_vm};
use crate::rig::Case;

for_both_roles!(
    renaming_an_image_keeps_its_disks,
    a_device_that_was_taken_over_outlasts_an_edit_of_the_template,
    a_template_and_its_vm_change_in_one_apply,
);

fn renaming_an_image_keeps_its_disks(case: &Case) {
    let both = |name: &str, reference: &str| {
        let image = resource(
            "image",
            "os",
            r#"datastore_id = 1; type = "DATABLOCK"; size = 8"#,
        );
        let vm = small_vm("vm", &format!("{RECREATE}; disk {{ image = {reference} }}"));
        image.replace("acc-os", name) + &vm
    };
    case.apply(&both("acc-old", "opennebula_image.os.name"));
    let report = case.apply(&both("acc-new", "opennebula_image.os.name"));
    assert_no_warning(&report, "virtual machine");
    assert_eq!((report.changes()[VM], detaches(case)), ("update", 0));
    assert_refused(case, &both("acc-new", r#""acc-mistyped""#), &["mistyped"]);
}

/// A template on image and network `source`, and a VM over it.
fn over_template(source: u8, lines: &str) -> String {
    let devices = format!(
        "disk {{ image_id = local.image[{source}] }}; nic {{ network_id = local.lan[{source}] }}"
    );
    let vm = config(&format!(
        "template_id = opennebula_template.base.id; {lines}"
    ));
    vm + &resource("template", "base", &devices)
}

const BLOCKS: &str =
    "disk { image_id = local.image[0]; size = 16 }; nic { network_id = local.lan[0] }";

fn a_device_that_was_taken_over_outlasts_an_edit_of_the_template(case: &Case) {
    case.apply(&over_template(0, &format!("{KEEP}; {BLOCKS}")));
    case.apply(&over_template(1, KEEP));
    case.apply(&over_template(1, BLOCKS));
    case.apply(&over_template(1, ""));
    assert_eq!(disks(case, &["DISK_ID", "SIZE"]), ["0 16"]);
    assert_eq!(nics(case, &["IP"]), ["10.0.0.1"]);
    assert_eq!(detaches(case), 0);
}

fn a_template_and_its_vm_change_in_one_apply(case: &Case) {
    case.apply(&over_template(0, BLOCKS));
    preview(case, &over_template(1, "")).assert_warning(&["may detach disk 0", "may detach NIC 0"]);
    case.apply(&over_template(1, ""));
    assert_eq!(disks(case, &["IMAGE"]), [case.name("disk-1")]);
    assert_eq!(nics(case, &["IP"]), ["10.1.0.1"]);
}

#[test]
fn a_replacement_for_an_unknown_value_says_that_it_may_be_for_nothing() {
    let case = Case::new();
    let deferred = |revision: u8| {
        let input = format!(
            "resource \"terraform_data\" \"x\" {{ input = [local.image[0], {revision}] }}\n"
        );
        config("") + &input + &attachment("disk", "image_id = terraform_data.x.output[0]")
    };
    case.apply(&deferred(1));
    preview(&case, &deferred(2)).assert_warning(&["perhaps for nothing", "`image_id`", "-target"]);
}
