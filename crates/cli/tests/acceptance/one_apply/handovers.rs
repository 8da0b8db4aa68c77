//! A name, an address or a persistent image that passes from one resource to another.

use opennebula_client::kind::{Image, Vm};

use super::{ON_LAN, image, lan};
use crate::edits::attachment;
use crate::machines::{VM, resource, small_vm, summary};
use crate::rig::Case;

const DATA: &str = "image_id = opennebula_image.data.id";

fn holds(case: &Case, name: &str) -> Vec<String> {
    let vm = case.object::<Vm>(&format!("opennebula_virtual_machine.{name}"));
    [summary(vm.disks(), &["SIZE"]), summary(vm.nics(), &["IP"])].concat()
}

fn name_handover_image(case: &Case) {
    let at = |address: &str| image("root", "").replace("\"root\" {", &format!("\"{address}\" {{"));
    case.apply(&at("old"));
    let old = case.id::<Image>("opennebula_image.old");
    case.apply(&at("new"));
    assert_ne!(case.cloud.named::<Image>("root")[0].id, old);

    case.apply_fails(&(at("new") + &at("rival")))
        .assert_error(&["already taken", "Choose another name"]);
}

fn names_are_swapped_and_a_real_conflict_changes_none(case: &Case) {
    let named = |names: [&str; 2]| {
        let one = |(address, name): (&str, &str)| {
            resource("template", address, "")
                .replace(&format!("acc-{address}"), &format!("acc-{name}"))
        };
        String::from_iter(["a", "b"].into_iter().zip(names).map(one))
    };
    let held =
        || ["a", "b"].map(|it| case.state(&format!("opennebula_template.{it}"))["name"].clone());
    case.apply(&named(["x", "y"]));
    case.apply(&named(["y", "x"]));
    let swapped = held();
    assert_eq!(swapped, [case.name("y"), case.name("x")]);
    case.apply_fails(&named(["x", "x"]))
        .assert_error(&["Choose another name"]);
    assert_eq!(held(), swapped);
}

fn persistent_disk_handover(case: &Case) {
    let both = format!("disk {{ {DATA} }}; nic {{ {ON_LAN}; ip = \"192.0.2.12\" }}");
    let base = lan("", "") + &image("data", "persistent = true");
    case.apply(&(base.clone() + &small_vm("a", &both) + &small_vm("b", "")));
    case.apply(&(base.clone() + &small_vm("a", "") + &small_vm("b", &both)));
    assert_eq!(holds(case, "b"), ["8", "192.0.2.12"]);
    assert!(holds(case, "a").is_empty());

    case.apply_fails(&(base.clone() + &small_vm("a", &both) + &small_vm("b", &both)))
        .assert_error(&["already in use", "is taken"]);
    // From one that goes to one that is new.
    case.apply(&(base + &small_vm("c", &both)));
    assert_eq!(holds(case, "c"), ["8", "192.0.2.12"]);
}

fn an_attachment_takes_over_an_image(case: &Case) {
    let base = image("data", "persistent = true") + &small_vm("vm", "");
    let (holder, free) = (
        small_vm("a", &format!("disk {{ {DATA} }}")),
        small_vm("a", ""),
    );
    case.apply(
        &(base.clone() + &holder + &attachment("disk", r#"volatile_type = "fs"; size = 4"#)),
    );
    // It comes after the other VM, so that its second plan finds the image free.
    let after_a = format!("{DATA}; depends_on = [opennebula_virtual_machine.a]");
    case.apply(&(base.clone() + &free + &attachment("disk", &after_a)));
    assert_eq!(summary(case.object::<Vm>(VM).disks(), &["SIZE"]), ["8"]);
    case.apply(&(base + &holder));
    assert_eq!(holds(case, "a"), ["8"]);
}

for_both_roles!(
    name_handover_image,
    names_are_swapped_and_a_real_conflict_changes_none,
    persistent_disk_handover,
    an_attachment_takes_over_an_image
);

#[test]
fn an_address_goes_from_a_vm_to_a_hold_in_the_two_steps_advised() {
    let case = Case::new();
    let at = |host: u8| {
        small_vm(
            "vm",
            &format!("nic {{ {ON_LAN}; ip = \"192.0.2.{host}\" }}"),
        )
    };
    let held = lan("", r#"hold_ips = ["192.0.2.12"]"#);
    case.apply(&(lan("", "") + &at(12)));
    case.apply_fails(&(held.clone() + &at(13)))
        .assert_error(&["apply the VM's edit without this one"]);
    case.apply(&(lan("", "") + &at(13)));
    case.apply(&(held + &at(13)));
}
