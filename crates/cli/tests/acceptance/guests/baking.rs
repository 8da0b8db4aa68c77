//! Images that are baked, uploaded and grown, as guests see them.

use opennebula_client::kind::Image;

use super::{BOOT, LAN, booted, machine, support};
use crate::machines::{VM, resource};
use crate::rig::{Case, Guests};

fn with_nic(guests: &Guests, lines: &str) -> String {
    machine(&format!(
        "hard_shutdown = true; nic {{ {LAN}; ip = \"{}\" }}; {lines}",
        guests.address(0)
    ))
}

#[test]
fn a_file_written_in_one_guest_is_in_a_vm_made_from_its_baked_image() {
    let guests = Guests::from_env();
    let case = Case::new();
    case.apply(&(support(&guests) + &with_nic(&guests, BOOT)));
    booted(&guests).on_boot_disk("echo baked >note");

    let off = with_nic(&guests, &format!(r#"{BOOT}; desired_state = "poweroff""#));
    let source = format!("source_disk {{ virtual_machine_id = {VM}.id }}");
    case.apply(&(support(&guests) + &off + &resource("image", "gold", &source)));
    let gold = support(&guests) + &resource("image", "gold", "");
    case.apply(&gold);
    case.apply(&(gold + &with_nic(&guests, "disk { image_id = opennebula_image.gold.id }")));
    assert_eq!(booted(&guests).on_boot_disk("cat note"), "baked");
}

#[test]
fn an_uploaded_disk_boots_and_an_uploaded_script_runs() {
    let guests = Guests::from_env();
    let case = Case::new();
    let script =
        r#"datastore_id = 2; type = "CONTEXT"; content = "echo \"it's ż\" >/run/greeting\n""#;
    let context = r#"context = { FILES_DS = "$FILE[IMAGE_ID=${opennebula_image.script.id}]", INIT_SCRIPTS = "acc-script" }"#;
    let uploads = support(&guests).replace("path = ", "source_file = ")
        + &resource("image", "script", script);
    case.apply(&(uploads + &with_nic(&guests, &format!("{BOOT}; {context}"))));
    let guest = booted(&guests);
    guest.wait_until("to run the script", |guest| {
        guest.try_run("test -s /run/greeting").is_ok()
    });
    assert_eq!(guest.run("cat /run/greeting"), "it's ż");
    assert_eq!(
        case.object::<Image>("opennebula_image.boot").format(),
        Some("qcow2")
    );
}

#[test]
fn a_persistent_image_keeps_its_data_as_it_grows() {
    let guests = Guests::from_env();
    let case = Case::new();
    let sized = |size: u32| support(&guests).replace("size = 8", &format!("size = {size}"));
    let vm = with_nic(
        &guests,
        &format!("{BOOT}; disk {{ image_id = opennebula_image.data.id }}"),
    );
    case.apply(&(sized(8) + &vm));
    let guest = booted(&guests);
    guest.stamp("vdb", "kept");
    case.apply(&(sized(16) + &vm));
    guest.wait_until("to see the new size", |guest| {
        guest.disks()[1].size_mb == 16
    });

    case.apply(&sized(16));
    case.apply(&sized(24));
    case.apply(&(sized(24) + &vm));
    let disk = booted(&guests).disks().remove(1);
    assert_eq!((disk.size_mb, disk.stamp.as_deref()), (24, Some("kept")));
}
