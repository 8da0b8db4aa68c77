//! Guests that do not answer, and hosts that do not ask.

use opennebula_client::kind::Vm;

use super::{BOOT, LAN, booted, machine, support, volatile};
use crate::machines::VM;
use crate::rig::{Case, Guests};

#[test]
fn a_guest_that_ignores_acpi_is_cut_off_as_the_plan_says() {
    let guests = Guests::from_env();
    let case = Case::new();
    let edit = |vcpu: u8, role: &str| {
        let context = format!(r#"context = {{ ROLE = "{role}" }}; on_context_change = "reboot""#);
        support(&guests)
            + &machine(&format!(
                r#"vcpu = {vcpu}; shutdown_grace = "5s"; {context}; {BOOT}; nic {{ {LAN} }}"#
            ))
    };
    case.apply(&edit(1, "a"));
    let guest = booted(&guests);
    let boot = guest.boot_id();
    guest.run("killall acpid");

    case.apply(&edit(1, "b"))
        .assert_warning(&["only a request"]);
    assert_eq!(guest.boot_id(), boot);
    case.apply(&edit(2, "b"))
        .assert_warning(&["restarts", "cuts its power"]);
    guest.wait_until_up();
    assert_eq!(guest.cpus(), 2);
}

#[test]
fn a_guest_that_ignores_an_unplug_drops_the_disk_later_as_the_error_says() {
    let guests = Guests::from_env();
    let case = Case::new();
    let edit = |lines: &str| {
        support(&guests)
            + &machine(&format!(
                "hard_shutdown = true; nic {{ {LAN} }}; {BOOT}; {lines}"
            ))
    };
    case.apply(&edit(&volatile(8)));
    let guest = booted(&guests);
    guest.ignore_unplugs();
    let advice = r#"desired_state = "poweroff""#;
    case.apply_fails(&edit(""))
        .assert_error(&["may still do so", advice]);

    guest.run("echo unmask >/sys/firmware/acpi/interrupts/gpe01");
    guest.wait_until("to drop the disk", |guest| {
        guest.try_run("test ! -e /dev/vdb").is_ok()
    });
    assert_eq!(case.object::<Vm>(VM).disks().count(), 2);
    case.apply(&edit(advice));
    assert_eq!(case.object::<Vm>(VM).disks().count(), 1);
}

/// The host's guestagent.conf must be as it comes.
#[test]
fn a_stock_host_is_known_never_to_report_an_address() {
    let guests = Guests::from_env();
    let case = Case::new();
    let lines = format!(r#"hard_shutdown = true; wait_for = "address"; {BOOT}; nic {{ {LAN} }}"#);
    case.apply_fails(&(support(&guests) + &machine(&lines)))
        .assert_error(&["ave up waiting", "`:enabled:` is false"]);
    case.apply("");
}
