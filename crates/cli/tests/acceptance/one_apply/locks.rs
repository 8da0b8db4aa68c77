//! The parts of a locked VM or network.

use std::time::{Duration, Instant};
use std::{fs, thread};

use opennebula_client::kind::{Image, Network, Vm};
use opennebula_client::{ImageState, LockLevel};
use serde_json::json;

use super::{LAN, ON_LAN, lan};
use crate::edits::attachment;
use crate::machines::{VM, resource, small_vm};
use crate::rig::Case;

#[test]
fn locked_network_refuses_own_range() {
    let case = Case::new();
    let edit = |lock: &str, gateway: &str| {
        lan(
            &format!("lock = {lock:?}"),
            &format!("custom = {{ GATEWAY = {gateway:?} }}"),
        )
    };
    case.apply(&edit("MANAGE", "192.0.2.1"));
    case.apply(&edit("MANAGE", "192.0.2.2"));
    let network = case.object::<Network>(LAN);
    assert_eq!(network.lock, Some(LockLevel::Manage));
    assert_eq!(
        network.ranges()[0].attributes.get("GATEWAY"),
        Some("192.0.2.2")
    );

    case.run(&["destroy", "-auto-approve"])
        .failed()
        .assert_error(&["is locked", "UNLOCK"]);
    assert_eq!(case.object::<Network>(LAN).ranges().len(), 1);
    case.apply(&edit("UNLOCK", "192.0.2.2"));
}

fn a_locked_vm_takes_its_parts_and_gives_none_up(case: &Case) {
    let vm = |lock: &str| lan("", "") + &small_vm("vm", &format!("lock = {lock:?}"));
    let parts = |size: u32| {
        attachment("disk", &format!("volatile_type = \"fs\"; size = {size}"))
            + &attachment("nic", ON_LAN)
    };
    let held = || {
        let vm = case.object::<Vm>(VM);
        (vm.lock, vm.disks().count() + vm.nics().count())
    };
    case.apply(&(vm("USE") + &parts(8)));
    case.apply(&(vm("USE") + &parts(16)));
    assert_eq!(held(), (Some(LockLevel::Use), 2));

    case.apply_fails(&vm("UNLOCK"))
        .assert_error(&["is locked", "`-target`"]);
    assert_eq!(held(), (Some(LockLevel::Use), 2));
    case.run(&["apply", "-auto-approve", &format!("-target={VM}")])
        .succeeded();
    case.apply(&vm("UNLOCK"));
    assert_eq!(held(), (None, 0));
}

#[test]
fn another_users_lock_stays() {
    let case = Case::as_user();
    case.apply(&small_vm("vm", ""));
    let id = case.id::<Vm>(VM);
    case.cloud
        .call(case.cloud.client.lock(id, LockLevel::Manage));
    case.apply_fails(
        &(small_vm("vm", "") + &attachment("disk", r#"volatile_type = "fs"; size = 8"#)),
    )
    .assert_error(&["Another user has locked"]);
    assert_eq!(case.cloud.object(id).lock, Some(LockLevel::Manage));
    case.cloud.call(case.cloud.client.unlock(id));
}

for_both_roles!(a_locked_vm_takes_its_parts_and_gives_none_up);

#[test]
fn an_image_keeps_its_lock_when_its_use_starts_and_ends() {
    // Other tests' runs would put back the administrator's lock too.
    let case = Case::as_user();
    // Under the official binary the lock is lost, so our first plan rightly puts it back.
    case.forgo_round_trips();
    let image = |lock: &str| {
        let lines = format!(r#"type = "DATABLOCK"; datastore_id = 1; size = 8; lock = {lock:?}"#);
        resource("image", "base", &lines)
    };
    let (base, bare) = ("opennebula_image.base", small_vm("vm", ""));
    let source = format!("image_id = {base}.id");
    let clone = format!("datastore_id = 1; clone_from_image = {base}.id");
    for users in [
        small_vm("vm", &format!("disk {{ {source} }}")),
        String::new(),
        bare.clone() + &attachment("disk", &source),
        bare,
        resource("image", "clone", &clone),
    ] {
        case.apply(&(image("MANAGE") + &users));
        assert_eq!(case.object::<Image>(base).lock, Some(LockLevel::Manage));
    }
    let vm = small_vm("vm", &format!("disk {{ {source} }}"));
    case.apply(&(image("UNLOCK") + &vm));
    assert_eq!(case.object::<Image>(base).lock, None);
}

#[test]
fn sandbox_only_an_image_that_a_person_unlocks_during_a_run_stays_unlocked() {
    let case = Case::new();
    let image = format!("NAME={}\nTYPE=DATABLOCK\nSIZE=8", case.name("other"));
    let image = case.cloud.allocate::<Image>(json!([image, 1]));
    case.cloud
        .wait_until(image, |it| it.state() == ImageState::Ready);
    case.cloud
        .call(case.cloud.client.lock(image, LockLevel::Manage));
    let unlock = format!(
        r#"resource "terraform_data" "pause" {{
          input = {VM}.id
          provisioner "local-exec" {{ command = "touch paused; until [ -e unlocked ]; do sleep 0.05; done" }}
        }}
        "#
    );
    let config =
        small_vm("vm", "") + &unlock + &small_vm("next", "depends_on = [terraform_data.pause]");
    let (cloud, folder) = (&case.cloud, case.path());
    thread::scope(|scope| {
        scope.spawn(|| {
            let start = Instant::now();
            while !folder.join("paused").exists() && start.elapsed().as_secs() < 120 {
                thread::sleep(Duration::from_millis(50));
            }
            cloud.call(cloud.client.unlock(image));
            fs::write(folder.join("unlocked"), "").unwrap();
        });
        case.apply(&config);
    });
    assert_eq!(case.cloud.object(image).lock, None);
}
