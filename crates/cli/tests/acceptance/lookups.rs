//! The lookups of images, templates, networks and security groups.

use opennebula_client::kind::{Image, Network, SecurityGroup, VmTemplate};

use crate::rig::Case;

const KINDS: [(&str, &str); 4] = [
    (
        "image",
        "datastore_id = 1\n type = \"DATABLOCK\"\n size = 8",
    ),
    ("template", "cpu = 0.5\n memory = 96"),
    ("virtual_network", "mtu = 9000"),
    (
        "security_group",
        "rule {\n protocol = \"ALL\"\n rule_type = \"OUTBOUND\"\n }",
    ),
];

#[test]
fn each_criterion_picks_the_right_one_of_two() {
    let case = Case::new();
    let mut config = String::new();
    for (kind, arguments) in KINDS {
        let wanted = format!("opennebula_{kind}.wanted");
        for name in ["wanted", "other"] {
            config += &format!(
                "resource \"opennebula_{kind}\" {name:?} {{\n name = \"acc-{name}\"\n \
                 tags = {{ role = \"acc-{name}\" }}\n {arguments}\n}}\n"
            );
        }
        for criterion in ["id", "name", "tags"] {
            config += &format!(
                "data \"opennebula_{kind}\" {criterion:?} {{\n {criterion} = {wanted}.{criterion}\n \
                 depends_on = [{wanted}, opennebula_{kind}.other]\n}}\n"
            );
        }
    }
    case.apply(&config);

    let on_server = [
        case.cloud.named::<Image>("wanted")[0].id.get(),
        case.cloud.named::<VmTemplate>("wanted")[0].id.get(),
        case.cloud.named::<Network>("wanted")[0].id.get(),
        case.cloud.named::<SecurityGroup>("wanted")[0].id.get(),
    ];
    for ((kind, _), id) in KINDS.into_iter().zip(on_server) {
        for criterion in ["id", "name", "tags"] {
            let found = case.state(&format!("data.opennebula_{kind}.{criterion}"));
            assert_eq!(found["id"], id, "{kind} by {criterion}");
            assert_eq!(found["name"], case.name("wanted"), "{kind} by {criterion}");
        }
    }
    let template = case.state("data.opennebula_template.name");
    assert_eq!(template["cpu"], 0.5);
    assert_eq!(template["memory"], 96);
    assert_eq!(
        case.state("data.opennebula_virtual_network.name")["mtu"],
        9000
    );
}

#[test]
fn zero_is_an_id() {
    let case = Case::new();
    case.apply(r#"data "opennebula_security_group" "zero" { id = 0 }"#);
    let address = "data.opennebula_security_group.zero";
    assert_eq!(case.state(address)["id"], 0);
    assert_eq!(
        case.state(address)["name"],
        case.object::<SecurityGroup>(address).name
    );
}

#[test]
fn no_match_is_an_error() {
    let case = Case::new();
    let lookup =
        |(kind, _)| format!("data \"opennebula_{kind}\" \"x\" {{ name = \"acc-none\" }}\n");
    let report = case.plan_fails(&KINDS.map(lookup).concat());
    for (kind, _) in KINDS {
        report.assert_error(&[&format!("data.opennebula_{kind}.x"), "Cannot look up"]);
    }
}
