//! What a plan says of the imported values that a configuration leaves out, and what becomes of them.

use opennebula_client::kind::{
    Group, Image, Network, SecurityGroup, User, Vm, VmGroup, VmTemplate,
};
use opennebula_client::{Id, ImageState};
use serde_json::json;

use crate::machines::{resource, small_vm};
use crate::rig::Case;

fn import(kind: &str, id: impl std::fmt::Display) -> String {
    format!("import {{\nto = opennebula_{kind}.it\nid = \"{id}\"\n}}\n")
}

fn imported(kind: &str, id: u32, lines: &str) -> String {
    resource(kind, "it", lines) + &import(kind, id)
}

#[test]
fn a_plan_names_the_imported_values_that_silence_overwrites() {
    let case = Case::new();
    let image = format!(
        "NAME={}\nTYPE=DATABLOCK\nSIZE=8\nPERSISTENT=YES",
        case.name("it")
    );
    let image = case.cloud.allocate::<Image>(json!([image, 1]));
    case.cloud
        .wait_until(image, |it| it.state() == ImageState::Ready);
    let rules = "RULE=[PROTOCOL=TCP,RULE_TYPE=inbound]\nRULE=[PROTOCOL=UDP,RULE_TYPE=inbound]";
    let group = json!([format!("NAME={}\n{rules}", case.name("it"))]);
    let group = case.cloud.allocate::<SecurityGroup>(group);
    let rule = r#"rule { protocol = "TCP"; rule_type = "INBOUND" }"#;
    case.apply(
        &(imported("image", image.get(), "datastore_id = 1")
            + &imported("security_group", group.get(), rule)),
    )
    .assert_warning(&["will be overwritten", "changes persistent on"])
    .assert_warning(&["will be overwritten", "rule (from 2 blocks to 1)"]);
}

#[test]
fn a_block_that_is_written_whole_shows_its_omissions_in_the_plan_that_imports() {
    let case = Case::new();
    let name = case.name("it");
    let rule = "RULE=[PROTOCOL=TCP,RULE_TYPE=inbound,RANGE=22,IP=192.0.2.1,SIZE=1]";
    let group = json!([format!("NAME={name}\n{rule}")]);
    let group = case.cloud.allocate::<SecurityGroup>(group);
    let roles = json!([format!("NAME={name}\nROLE=[NAME=web,HOST_AFFINED=0]")]);
    let roles = case.cloud.allocate::<VmGroup>(roles);
    let rule = r#"rule { protocol = "TCP"; rule_type = "INBOUND"; range = "22" }"#;
    case.apply(
        &(imported("security_group", group.get(), rule)
            + &imported(
                "virtual_machine_group",
                roles.get(),
                r#"role { name = "web" }"#,
            )),
    )
    .assert_warning(&["will be overwritten", "changes rule on"])
    .assert_warning(&["will be overwritten", "changes role on"]);
    assert_eq!(case.cloud.object(group).field("TEMPLATE/RULE/IP"), None);
    assert_eq!(
        case.cloud
            .object(roles)
            .field("ROLES/ROLE/HOST_AFFINED")
            .unwrap_or_default(),
        ""
    );
}

