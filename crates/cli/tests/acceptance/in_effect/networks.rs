//! Networks, NIC limits and datastores.

use std::time::Duration;

use opennebula_client::NetworkState;
use opennebula_client::kind::{Network, Vm};
use opennebula_sandbox::DriverAction::{MonitorDatastore, UpdateNic};

use super::{LAN, NETWORK, lan};
use crate::machines::{VM, resource, small_vm, summary};
use crate::rig::Case;

fn connected(network: &str, range: &str, nic: &str) -> String {
    lan(network, range) + &small_vm("vm", &format!("nic {{ {LAN}; {nic} }}"))
}

fn nic(case: &Case, key: &str) -> Vec<String> {
    summary(case.object::<Vm>(VM).nics(), &[key])
}

#[test]
fn sandbox_only_network_change_not_reaching_vm() {
    let case = Case::new();
    let jumbo = connected("mtu = 9000", "", "");
    case.apply(&connected("mtu = 1500", "", ""));
    case.cloud.sandbox().set_failing(UpdateNic, true);
    for _ in 0..2 {
        case.apply_fails(&jumbo)
            .assert_error(&[&case.name("vm"), "the driver failed"]);
    }
    case.cloud.sandbox().set_failing(UpdateNic, false);
    assert_eq!(case.apply(&jumbo).changes()[NETWORK], "update");
    let network = case.object::<Network>(NETWORK);
    assert_eq!(
        (network.state(), network.ids("UPDATED_VMS")),
        (NetworkState::Ready, vec![case.id::<Vm>(VM)])
    );

    // The failure outlasts its VM, and the network leases nothing meanwhile.
    case.cloud.sandbox().fail_next(UpdateNic);
    case.apply_fails(&connected("mtu = 1500", "", ""));
    case.run(&["destroy", "-auto-approve", &format!("-target={VM}")])
        .succeeded();
    case.apply(&connected("mtu = 1500", "", ""));
}

#[test]
fn a_network_and_a_range_reach_their_nics_before_the_apply_ends() {
    let case = Case::new();
    case.apply(&connected(
        "mtu = 1500",
        r#"custom = { DNS = "192.0.2.1" }"#,
        "",
    ));
    case.try_apply(&connected(
        "mtu = 9000",
        r#"custom = { DNS = "192.0.2.2" }"#,
        "",
    ))
    .succeeded();
    assert_eq!(
        [nic(&case, "MTU"), nic(&case, "DNS")],
        [["9000"], ["192.0.2.2"]]
    );
    assert!(case.object::<Vm>(VM).is_running());
    case.assert_empty_plan();
}

#[test]
fn a_nic_has_the_nearest_limit_as_overrides_come_and_go() {
    let case = Case::new();
    let network = r#"dns = "192.0.2.1"; tags = { INBOUND_AVG_BW = 3000 }"#;
    let range = r#"custom = { DNS = "192.0.2.2", INBOUND_AVG_BW = 700 }"#;
    let own = "inbound_avg_bw = 33";
    for (range, lines, held) in [
        ("", own, ["33", "192.0.2.1"]),
        ("", "", ["3000", "192.0.2.1"]),
        (range, "", ["700", "192.0.2.2"]),
        (range, own, ["33", "192.0.2.2"]),
        (range, "", ["700", "192.0.2.2"]),
        ("", "", ["3000", "192.0.2.1"]),
    ] {
        case.apply(&connected(network, range, lines));
        let found = [nic(&case, "INBOUND_AVG_BW"), nic(&case, "DNS")].concat();
        assert_eq!(found, held, "{range} {lines}");
    }
}

