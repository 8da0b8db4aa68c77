//! A deleted file comes back.

use opennebula_client::kind::Datastore;

use super::{BOOT, LAN, booted, machine, support};
use crate::machines::{VM, resource};
use crate::operations::{back_up, nameless};
use crate::rig::{Case, Guests};

fn estate(guests: &Guests, lines: &str) -> String {
    support(guests)
        + &machine(&format!(
            "hard_shutdown = true; {BOOT}; nic {{ {LAN} }}; {lines}"
        ))
}

fn rollback(request: &str, lines: &str) -> String {
    let lines = format!(
        "virtual_machine_id = {VM}.id; request = {request:?}; hard_shutdown = true; {lines}"
    );
    nameless("virtual_machine_rollback", "r", &lines)
}

#[test]
fn by_a_restore_of_one_increment_in_place_or_into_a_new_vm() {
    let guests = Guests::from_env();
    let case = Case::new();
    let datastores = case.cloud.call(case.cloud.client.fresh_pool::<Datastore>());
    let store = datastores
        .iter()
        .find(|it| it.template.get("TYPE") == Some("BACKUP_DS"));
    let store = store.expect("this test needs a backup datastore").id;
    let base = estate(&guests, r#"backup { mode = "INCREMENT" }"#);
    case.apply(&base);
    let guest = booted(&guests);
    let [_, id] = ["first", "second"].map(|text| {
        guest.on_boot_disk(&format!("echo {text} >note"));
        back_up(&case.cloud, case.id(VM), store)
    });
    guest.on_boot_disk("rm note");

    case.apply(&(base + &rollback("one", &format!("backup_id = {id}; increment_id = 0"))));
    assert_eq!(booted(&guests).on_boot_disk("cat note"), "first");

    case.apply(&support(&guests));
    let restored = resource(
        "backup_restore",
        "copy",
        &format!("backup_id = {id}; datastore_id = 1; keep_addresses = true"),
    );
    let lines = "template_id = opennebula_backup_restore.copy.template_id; hard_shutdown = true";
    let vm = resource(
        "virtual_machine",
        "vm",
        &format!("{lines}; depends_on = [opennebula_virtual_network_address_range.lan]"),
    );
    case.apply(&(support(&guests) + &restored + &vm));
    assert_eq!(booted(&guests).on_boot_disk("cat note"), "second");
}

#[test]
fn by_a_revert_of_the_vm_or_of_its_disk() {
    let guests = Guests::from_env();
    let case = Case::new();
    case.apply(&estate(&guests, ""));
    let guest = booted(&guests);
    guest.on_boot_disk("echo whole >note");
    let of_vm = format!("virtual_machine_id = {VM}.id");
    let whole = estate(&guests, "") + &resource("virtual_machine_snapshot", "s", &of_vm);
    case.apply(&whole);
    guest.on_boot_disk("rm note");
    case.apply(
        &(whole
            + &rollback(
                "one",
                "snapshot_id = opennebula_virtual_machine_snapshot.s.snapshot_id",
            )),
    );
    assert_eq!(booted(&guests).on_boot_disk("cat note"), "whole");

    case.apply(&estate(&guests, ""));
    guest.on_boot_disk("echo disk >note");
    let disk = estate(&guests, "")
        + &resource(
            "virtual_machine_disk_snapshot",
            "s",
            &format!("{of_vm}; disk_id = 0"),
        );
    case.apply(&disk);
    guest.on_boot_disk("rm note");
    let to = "disk_id = 0; snapshot_id = opennebula_virtual_machine_disk_snapshot.s.snapshot_id";
    case.apply(&(disk + &rollback("two", to)));
    assert_eq!(booted(&guests).on_boot_disk("cat note"), "disk");
}
