//! Guests that move between two hosts, and take commands through their agents.

use opennebula_client::kind::{Host, Vm};

use super::{BOOT, LAN, booted, machine, support};
use crate::machines::VM;
use crate::operations::invoke;
use crate::rig::{Case, Guests};

fn estate(guests: &Guests, lines: &str) -> String {
    support(guests)
        + &machine(&format!(
            "hard_shutdown = true; {BOOT}; nic {{ {LAN} }}; {lines}"
        ))
}

#[test]
fn a_guest_keeps_running_as_it_migrates_and_keeps_its_disk_while_off() {
    let guests = Guests::from_env();
    let case = Case::new();
    let hosts = case.cloud.call(case.cloud.client.fresh_pool::<Host>());
    assert!(
        hosts.len() > 1,
        "this test needs a second host on the same bridge"
    );
    let on = |index: usize, lines: &str| {
        estate(&guests, &format!("host_id = {}; {lines}", hosts[index].id))
    };
    case.apply(&on(0, ""));
    let guest = booted(&guests);
    let boot = guest.boot_id();
    guest.on_boot_disk("echo moved >note");

    case.apply(&on(1, ""))
        .assert_warning(&["This plan migrates", "live."]);
    assert_eq!(
        case.object::<Vm>(VM).last_history().unwrap().host_id,
        hosts[1].id
    );
    assert_eq!(booted(&guests).boot_id(), boot);

    case.apply(&on(0, r#"desired_state = "poweroff""#));
    case.apply(&on(0, r#"desired_state = "running""#));
    assert_eq!(booted(&guests).on_boot_disk("cat note"), "moved");
}

/// A host of type `qemu` needs the probe that the placement guide names.
#[test]
fn needs_actions_a_command_arrives_exactly_and_its_failure_is_reported() {
    let guests = Guests::from_env();
    let case = Case::new();
    case.apply(&estate(&guests, ""));
    let guest = booted(&guests);
    let exec = |script: &str| {
        invoke(
            &case,
            "virtual_machine_exec",
            &format!("virtual_machine_id = {VM}.id; command = {script:?}"),
        )
    };
    exec("cat\nprintf %s \"it's  $((6 * 7)) ż\" >/run/said").succeeded();
    assert_eq!(guest.run("cat /run/said"), "it's  42 ż");
    exec("echo broken >&2\nexit 3")
        .failed()
        .assert_error(&["status 3", "broken"]);
    case.assert_empty_plan();
}