#[test]
fn a_range_warns_of_nics_that_have_fallen_behind_their_network() {
    let case = Case::new();
    let (old, new) = (r#"gateway = "192.0.2.1""#, r#"gateway = "192.0.2.2""#);
    let range = r#"custom = { GATEWAY = "192.0.2.3", DNS = "192.0.2.3" }"#;
    case.apply(&connected(old, "", ""));
    case.apply(&connected(new, "", ""));
    let report = case.apply(&connected(new, range, ""));
    report.assert_warning(&["keep their GATEWAY"]);
    assert!(!report.to_string().contains("keep their DNS"), "{report}");
    assert_eq!(
        [nic(&case, "GATEWAY"), nic(&case, "DNS")],
        [["192.0.2.1"], ["192.0.2.3"]]
    );
}

#[test]
fn an_apply_warns_of_what_the_bridge_driver_only_records() {
    const LATE: &str = "limits wait for the next power-on";
    let case = Case::new();
    let network = "tags = { INBOUND_AVG_BW = 3000 }";
    let range = "custom = { OUTBOUND_AVG_BW = 700 }";
    case.apply(&connected("", "", ""));
    for (range, own) in [("", ""), (range, ""), (range, "inbound_avg_bw = 33")] {
        case.apply(&connected(network, range, own))
            .assert_warning(&[LATE]);
    }
    let jumbo = format!("{network}; mtu = 9000");
    let report = case.apply(&connected(&jumbo, range, "inbound_avg_bw = 33"));
    report.assert_warning(&["MTU changes nothing on hosts"]);
    assert!(!report.to_string().contains(LATE), "{report}");
}

#[test]
fn sandbox_only_a_range_that_a_host_rejects_stays_in_the_plan() {
    let case = Case::new();
    let limited = connected("", "custom = { INBOUND_AVG_BW = 100 }", "");
    case.apply(&connected("", "", ""));
    case.cloud.sandbox().fail_next(UpdateNic);
    case.apply_fails(&limited)
        .assert_error(&[&case.name("vm"), "the driver failed"]);
    assert_eq!(nic(&case, "INBOUND_AVG_BW"), ["-"]);
    case.apply(&limited);
    assert_eq!(nic(&case, "INBOUND_AVG_BW"), ["100"]);
}

#[test]
fn sandbox_only_nic_limit_driver_failure_unseen() {
    let case = Case::new();
    let limited = connected("", "", "inbound_avg_bw = 1000");
    case.apply(&connected("", "", ""));
    case.cloud.sandbox().set_failing(UpdateNic, true);
    case.apply_fails(&limited)
        .assert_error(&["nic[0]", "the driver failed", "old limits"]);
    assert_eq!(nic(&case, "INBOUND_AVG_BW"), ["-"]);
    case.cloud.sandbox().set_failing(UpdateNic, false);
    assert_eq!(case.apply(&limited).changes()[VM], "update");
    assert_eq!(nic(&case, "INBOUND_AVG_BW"), ["1000"]);
}

#[test]
fn vnet_vlan_removed() {
    let case = Case::new();
    let edit = |lines: &str| {
        resource(
            "virtual_network",
            "lan",
            &format!(r#"type = "ovswitch"; bridge = "br0"; {lines}"#),
        )
    };
    for removed in ["", r#"vlan_id = """#] {
        case.apply(&edit(r#"vlan_id = "31""#));
        case.apply(&edit(removed));
        assert_eq!(case.object::<Network>(NETWORK).vlan_id(), None);
    }
}

#[test]
fn sandbox_only_image_in_new_datastore() {
    let case = Case::new();
    let sandbox = case.cloud.sandbox();
    sandbox.set_action_delay(MonitorDatastore, Duration::from_secs(3));
    let drivers = r#"type = "image"; custom { datastore = "dummy"; transfer = "dummy" }"#;
    let image = r#"datastore_id = opennebula_datastore.new.id; path = "/var/tmp/tiny.raw""#;
    let config = resource("datastore", "new", drivers) + &resource("image", "root", image);
    let calls = case.cloud.calls_during(|| drop(case.apply(&config)));
    assert_eq!(
        calls
            .iter()
            .filter(|call| *call == "one.image.allocate")
            .count(),
        2
    );
}

#[test]
fn a_plan_warns_that_nics_keep_their_gateway_and_dns() {
    let case = Case::new();
    let edit = |host: u8| {
        lan(
            &format!(r#"gateway = "192.0.2.{host}"; dns = "198.51.100.{host}""#),
            "",
        ) + &small_vm("vm", &format!("nic {{ {LAN} }}"))
    };
    case.apply(&edit(1));
    case.apply(&edit(2))
        .assert_warning(&["`gateway` reaches only NICs that are attached later"])
        .assert_warning(&["`dns` reaches only NICs that are attached later"]);
    let vm = case.object::<Vm>(VM);
    assert_eq!(
        summary(vm.nics(), &["GATEWAY", "DNS"]),
        ["192.0.2.1 198.51.100.1"]
    );
}

#[test]
fn a_reservation_goes_back_to_its_networks_groups_and_is_not_left_behind_in_silence() {
    let case = Case::new();
    let edit = |vlan: u8, lines: &str| {
        let parent = format!(
            r#"type = "vxlan"; physical_device = "eth0"; vlan_id = "{vlan}"; security_groups = [opennebula_security_group.fw.id]"#
        );
        let source = "reservation_vnet = opennebula_virtual_network_address_range.lan.virtual_network_id; reservation_size = 1";
        resource(
            "security_group",
            "fw",
            r#"rule { protocol = "ALL"; rule_type = "OUTBOUND" }"#,
        ) + &lan(&parent, "")
            + &resource("virtual_network", "part", &format!("{source}; {lines}"))
    };
    let groups = || case.state("opennebula_virtual_network.part")["security_groups"].clone();
    case.apply(&edit(7, ""));
    let inherited = groups();
    case.apply(&edit(7, "security_groups = []"));
    case.apply(&edit(8, ""))
        .assert_warning(&["does not reach the reservations", "`vlan_id`"]);
    assert_eq!(groups(), inherited);
}