#[test]
fn a_plan_says_whether_the_rest_of_a_list_stays() {
    let case = Case::new();
    let [kept, lost] =
        ["kept", "lost"].map(|it| case.cloud.allocate::<Group>(json!([case.name(it)])));
    let user = json!([case.name("it"), "a-long-password", "core", [1, kept, lost]]);
    let user = case.cloud.allocate::<User>(user);
    let network = format!(
        "NAME={}\nVN_MAD=dummy\nBRIDGE=br0\nAR=[TYPE=IP4,IP=192.0.2.10,SIZE=8]",
        case.name("lan")
    );
    let network = case.cloud.allocate::<Network>(json!([network, -1]));
    case.cloud.wait_until(network, |it| it.state().is_stable());
    for ip in ["192.0.2.10", "192.0.2.11"] {
        case.cloud
            .rpc("one.vn.hold", json!([network, format!("LEASES=[IP={ip}]")]));
    }
    let range = format!(
        "resource \"opennebula_virtual_network_address_range\" \"it\" {{\nvirtual_network_id = {network}\n\
         ip4 = \"192.0.2.10\"\nsize = 8\nhold_ips = [\"192.0.2.10\"]\n}}\n"
    ) + &import("virtual_network_address_range", format!("{network}:0"));
    let groups = format!("primary_group = 1; groups = [{kept}]");
    case.apply(&(imported("user", user.get(), &groups) + &range))
        .assert_warning(&["will be overwritten", "changes groups on"])
        .assert_warning(&["will be left alone", "more values of hold_ips"]);
    assert_eq!(case.cloud.object(user).ids("GROUPS"), [Id::new(1), kept]);
    assert_eq!(case.cloud.object(network).field("USED_LEASES"), Some("2"));
    case.cloud
        .rpc("one.vn.release", json!([network, "LEASES=[IP=192.0.2.11]"]));
}

#[test]
fn an_imported_user_is_not_made_an_administrator_by_default() {
    let case = Case::new();
    let user = json!([case.name("it"), "a-long-password", "core", [1]]);
    let user = case.cloud.allocate::<User>(user);
    case.plan_fails(&imported("user", user.get(), ""))
        .assert_error(&["`primary_group`", "administrator", "set it to 1."]);
    assert_eq!(case.cloud.object(user).field("GID"), Some("1"));
    case.apply(&imported("user", user.get(), "primary_group = 1"));
}

#[test]
fn an_empty_boot_order_and_a_templates_short_pci_block_are_written_in_one_apply() {
    let case = Case::new();
    let body = format!(
        "NAME={}\nCPU=0.01\nMEMORY=8\nOS=[ARCH=x86_64,BOOT=disk0]\nDISK=[TYPE=fs,FORMAT=raw,SIZE=8]",
        case.name("it")
    );
    let vm = case.cloud.allocate::<Vm>(json!([body, false]));
    case.cloud.wait_until(vm, |vm| vm.is_running());
    let template = json!([body + "\nPCI=[VENDOR=10de,CLASS=0300]"]);
    let template = case.cloud.allocate::<VmTemplate>(template);
    let os = r#"os { arch = "x86_64"; boot = "" }"#;
    let lines = format!(r#"{os}; pci {{ vendor = "10de" }}"#);
    case.apply(
        &(small_vm("it", os)
            + &import("virtual_machine", vm)
            + &imported("template", template.get(), &lines)),
    )
    .assert_warning(&["opennebula_virtual_machine.it", "changes os[0].boot on"])
    .assert_warning(&["opennebula_template.it", "os[0].boot", "pci"]);
    let (vm, template) = (case.cloud.object(vm), case.cloud.object(template));
    let gone = [
        vm.field("TEMPLATE/OS/BOOT"),
        template.field("TEMPLATE/OS/BOOT"),
        template.field("TEMPLATE/PCI/CLASS"),
    ];
    assert_eq!(gone.map(Option::unwrap_or_default), [""; 3]);
}

#[test]
fn a_section_that_only_leaves_things_out_waits_for_no_boot() {
    let case = Case::new();
    let vm = format!(
        "NAME={}\nCPU=0.01\nMEMORY=8\nOS=[ARCH=x86_64,MACHINE=q35]",
        case.name("it")
    );
    let vm = case.cloud.allocate::<Vm>(json!([vm, false]));
    case.cloud.wait_until(vm, |vm| vm.is_running());
    let lines = r#"os { arch = "x86_64"; boot = "" }; tags = { TIER = "web" }"#;
    let applied = case.apply(&(small_vm("it", lines) + &import("virtual_machine", vm)));
    let warnings = applied.warnings().concat();
    assert!(!warnings.contains("next boot"), "{warnings}");
    assert_eq!(
        case.cloud.object(vm).field("TEMPLATE/OS/MACHINE"),
        Some("q35")
    );
}
