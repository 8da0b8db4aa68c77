//! Edits that once cost data or an address, as the guest sees them.
//!
//! A boot is dear, so each test takes one guest through several.

use std::net::Ipv4Addr;

use opennebula_client::VmState;
use opennebula_client::kind::Vm;

use super::{BOOT, LAN, booted, machine, support, volatile};
use crate::machines::{VM, resource};
use crate::rig::{Case, Guest, Guests};

/// Stamps each disk that has no stamp with the size that it has now.
fn stamp_all(guest: &Guest) {
    for disk in guest.disks().iter().filter(|disk| disk.stamp.is_none()) {
        guest.stamp(&disk.device, &format!("was {}", disk.size_mb));
    }
}

/// Waits for disks with these sizes, and demands their stamps, as in `16 was 8`.
#[track_caller]
fn assert_disks(guest: &Guest, wanted: &[&str]) {
    let seen = |guest: &Guest| {
        let mut disks = guest.disks();
        disks.sort_by_key(|disk| disk.size_mb);
        let lines = disks.into_iter().map(|disk| {
            let stamp = disk.stamp.as_deref().unwrap_or("new");
            format!("{} {stamp}", disk.size_mb)
        });
        Vec::from_iter(lines)
    };
    let size = |line: &str| line.split(' ').next().map(str::to_owned);
    guest.wait_until(&format!("to have the disks {wanted:?}"), |guest| {
        let sizes = seen(guest).into_iter().map(|line| size(&line));
        sizes.eq(wanted.iter().map(|line| size(line)))
    });
    assert_eq!(seen(guest), wanted);
}

