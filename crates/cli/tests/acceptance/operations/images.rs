//! Images from disks, retired images, persistent copies and growth.

use opennebula_client::kind::{Image, Vm};
use opennebula_client::{ImageId, ImageState};
use opennebula_sandbox::DriverAction;

use super::{ROOT, image};
use crate::machines::{VM, resource, small_vm};
use crate::rig::Case;

const BAKED: &str = "opennebula_image.baked";

fn baked(lines: &str) -> String {
    let source = format!("source_disk {{ virtual_machine_id = {VM}.id; {lines} }}");
    image("root", "") + &small_vm("vm", ROOT) + &resource("image", "baked", &source)
}

for_both_roles!(
    an_image_is_made_of_a_disk_and_outlives_its_vm,
    a_persistent_image_grows_in_place_with_or_without_a_vm,
    persistent_copies_outlive_their_vm_and_serve_the_next,
    a_base_image_is_retired_under_the_vms_that_run_on_it
);

fn an_image_is_made_of_a_disk_and_outlives_its_vm(case: &Case) {
    case.apply(&baked(""));
    let made = case.object::<Image>(BAKED);
    assert_eq!(made.template.parsed("SAVED_VM_ID"), Some(case.id::<Vm>(VM)));
    assert_eq!(
        (made.state(), &case.state(BAKED)["datastore_id"]),
        (ImageState::Ready, &1.into())
    );

    case.apply(&resource("image", "baked", ""));
    assert_eq!(case.id(BAKED), made.id);
}

