//! Firewalls, as another machine on the bridge finds them the moment that an apply ends.

use super::{BOOT, LAN, machine, support_on};
use crate::machines::resource;
use crate::rig::{Case, Guest, Guests, Probe};

const PORTS: [u16; 3] = [22, 80, 8080];

fn group(name: &str, ports: &str) -> String {
    let rules = format!(
        r#"rule {{ rule_type = "INBOUND"; protocol = "TCP"; range = "{ports}" }}
        rule {{ rule_type = "OUTBOUND"; protocol = "ALL" }}"#
    );
    resource("security_group", name, &rules)
}

#[test]
fn each_change_is_in_effect_when_the_apply_ends() {
    let guests = Guests::from_env();
    let (probe, case) = (Probe::new(&guests), Case::new());
    let support = |ports: &str| {
        support_on(&guests, r#"type = "fw"; security_groups = []"#)
            + &group("main", ports)
            + &group("extra", "8080")
    };
    case.apply(&support("22,80"));
    // By their numbers, so that Terraform changes the groups and the VMs at once.
    let [main, extra] = ["main", "extra"]
        .map(|name| case.state(&format!("opennebula_security_group.{name}"))["id"].to_string());
    let addresses = [0, 1, 2].map(|index| guests.address(index));
    let edit = |ports: &str, groups: &str, more: &str| {
        let first = format!(
            r#"nic {{ {LAN}; ip = element({:?}, count.index); security_groups = [{groups}] }}"#,
            addresses.map(|it| it.to_string())
        );
        support(ports)
            + &machine(&format!(
                "count = 3; hard_shutdown = true; {BOOT}; {first}; {more}"
            ))
    };
    case.apply(&edit("22,80", &main, ""));
    for guest in addresses.map(Guest::at) {
        guest.wait_until_up();
        guest.run("dropbear -s -r /etc/host-key -p 80 -p 8080");
    }
    let assert_open = |config: String, ports: &[u16]| {
        case.try_apply(&config).succeeded();
        assert_eq!(probe.open_ports(&addresses, &PORTS), [ports; 3]);
        case.assert_empty_plan();
    };
    assert_open(edit("22,80", &main, ""), &[22, 80]);
    assert_open(edit("22", &main, ""), &[22]);
    assert_open(edit("22", &format!("{main}, {extra}"), ""), &[22, 8080]);
    assert_open(edit("22", &main, ""), &[22]);
    let second = format!("nic {{ {LAN}; security_groups = [{main}] }}");
    assert_open(edit("022,80:80", &main, &second), &[22, 80]);

    assert_open(edit("22", &main, ""), &[22]);
    for guest in addresses.map(Guest::at) {
        assert_eq!(guest.addresses().len(), 1);
    }
    case.apply(&support("22"));
}

#[test]
fn a_rule_that_a_host_rejects_is_reported_until_it_is_mended() {
    let guests = Guests::from_env();
    let (probe, case) = (Probe::new(&guests), Case::new());
    // A plan only warns of this, since a host's limit can be raised.
    let bad = r#"rule { rule_type = "INBOUND"; protocol = "TCP"; range = "1:65535"; ip = "192.0.2.1"; size = "2" }"#;
    let edit = |more: &str| {
        let rules =
            format!(r#"rule {{ rule_type = "INBOUND"; protocol = "TCP"; range = "22" }}; {more}"#);
        support_on(&guests, r#"type = "fw"; security_groups = []"#)
            + &resource("security_group", "main", &rules)
            + &machine(&format!(
                "hard_shutdown = true; {BOOT}; nic {{ {LAN}; security_groups = [opennebula_security_group.main.id] }}"
            ))
    };
    case.apply(&edit(""));
    let guest = super::booted(&guests);
    guest.run("dropbear -s -r /etc/host-key -p 80 -p 8080");
    for _ in 0..2 {
        case.apply_fails(&edit(bad)).assert_error(&[
            &case.name("vm"),
            "UPDATESG",
            "may now be open",
        ]);
        assert_eq!(probe.open_ports(&[guest.address], &PORTS), [PORTS]);
    }
    case.try_apply(&edit("")).succeeded();
    assert_eq!(probe.open_ports(&[guest.address], &PORTS), [[22]]);
    case.assert_empty_plan();
}