#[test]
fn disks_keep_their_data() {
    let guests = Guests::from_env();
    let case = Case::as_user();
    let edit = |blocks: &str| {
        support(&guests)
            + &resource("template", "base", &format!("{BOOT}; nic {{ {LAN} }}"))
            + &machine(&format!(
                "template_id = opennebula_template.base.id; {blocks}"
            ))
    };
    let data = |lines| format!("disk {{ image_id = opennebula_image.data.id; {lines} }}\n");
    case.apply(&edit(""));
    let guest = booted(&guests);
    let boot = guest.boot_id();
    stamp_all(&guest);

    // The first blocks come beside the template's disk.
    case.apply(&edit(&(volatile(10) + &volatile(20) + &data(""))));
    assert_disks(&guest, &["8 new", "10 new", "20 new", "32 was 32"]);
    stamp_all(&guest);

    // One disk grows to the other's size, and the persistent one is attached again.
    let tuned = data(r#"cache = "writeback"; size = 16"#);
    let grown = volatile(20) + &volatile(40) + &tuned;
    case.apply(&edit(&grown));
    let all = ["16 was 8", "20 was 10", "32 was 32", "40 was 20"];
    assert_disks(&guest, &all);

    for harmful in [
        grown.replace("size = 40", "size = 40; discard = \"unmap\""),
        grown.replace(
            "image_id = opennebula_image.data.id",
            "image = \"acc-none\"",
        ),
        volatile(64) + &tuned,
    ] {
        case.apply_fails(&edit(&harmful));
        assert_disks(&guest, &all);
    }

    case.apply(&edit(&(volatile(40) + &tuned)));
    assert_disks(&guest, &["16 was 8", "32 was 32", "40 was 20"]);
    assert_eq!(guest.boot_id(), boot);
}

#[test]
fn addresses_answer_after_tuning() {
    let guests = Guests::from_env();
    let case = Case::as_user();
    let edit = |first: &str, second: &str| {
        let lines = format!(
            r#"{BOOT}; context = {{ NETWORK = "YES" }}
            nic {{ {LAN}; name = "front"; {first} }}; nic {{ {LAN}; {second} }}
            nic_alias {{ {LAN}; parent = "front" }}"#
        );
        support(&guests) + &machine(&lines)
    };
    case.apply(&edit("", ""));
    let guest = booted(&guests);
    let (boot, addresses) = (guest.boot_id(), guest.addresses());
    assert_eq!(addresses.values().flatten().count(), 3);

    let dns = r#"dns = "192.0.2.53""#;
    for (first, second) in [(dns, ""), ("", dns)] {
        case.apply(&edit(first, second));
        for &address in addresses.values().flatten() {
            Guest::at(address).wait_until("to answer", |_| Guest::answers(address));
        }
        assert_eq!(guest.addresses(), addresses);
    }
    assert_eq!(guest.boot_id(), boot);
}

#[test]
fn a_new_nic_leaves_the_next_its_fixed_address() {
    let guests = Guests::from_env();
    let case = Case::new();
    let edit = |more: &str| {
        let lines = format!(
            r#"{BOOT}; context = {{ NETWORK = "YES" }}; keep_nic_order = true; nic {{ {LAN} }}; {more}"#
        );
        support(&guests) + &machine(&lines)
    };
    case.apply(&edit(""));
    let guest = booted(&guests);
    let boot = guest.boot_id();

    let fixed = guests.address(1);
    case.apply(&edit(&format!(
        r#"nic {{ {LAN} }}; nic {{ {LAN}; ip = "{fixed}" }}"#
    )));
    let vm = case.object::<Vm>(VM);
    let leased: Vec<Ipv4Addr> = vm.nics().filter_map(|nic| nic.parsed("IP")).collect();
    assert_eq!(leased, [guests.address(0), guests.address(2), fixed]);
    guest.wait_until("to have just those NICs", |guest| {
        let mut held = Vec::from_iter(guest.addresses().into_values());
        held.sort();
        held == [0, 1, 2].map(|index| [guests.address(index)])
    });
    assert_eq!(guest.boot_id(), boot);
}

#[test]
fn a_guest_that_cannot_answer_is_not_asked() {
    let guests = Guests::from_env();
    let case = Case::new();
    let edit = |state: &str, vcpu: u8, sizes: &[u32]| {
        let disks = String::from_iter(sizes.iter().copied().map(volatile));
        let power = format!("desired_state = {state:?}; vcpu = {vcpu}; vcpu_max = 2");
        // A guest that is still booting misses the power button.
        let lines = format!("hard_shutdown = true; {power}; nic {{ {LAN} }}; {BOOT}; {disks}");
        support(&guests) + &machine(&lines)
    };
    case.apply(&edit("running", 2, &[8, 10, 12]));
    let guest = booted(&guests);
    stamp_all(&guest);
    guest.ignore_unplugs();

    case.apply(&edit("poweroff", 2, &[10, 12]));
    case.apply(&edit("undeployed", 2, &[10, 12]));
    case.apply(&edit("undeployed", 2, &[12]));
    assert_eq!(case.object::<Vm>(VM).state(), VmState::Undeployed);
    case.apply(&edit("running", 2, &[12]));
    guest.wait_until_up();
    guest.ignore_unplugs();

    case.apply(&edit("running", 1, &[12]))
        .assert_warning(&["restarts"]);
    guest.wait_until_up();
    assert_eq!(guest.cpus(), 1);
    assert_disks(&guest, &["12 was 12", "32 was 32"]);
}

#[test]
fn a_context_file_stays_on_the_cd() {
    let guests = Guests::from_env();
    let case = Case::new();
    // The server reads the file from this machine, and only from a folder that it deems safe.
    let script = tempfile::NamedTempFile::new_in("/var/tmp").unwrap();
    std::fs::write(&script, "echo hello\n").unwrap();
    let edit = |keys: &str| {
        let file = format!(
            "datastore_id = 2; type = \"CONTEXT\"; path = {:?}",
            script.path()
        );
        let files = r#"FILES_DS = "$FILE[IMAGE_ID=${opennebula_image.setup.id}]""#;
        let own = format!("template_id = opennebula_template.base.id; context = {{ {keys} }}");
        support(&guests)
            + &resource("image", "setup", &file)
            + &resource("template", "base", &format!("context = {{ {files} }}"))
            + &machine(&format!("{own}; {BOOT}; nic {{ {LAN} }}"))
    };
    case.apply(&edit(r#"ROLE = "a"; ZONE = "z""#));
    let guest = booted(&guests);

    // The server overlooks the loss of a key that sorts after all that are sent.
    for (keys, gone) in [
        (r#"ROLE = "b"; ZONE = "z""#, "ROLE='a'"),
        (r#"ROLE = "b""#, "ZONE"),
    ] {
        case.apply(&edit(keys));
        let context = guest.context_file("context.sh");
        assert!(
            context.contains("ROLE='b'") && !context.contains(gone),
            "{context}"
        );
        // The drivers of 7.4.0 leave quotes around the file's name.
        let name = case.name("setup");
        let read = format!("read-context {name} || read-context \"'{name}'\"");
        assert_eq!(guest.run(&read), "echo hello");
    }
}
