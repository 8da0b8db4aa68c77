//! Disks, NICs and aliases.

use opennebula_client::kind::{Image, Network, Vm};
use opennebula_client::{Vector, VmAction, VmState};

use super::{VM, config, disks, nics, put, resource, summary};
use crate::rig::Case;

for_both_roles!(
    devices_change_singly_while_running_or_powered_off,
    aliases_follow_their_nic,
    other_peoples_devices_are_listed_left_alone_and_adopted,
);

fn devices_change_singly_while_running_or_powered_off(case: &Case) {
    let os = r#"os { arch = "x86_64"; boot = "disk0" }; context = { NETWORK = "YES" }"#;
    let disk =
        |image: u8, more: &str| format!("disk {{ image_id = local.image[{image}]; {more} }}");
    let nic = |lan: u8| format!("nic {{ network_id = local.lan[{lan}] }}");
    let vm = |blocks: &[String]| config(&format!("{os}; {}", blocks.join("; ")));
    case.apply(&vm(&[
        disk(0, ""),
        "disk {}".into(),
        disk(1, "size = null"),
        disk(2, ""),
        nic(0),
        nic(1),
        nic(0),
    ]));
    assert_eq!(
        disks(case, &["DISK_ID", "TARGET"]),
        ["0 vda", "1 vdb", "2 vdc"]
    );

    let report = case.apply(&vm(&[disk(0, ""), disk(2, "size = 16"), nic(0), nic(0)]));
    report.assert_warning(&["detaches disk 1 (vdb", "data is lost"]);
    assert_eq!(disks(case, &["DISK_ID", "SIZE"]), ["0 8", "2 16"]);
    assert_eq!(nics(case, &["NIC_ID", "IP"]), ["0 10.0.0.1", "2 10.0.0.2"]);

    put(case, VM, VmAction::Poweroff, VmState::Poweroff);
    case.apply(&vm(&[disk(1, ""), disk(2, "size = 24"), nic(1), nic(0)]));
    assert_eq!(disks(case, &["DISK_ID", "SIZE"]), ["2 24", "4 8"]);
    assert_eq!(nics(case, &["NIC_ID"]), ["2", "3"]);
    let held = case.object::<Vm>(VM);
    assert_eq!(
        (held.state(), held.field("TEMPLATE/OS/BOOT")),
        (VmState::Poweroff, Some("disk4"))
    );
    assert!(case.state(VM)["ip"].as_str().unwrap().starts_with("10.1."));

    case.update_is_refused(&vm(&[disk(1, ""), disk(2, "size = 9")]))
        .assert_error(&["cannot shrink", "24 MB"]);
}

fn aliases_follow_their_nic(case: &Case) {
    let vm = |model: &str| {
        config(&format!(
            r#"nic {{ network_id = local.lan[0]; name = "front"; model = "{model}" }}
            nic_alias {{ parent = "front"; network_id = local.lan[1]; ip = "10.1.0.9" }}"#
        ))
    };
    for model in ["e1000", "virtio"] {
        case.apply(&vm(model));
        assert_eq!(nics(case, &["NAME", "MODEL"]), [format!("front {model}")]);
        let held = case.object::<Vm>(VM);
        assert_eq!(
            summary(held.template.vectors("NIC_ALIAS"), &["PARENT", "IP"]),
            ["front 10.1.0.9"]
        );
    }
}

fn other_peoples_devices_are_listed_left_alone_and_adopted(case: &Case) {
    let own = "disk { image_id = local.image[0] }";
    case.apply(&config(own));
    let (id, client) = (case.id::<Vm>(VM), &case.cloud.client);
    let by_hand = |image: &str| {
        let disk = Vector::new("DISK").with("IMAGE_ID", case.id::<Image>(image));
        case.cloud.call(client.vm_attach_disk(id, &disk));
        case.cloud.wait_until(id, |vm| vm.is_running());
    };
    by_hand("opennebula_image.disk[1]");
    let nic = Vector::new("NIC").with(
        "NETWORK_ID",
        case.id::<Network>("opennebula_virtual_network.lan[0]"),
    );
    case.cloud.call(client.vm_attach_nic(id, &nic));
    case.cloud.wait_until(id, |vm| vm.is_running());

    case.apply(&config(&format!(
        "{own}; disk {{ image_id = local.image[2] }}"
    )));
    let state = case.state(VM);
    assert_eq!(
        (
            &state["unmanaged_disk"][0]["disk_id"],
            &state["unmanaged_nic"][0]["nic_id"]
        ),
        (&1.into(), &0.into())
    );
    assert_eq!(disks(case, &["DISK_ID"]), ["0", "1", "2"]);

    // Its ID and image come back on someone else's disk, which is not ours to detach.
    case.cloud.call(client.vm_detach_disk(id, 2));
    case.cloud.wait_until(id, |vm| vm.is_running());
    by_hand("opennebula_image.disk[2]");
    let adopting =
        format!("{own}; disk {{ image_id = local.image[1] }}; nic {{ network_id = local.lan[0] }}");
    case.apply(&config(&adopting))
        .assert_warning(&["disk[1] adopts disk 1"])
        .assert_warning(&["nic[0] adopts NIC 0"]);
    assert_eq!(disks(case, &["DISK_ID"]), ["0", "1", "2"]);
    assert_eq!(nics(case, &["IP"]), ["10.0.0.1"]);
    assert_eq!(case.state(VM)["unmanaged_disk"][0]["disk_id"], 2);
}