fn a_persistent_image_grows_in_place_with_or_without_a_vm(case: &Case) {
    let sized = |size: u32| {
        image("root", "persistent = true").replace("size = 8", &format!("size = {size}"))
    };
    case.apply(&sized(8));
    let id: ImageId = case.id("opennebula_image.root");
    case.apply(&sized(16))
        .assert_warning(&["This plan grows", "a small VM is made"]);
    assert_eq!(
        (case.cloud.object(id).size(), case.cloud.object(id).vms()),
        (16, vec![])
    );

    case.apply(&(sized(16) + &small_vm("vm", ROOT)));
    case.apply(&(sized(24) + &small_vm("vm", ROOT)))
        .assert_warning(&["grows through virtual machine"]);
    assert_eq!(
        case.object::<Vm>(VM).field("TEMPLATE/DISK/SIZE"),
        Some("24")
    );

    let locked = small_vm("vm", &format!(r#"{ROOT}; lock = "USE""#));
    case.apply(&(sized(24) + &locked));
    case.apply(&(sized(32) + &locked));
    case.apply(&(sized(32) + &small_vm("vm", ROOT)));
    case.apply(&sized(32));
    let disabled = |size| sized(size).replace("persistent", "disabled = true\npersistent");
    case.apply(&disabled(32));
    case.apply(&disabled(40));
    let image = case.object::<Image>("opennebula_image.root");
    assert_eq!(
        (image.id, image.size(), image.state()),
        (id, 40, ImageState::Disabled)
    );
}

fn persistent_copies_outlive_their_vm_and_serve_the_next(case: &Case) {
    let template = resource(
        "template",
        "t",
        "cpu = 0.01; memory = 8; disk { image_id = opennebula_image.root.id; size = 16 }",
    );
    let config = |lines: &str| {
        let vm = resource(
            "virtual_machine",
            "vm",
            &format!("template_id = opennebula_template.t.id; {lines}"),
        );
        image("root", "") + &template + &vm
    };
    case.apply(&config(""));
    case.update_is_refused(&config("persistent_copies = true"))
        .assert_error(&["Only a new VM", "-replace"]);
    let replace = || {
        case.run(&["apply", "-auto-approve", &format!("-replace={VM}")])
            .succeeded()
    };
    replace();
    let disk = || case.object::<Vm>(VM).disks().next().cloned().unwrap();
    let copy: ImageId = disk().parsed("IMAGE_ID").unwrap();
    case.cloud.made_by_hand(copy);
    assert_ne!(copy, case.id("opennebula_image.root"));
    assert_eq!(
        (disk().get("PERSISTENT"), disk().get("SIZE")),
        (Some("YES"), Some("16"))
    );

    let more = r#"persistent_copies = true; template_devices = "keep"; disk { volatile_type = "fs"; size = 4 }"#;
    case.apply(&config(more));
    replace().assert_warning(&["outlive it", &format!("image {copy}")]);
    assert_eq!(
        (
            disk().parsed("IMAGE_ID"),
            case.object::<Vm>(VM).disks().count()
        ),
        (Some(copy), 2)
    );
    case.apply(&config("persistent_copies = true"));
    assert_eq!(
        (
            disk().parsed("IMAGE_ID"),
            case.object::<Vm>(VM).disks().count()
        ),
        (Some(copy), 1)
    );

    let newer = config("persistent_copies = true").replace(
        "image_id = opennebula_image.root",
        "image_id = opennebula_image.newer",
    );
    let renamed = newer.replace("acc-vm", "acc-renamed") + &image("newer", "");
    case.apply(&renamed);
    replace();
    assert_eq!(disk().parsed("IMAGE_ID"), Some(copy));
    let both = renamed.replace("acc-renamed\"", "acc-other\"\nmemory_max = 64");
    case.plan(&both)
        .report
        .assert_warning(&["starts from fresh disks"]);
}

fn a_base_image_is_retired_under_the_vms_that_run_on_it(case: &Case) {
    let config = |size: u32, lines: &str| {
        let base = image("root", &format!("tags = {{ role = \"base\" }}; {lines}"));
        let keeps = format!("{ROOT}; lifecycle {{ ignore_changes = [disk[0].image_id] }}");
        base.replace("size = 8", &format!("size = {size}")) + &small_vm("vm", &keeps)
    };
    case.apply(&config(8, ""));
    let (old, before): (ImageId, _) = (case.id("opennebula_image.root"), case.object::<Vm>(VM));
    case.apply_fails(&config(8, "disabled = true"))
        .assert_error(&["in use", "retire_if_in_use"]);
    case.apply_fails(&config(9, ""))
        .assert_error(&["in use", "apply `retire_if_in_use = true` first"]);
    case.apply(&config(8, "retire_if_in_use = true"));
    case.cloud.made_by_hand(old);
    case.apply(&config(9, "retire_if_in_use = true"))
        .assert_warning(&["is retired"]);

    let retired = case.cloud.object(old);
    assert_eq!(retired.name, format!("retired-{old}-{}", case.name("root")));
    assert_eq!(retired.template.get("ROLE"), None);
    assert_eq!(
        case.object::<Image>("opennebula_image.root").name,
        case.name("root")
    );
    assert!(before.disks().eq(case.object::<Vm>(VM).disks()));
}

#[test]
fn a_disk_snapshot_is_saved_into_another_datastore_with_nothing_between() {
    let case = Case::new();
    let store = resource(
        "datastore",
        "gold",
        r#"type = "image"; custom { datastore = "dummy"; transfer = "dummy" }"#,
    );
    let snapshot = resource(
        "virtual_machine_disk_snapshot",
        "s",
        &format!("virtual_machine_id = {VM}.id; disk_id = 0"),
    );
    let config = baked("snapshot_id = opennebula_virtual_machine_disk_snapshot.s.snapshot_id")
        .replace(
            "source_disk {",
            "datastore_id = opennebula_datastore.gold.id\nsource_disk {",
        );
    case.apply(&(config + &store + &snapshot));
    assert_eq!(
        case.object::<Image>(BAKED).datastore_id(),
        Some(case.id("opennebula_datastore.gold"))
    );
    let between = format!("saving-{}-", case.id::<Vm>(VM));
    assert!(
        case.cloud
            .inventory()
            .iter()
            .all(|(_, name)| !name.starts_with(&between))
    );
}

#[test]
fn a_disk_that_cannot_be_saved_is_named() {
    let case = Case::new();
    let volatile = format!("{ROOT}; disk {{ volatile_type = \"fs\"; size = 4 }}");
    let config = |disk: u32| {
        let source = format!("source_disk {{ virtual_machine_id = {VM}.id; disk_id = {disk} }}");
        image("root", "") + &small_vm("vm", &volatile) + &resource("image", "baked", &source)
    };
    case.apply_fails(&config(1))
        .assert_error(&["Disk 1", "is volatile"]);
    case.apply_fails(&config(5))
        .assert_error(&["no disk 5, only 0 and 1"]);
    case.plan_fails(&resource("image", "bare", "size = 8"))
        .assert_error(&["needs `datastore_id`"]);
    case.apply("");
}

#[test]
fn sandbox_only_a_save_happens_once_and_a_failed_one_is_not_lost() {
    let case = Case::new();
    case.apply(&(image("root", "") + &small_vm("vm", ROOT)));
    case.cloud.sandbox().fail_next(DriverAction::CreateImage);
    case.apply_fails(&baked("")).assert_error(&["state ERROR"]);
    case.cloud.lose_reply("one.vm.disksaveas");
    case.apply(&baked(""));
    assert_eq!(case.cloud.named::<Image>("baked").len(), 1);
}
