//! Networks from templates, reservations with several ranges, and drivers.

use opennebula_client::Version;
use opennebula_client::kind::{Network, SecurityGroup, Vm};
use serde_json::json;

use crate::rig::Case;

const LAN: &str = "opennebula_virtual_network.lan";
const TEAM: &str = "opennebula_virtual_network.team";

fn from_template(arguments: &str) -> String {
    format!(
        r#"
resource "opennebula_virtual_network_template" "tenant" {{
  name              = "acc-tenant"
  type              = "vxlan"
  physical_device   = "eth0"
  automatic_vlan_id = true
  mtu               = 1450
  gateway           = "192.0.2.1"
  dns               = "192.0.2.53"
  address_range {{
    ip4  = "192.0.2.10"
    size = 20
  }}
}}
resource "opennebula_virtual_network" "lan" {{
  name        = "acc-lan"
  template_id = opennebula_virtual_network_template.tenant.id
  {arguments}
}}
"#
    )
}

#[test]
fn a_network_keeps_what_its_template_gave_it() {
    let case = Case::new();
    let check = |gateway| {
        let network = case.object::<Network>(LAN);
        let held =
            ["VN_MAD", "MTU", "GUEST_MTU", "DNS", "GATEWAY"].map(|key| network.template.get(key));
        assert_eq!(
            held,
            [
                Some("vxlan"),
                Some("1450"),
                None,
                Some("192.0.2.53"),
                Some(gateway)
            ]
        );
        assert_eq!(network.field("PHYDEV"), Some("eth0"));
        assert_eq!(
            case.state(LAN)["vlan_id"],
            network.field("VLAN_ID").unwrap()
        );
        assert_eq!(network.ranges().len(), 1);
        network.id
    };
    case.apply(&from_template(
        "gateway = \"192.0.2.2\"\ndescription = \"To be removed\"",
    ));
    let id = check("192.0.2.2");
    case.apply(&from_template("gateway = \"192.0.2.3\""));
    assert_eq!(check("192.0.2.3"), id);
}

fn reservation(ranges: &[&str], extra: &str) -> String {
    let blocks: String = ranges
        .iter()
        .map(|range| format!("reservation_range {{\n{range}\n}}\n"))
        .collect();
    format!(
        r#"
resource "opennebula_virtual_network" "lan" {{
  name = "acc-lan"
}}
resource "opennebula_virtual_network_address_range" "lan" {{
  virtual_network_id = opennebula_virtual_network.lan.id
  ip4                = "192.0.2.10"
  size               = 100
}}
resource "opennebula_virtual_network" "team" {{
  name             = "acc-team"
  reservation_vnet = opennebula_virtual_network_address_range.lan.virtual_network_id
  reservation_size = 2
  {blocks}
}}
{extra}
"#
    )
}

#[test]
fn a_reservation_gains_and_gives_back_ranges() {
    const FIXED: &str = "size = 4\nar_id = 0\nfirst_ip = \"192.0.2.12\"";
    const VM: &str = r#"
resource "opennebula_virtual_machine" "web" {
  name   = "acc-web"
  cpu    = 0.1
  memory = 64
  nic {
    network_id = opennebula_virtual_network.team.id
    ip         = "192.0.2.13"
  }
}
"#;
    let case = Case::new();
    // Which free addresses a range gets depends on the server's version.
    let sizes = || {
        let ranges = case.object::<Network>(TEAM).ranges();
        assert_eq!(ranges[1].attributes.get("IP"), Some("192.0.2.12"));
        Vec::from_iter(
            ranges
                .iter()
                .map(|range| range.attributes.parsed::<u32>("SIZE").unwrap()),
        )
    };
    case.apply(&reservation(&["size = 3", FIXED], VM));
    assert_eq!(sizes(), [2, 4, 3]);

    let config = reservation(&[FIXED, "size = 5"], VM);
    assert_eq!(case.apply(&config).changes(), [(TEAM, "update")].into());
    assert_eq!(sizes(), [2, 4, 5]);

    let team = case.object::<Network>(TEAM);
    case.cloud
        .rpc("one.vn.free_ar", json!([team.id, team.ranges()[2].id]));
    case.apply(&config);
    assert_eq!(sizes(), [2, 4, 5]);

    case.apply_fails(&reservation(&["size = 5"], VM))
        .assert_error(&["give back", "in use by virtual machine"]);
    assert_eq!(sizes(), [2, 4, 5]);
}

#[test]
fn a_range_gives_its_nics_security_groups() {
    let config = |groups: &str| {
        format!(
            r#"
resource "opennebula_security_group" "web" {{
  name = "acc-web"
  rule {{
    protocol  = "ALL"
    rule_type = "OUTBOUND"
  }}
}}
resource "opennebula_virtual_network" "lan" {{
  name = "acc-lan"
}}
resource "opennebula_virtual_network_address_range" "lan" {{
  virtual_network_id = opennebula_virtual_network.lan.id
  ip4                = "192.0.2.10"
  size               = 4
  {groups}
}}
resource "opennebula_virtual_machine" "web" {{
  name   = "acc-web"
  cpu    = 0.1
  memory = 64
  nic {{
    network_id = opennebula_virtual_network_address_range.lan.virtual_network_id
  }}
}}
"#
        )
    };
    let case = Case::new();
    case.apply(&config(
        "security_groups = [opennebula_security_group.web.id]",
    ));
    let group = case.id::<SecurityGroup>("opennebula_security_group.web");
    let vm = case.object::<Vm>("opennebula_virtual_machine.web");
    assert_eq!(
        vm.field("TEMPLATE/NIC/SECURITY_GROUPS"),
        Some(&*format!("0,{group}"))
    );

    // The way to say it to the official provider.
    case.apply(&config(
        r#"custom = { security_groups = opennebula_security_group.web.id, vn_mad = "fw" }"#,
    ));
    let range = case.object::<Network>(LAN).ranges().remove(0).attributes;
    assert_eq!(range.parsed("SECURITY_GROUPS"), Some(group));
    assert_eq!(range.get("VN_MAD"), Some("fw"));
}

#[test]
fn each_driver_works_where_the_server_has_it() {
    const DRIVERS: &str = r#"
resource "opennebula_virtual_network" "each" {
  for_each                = toset(["elastic", "nodeport", "ovswitch_vxlan"])
  name                    = "acc-${each.key}"
  type                    = each.key
  physical_device         = "eth0"
  automatic_outer_vlan_id = each.key == "ovswitch_vxlan"
}
"#;
    const EBTABLES: &str = "resource \"opennebula_virtual_network\" \"lan\" {\n name = \"acc-lan\"\n type = \"ebtables\"\n}\n";
    let case = Case::new();
    if case.cloud.call(case.cloud.client.version()) < Version::new(7, 0) {
        case.apply(EBTABLES);
        assert_eq!(
            case.object::<Network>(LAN).field("VN_MAD"),
            Some("ebtables")
        );
    } else {
        case.plan_fails(EBTABLES)
            .assert_error(&["ebtables driver", "7.0"]);
    }
    case.apply(DRIVERS);
    for driver in ["elastic", "nodeport", "ovswitch_vxlan"] {
        let network = case.cloud.named::<Network>(driver).remove(0);
        assert_eq!(network.field("VN_MAD"), Some(driver));
        let outer = network.parsed::<u32>("OUTER_VLAN_ID");
        assert_eq!(outer.is_some(), driver == "ovswitch_vxlan");
    }
}
