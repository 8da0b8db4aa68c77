//! NICs that must be attached again, and keep their addresses.

use opennebula_client::kind::SecurityGroup;
use serde_json::json;

use super::{aliases, detaches, fails_harmlessly, nics};
use crate::machines::{VM, config, resource, small_vm};
use crate::rig::Case;

for_both_roles!(
    a_new_nic_is_checked_before_the_old_one_goes,
    a_nic_without_ipv4_keeps_its_address,
    aliases_come_back_with_their_nic,
    each_setting_keeps_the_address,
    keeping_the_order_keeps_the_addresses,
    twins_keep_their_own_addresses,
);

fn nic(lan: u8, lines: &str) -> String {
    format!("nic {{ network_id = local.lan[{lan}]; {lines} }}\n")
}

fn sorted(mut lines: Vec<String>) -> Vec<String> {
    lines.sort();
    lines
}

fn each_setting_keeps_the_address(case: &Case) {
    case.apply(&config(&nic(0, "")));
    let address = nics(case, &["IP", "MAC"]);
    for (lines, held) in [
        (
            r#"model = "virtio"; virtio_queues = "2""#,
            "virtio 2 - NIC0",
        ),
        (r#"method = "dhcp"; name = "front""#, "- - dhcp front"),
        ("", "- - - NIC0"),
    ] {
        case.apply(&config(&nic(0, lines)));
        assert_eq!(nics(case, &["IP", "MAC"]), address);
        assert_eq!(
            nics(case, &["MODEL", "VIRTIO_QUEUES", "METHOD", "NAME"]),
            [held]
        );
    }
}

fn twins_keep_their_own_addresses(case: &Case) {
    let tuned = nic(0, r#"model = "virtio""#);
    case.apply(&config(&nic(0, "").repeat(2)));
    case.apply(&config(&(tuned + &nic(0, ""))));
    let held = sorted(nics(case, &["IP", "MODEL"]));
    assert_eq!(held, ["10.0.0.1 virtio", "10.0.0.2 -"]);
    assert_eq!(case.state(VM)["nic"][0]["computed_ip"], "10.0.0.1");
    assert_eq!(detaches(case), 1);
}

fn aliases_come_back_with_their_nic(case: &Case) {
    let edit = |own: &str, first: &str| {
        let alias = |lines| format!("nic_alias {{ parent = \"front\"; {lines} }}\n");
        let blocks = [
            nic(0, &format!("name = \"front\"; {own}")),
            alias(format!("network_id = local.lan[1]; {first}")),
            alias("network_id = local.lan[1]".to_owned()),
        ];
        config(&blocks.concat())
    };
    case.apply(&edit("", ""));
    let model = r#"model = "virtio""#;
    for (first, dns) in [("", "-"), (r#"dns = "10.1.0.53""#, "10.1.0.53")] {
        case.apply(&edit(model, first));
        assert_eq!(nics(case, &["IP", "MODEL"]), ["10.0.0.1 virtio"]);
        assert_eq!(
            sorted(aliases(case, &["IP", "PARENT", "DNS"])),
            [&format!("10.1.0.1 front {dns}"), "10.1.0.2 front -"]
        );
    }
    assert_eq!(detaches(case), 1);
}

fn keeping_the_order_keeps_the_addresses(case: &Case) {
    let edit = |blocks: &[String]| config(&format!("keep_nic_order = true; {}", blocks.concat()));
    case.apply(&edit(&[nic(0, ""), nic(1, ""), nic(0, "")]));
    let tuned = nic(0, r#"model = "virtio""#);
    case.apply(&edit(&[tuned.clone(), nic(1, ""), nic(0, "")]));
    assert_eq!(
        nics(case, &["NIC_ID", "IP", "MODEL"]),
        ["0 10.0.0.1 virtio", "1 10.1.0.1 -", "2 10.0.0.2 -"]
    );

    // The new NIC goes between the others, and must not get the address of the one that waits.
    let new = nic(1, r#"name = "new""#);
    case.apply(&edit(&[tuned, nic(1, ""), new, nic(0, "")]));
    assert_eq!(
        nics(case, &["IP"]),
        ["10.0.0.1", "10.1.0.1", "10.1.0.2", "10.0.0.2"]
    );
}

fn a_nic_without_ipv4_keeps_its_address(case: &Case) {
    let edit = |lines: &str| {
        let range = r#"resource "opennebula_virtual_network_address_range" "six" {
  virtual_network_id = opennebula_virtual_network.six.id
  ar_type            = "IP6_STATIC"
  ip6                = "2001:db8::10"
  prefix_length      = "64"
  size               = 8
}
"#;
        let network = "opennebula_virtual_network_address_range.six.virtual_network_id";
        let vm = small_vm("vm", &format!("nic {{ network_id = {network}; {lines} }}"));
        resource(
            "virtual_network",
            "six",
            r#"type = "dummy"; bridge = "br0""#,
        ) + range
            + &vm
    };
    case.apply(&edit(""));
    let address = nics(case, &["IP6", "MAC"]);
    case.apply(&edit(r#"model = "virtio""#));
    assert_eq!(nics(case, &["IP6", "MAC"]), address);
}

fn a_new_nic_is_checked_before_the_old_one_goes(case: &Case) {
    // With one name for both, the new NIC cannot come first.
    let edit = |lines: &str| {
        config(&format!("nic {{ name = \"front\"; {lines} }}"))
            + &small_vm("holder", &nic(1, r#"ip = "10.1.0.7""#))
    };
    case.apply(&edit("network_id = local.lan[0]"));
    let mut unusable = vec![
        "network_id = 99999999",
        r#"network_id = local.lan[1]; ip = "10.1.0.7""#,
        r#"network_id = local.lan[0]; ip = "10.9.9.9""#,
    ];
    let private = format!("NAME={}", case.name("private"));
    let private = case.cloud.allocate::<SecurityGroup>(json!([private]));
    let in_private_group = format!("network_id = local.lan[1]; security_groups = [{private}]");
    if case.cloud.user.is_some() {
        unusable.push("network_id = local.lan[1]; inbound_avg_bw = 100");
        unusable.push(&in_private_group);
    }
    for lines in unusable {
        fails_harmlessly(case, VM, &edit(lines));
    }
}
