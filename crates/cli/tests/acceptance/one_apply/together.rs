//! Changes to several resources that belong in one apply.

use opennebula_client::kind::{Image, Network, Vm, VmGroup};
use opennebula_client::{Holder, LockLevel};

use super::{LAN, ON_LAN, image, lan};
use crate::machines::{VM, resource, small_vm, summary};
use crate::rig::Case;

#[test]
fn fractional_cpu_changes_after_apply() {
    let case = Case::new();
    case.apply(&resource(
        "virtual_machine",
        "vm",
        "cpu = 1 / 3; memory = 8",
    ));
    assert!((case.object::<Vm>(VM).cpu() - 1.0 / 3.0).abs() < 0.01);
}

#[test]
fn held_range_update_crashes_oned() {
    let case = Case::new();
    let edit = |gateway: &str| {
        lan(
            "",
            &format!(r#"hold_ips = ["192.0.2.11"]; custom = {{ GATEWAY = "{gateway}" }}"#),
        )
    };
    case.apply(&edit("192.0.2.1"));
    let network = case.id::<Network>(LAN);
    case.cloud
        .call(case.cloud.client.network_hold(network, "192.0.2.20", None));
    case.apply(&edit("192.0.2.2"));

    let range = case.cloud.object(network).range(0).unwrap();
    assert_eq!(range.attributes.get("GATEWAY"), Some("192.0.2.2"));
    let holds = range
        .leases
        .iter()
        .filter(|lease| lease.holder == Holder::Hold);
    let holds = Vec::from_iter(holds.filter_map(|lease| lease.ip.as_deref()));
    assert_eq!(holds, ["192.0.2.11", "192.0.2.20"]);
}

#[test]
fn default_tags_with_used_vm_group() {
    let case = Case::new();
    let edit = |release: &str, group_lines: &str, has_vm: bool| {
        let vm = small_vm(
            "vm",
            r#"vmgroup { vmgroup_id = opennebula_virtual_machine_group.spread.id; role = "web" }"#,
        );
        format!(
            "provider \"opennebula\" {{\ndefault_tags {{\ntags = {{ release = \"{release}\" }}\n}}\n}}\n{}{}{}",
            resource(
                "virtual_machine_group",
                "spread",
                &format!("role {{ name = \"web\" }}; {group_lines}")
            ),
            image("frozen", ""),
            if has_vm { vm.as_str() } else { "" }
        )
    };
    let group = || case.object::<VmGroup>("opennebula_virtual_machine_group.spread");
    case.apply(&edit("one", "", true));
    let frozen = case.id::<Image>("opennebula_image.frozen");
    case.cloud
        .call(case.cloud.client.lock(frozen, LockLevel::Manage));

    case.apply(&edit("two", "", true))
        .assert_warning(&["do not reach virtual machine group", "has VMs"])
        .assert_warning(&["do not reach image", "lock"]);
    assert_eq!(
        case.object::<Vm>(VM).user_template().get("RELEASE"),
        Some("two")
    );
    case.cloud.call(case.cloud.client.unlock(frozen));

    case.apply(&edit("two", r#"permissions = "640""#, true));
    assert_eq!(group().permissions.unwrap().to_string(), "640");
    assert_eq!(group().template.get("RELEASE"), Some("one"));
    assert_eq!(
        case.cloud.object(frozen).template.get("RELEASE"),
        Some("two")
    );

    case.try_apply(&edit("two", "", false)).succeeded();
    case.apply(&edit("two", "", false));
    assert_eq!(group().template.get("RELEASE"), Some("two"));
}

#[test]
fn drop_secgroup_with_its_use() {
    let case = Case::new();
    let group = resource(
        "security_group",
        "fw",
        r#"rule { protocol = "TCP"; rule_type = "INBOUND"; range = "22" }"#,
    );
    let used = format!(
        "nic {{ {ON_LAN}; security_groups = [opennebula_security_group.fw.id] }}; disk {{ image_id = opennebula_image.data.id }}"
    );
    case.apply(&(lan("", "") + &group + &image("data", "") + &small_vm("vm", &used)));

    let without = lan("", "") + &small_vm("vm", &format!("nic {{ {ON_LAN} }}"));
    case.apply_fails(&without)
        .assert_error(&["Cannot delete security group", "apply -target="])
        .assert_error(&["Cannot delete image", "apply -target="]);
    case.run(&["apply", "-auto-approve", &format!("-target={VM}")])
        .succeeded();
    case.apply(&without);
    assert_eq!(
        summary(case.object::<Vm>(VM).nics(), &["SECURITY_GROUPS"]),
        ["0"]
    );
}

#[test]
fn ignored_nic_stale_address() {
    let case = Case::new();
    let edit = |pending: bool| {
        let lines = format!(
            "pending = {pending}; nic {{ network_mode_auto = true; sched_requirements = \"ID = ${{opennebula_virtual_network_address_range.lan.virtual_network_id}}\" }}; lifecycle {{ ignore_changes = [nic] }}"
        );
        lan("", "")
            + &small_vm("vm", &lines)
            + &format!("output \"address\" {{ value = {VM}.nic[0].computed_ip }}\n")
    };
    case.apply(&edit(true));
    case.apply(&edit(false));
    assert_eq!(case.output("address"), "192.0.2.10");
}

#[test]
fn network_and_vm_changed_together() {
    let case = Case::new();
    let edit = |device: &str, nics: usize| {
        lan(&format!("physical_device = {device:?}"), "")
            + &small_vm("vm", &format!("nic {{ {ON_LAN} }}; ").repeat(nics))
    };
    case.apply(&edit("eth1", 1));
    case.apply(&edit("eth2", 2));
    assert_eq!(
        summary(case.object::<Vm>(VM).nics(), &["PHYDEV"]),
        ["eth2", "eth2"]
    );
}

#[test]
fn reservation_grows_in_use() {
    let case = Case::new();
    let edit = |size: u32| {
        let lines = format!(
            r#"reservation_vnet = opennebula_virtual_network_address_range.lan.virtual_network_id; reservation_size = {size}; reservation_ar_id = 0; reservation_first_ip = "192.0.2.14""#
        );
        lan("", "")
            + &resource("virtual_network", "part", &lines)
            + &small_vm(
                "vm",
                "nic { network_id = opennebula_virtual_network.part.id }",
            )
    };
    let part = "opennebula_virtual_network.part";
    case.apply(&edit(2));
    assert_eq!(
        Vec::from_iter(case.apply(&edit(5)).changes()),
        [(part, "update")]
    );
    let ranges = case.object::<Network>(part).ranges();
    let ranges = summary(
        ranges.iter().map(|range| &range.attributes),
        &["IP", "SIZE", "USED_LEASES"],
    );
    assert_eq!(ranges, ["192.0.2.14 2 1", "192.0.2.16 3 0"]);
    assert_eq!(case.plan(&edit(4)).report.changes()[part], "replace");
}