#[test]
fn a_block_with_unknown_values_leaves_the_others_known() {
    let case = Case::new();
    let own = "disk { image_id = local.image[0] }; nic { network_id = local.lan[0] }";
    case.apply(&config(own));
    let more = r#"disk { image_id = opennebula_image.new.id }; nic { network_id = terraform_data.lan.output }"#;
    let image = resource(
        "image",
        "new",
        r#"datastore_id = 1; type = "DATABLOCK"; size = 8"#,
    );
    let next = format!(
        "{}{image}resource \"terraform_data\" \"lan\" {{ input = local.lan[0] }}",
        config(&format!("{own}; {more}"))
    );
    let plan = case.plan(&next);
    let after = &plan.change(VM)["after"];
    assert_eq!(
        (&after["ip"], &after["disk"][0]["disk_id"]),
        (&"10.0.0.1".into(), &0.into())
    );
    case.apply(&next);
    assert_eq!(nics(&case, &["NIC_ID", "IP"]), ["0 10.0.0.1", "1 10.0.0.2"]);
}

#[test]
fn keeps_nic_order_and_recreates_for_a_disk_when_asked_to() {
    let case = Case::new();
    let vm = |image: u8, lans: &[u8]| {
        let nics: Vec<_> = lans
            .iter()
            .map(|lan| format!("nic {{ network_id = local.lan[{lan}] }}"))
            .collect();
        config(&format!(
            r#"keep_nic_order = true; on_disk_change = "RECREATE"; disk {{ image_id = local.image[{image}] }}; {}"#,
            nics.join("; ")
        ))
    };
    case.apply(&vm(0, &[0, 0]));
    assert_eq!(
        case.apply(&vm(0, &[0, 1, 0])).changes(),
        [(VM, "update")].into()
    );
    let addresses = nics(&case, &["NIC_ID", "IP"]);
    assert_eq!(addresses[..2], ["0 10.0.0.1", "1 10.1.0.1"]);
    assert!(addresses[2].starts_with("2 10.0."), "{addresses:?}");
    assert_eq!(
        case.apply(&vm(1, &[0, 1, 0])).changes(),
        [(VM, "replace")].into()
    );
}

#[test]
fn what_vms_hold_says_who_holds_it() {
    let case = Case::new();
    let group = resource(
        "security_group",
        "fw",
        r#"rule { protocol = "ALL"; rule_type = "OUTBOUND" }"#,
    );
    let vm = config(
        "disk { image_id = local.image[0] }; nic { network_id = local.lan[0]; security_groups = [opennebula_security_group.fw.id] }",
    );
    case.apply(&format!("{group}{vm}"));
    let holder = format!("virtual machine {}", case.id::<Vm>(VM));
    let replace = [
        "apply",
        "-auto-approve",
        "-replace=opennebula_security_group.fw",
        "-replace=opennebula_image.disk[0]",
    ];
    let report = case.run(&replace).failed();
    report
        .assert_error(&["security group", &holder, "create_before_destroy"])
        .assert_error(&["image", &holder]);
    let moved = format!("{group}{vm}").replace("10.${count.index}.0.1", "10.${count.index}.9.1");
    case.apply_fails(&moved)
        .assert_error(&["address range", &holder, "create_before_destroy"]);
}

#[test]
fn a_nic_and_an_alias_may_have_addresses_of_no_network() {
    let case = Case::new();
    let devices =
        r#"nic { ip = "10.9.0.1"; name = "a" }; nic_alias { ip = "10.9.0.2"; parent = "a" }"#;
    case.apply(&super::small_vm("vm", devices))
        .assert_warning(&["alias has no network"]);
    let vm = case.object::<Vm>(VM);
    assert_eq!(vm.field("TEMPLATE/NIC_ALIAS/IP"), Some("10.9.0.2"));
}
