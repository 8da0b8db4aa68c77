//! Cases on images, networks, security groups and templates.

use opennebula_client::kind::{Image, Network, SecurityGroup, VmTemplate};

use super::step;
use crate::rig::Case;

const GROUP: &str = "opennebula_security_group.fw";
const TEMPLATE: &str = "opennebula_template.tpl";

#[test]
fn deleted_outside_terraform() {
    let (case, config) = (Case::new(), step("deleted-outside-terraform", 1));
    let (image, network) = ("opennebula_image.disk", "opennebula_virtual_network.lan");
    let ids = || {
        (
            case.object::<Image>(image).id,
            case.object::<Network>(network).id,
            case.object::<SecurityGroup>(GROUP).id,
            case.object::<VmTemplate>(TEMPLATE).id,
        )
    };
    case.apply(&config);
    let old = ids();
    case.cloud.delete(old.0);
    case.cloud.delete(old.1);
    case.cloud.delete(old.2);
    case.cloud.delete(old.3);

    let report = case.apply(&config);
    let created = [image, network, GROUP, TEMPLATE].map(|address| (address, "create"));
    assert_eq!(report.changes(), created.into());
    let new = ids();
    assert!(new.0 != old.0 && new.1 != old.1 && new.2 != old.2 && new.3 != old.3);
}

#[test]
fn repeated_template_sections() {
    let case = Case::new();
    let steps: [&[&str]; 3] = [
        &["3b:00.0", "3b:00.1"],
        &["3b:00.0", "3b:00.1", "3b:00.2"],
        &["3b:00.0", "3b:00.2"],
    ];
    let mut first = None;
    for (number, expected) in (1..).zip(steps) {
        case.apply(&step("repeated-template-sections", number));
        let object = case.object::<VmTemplate>(TEMPLATE);
        let devices = object.template.vectors("PCI");
        let mut addresses: Vec<_> = devices.map(|d| d.get("SHORT_ADDRESS").unwrap()).collect();
        addresses.sort();
        assert_eq!(addresses, expected);
        assert_eq!(object.id, *first.get_or_insert(object.id));
    }
}

#[test]
fn secgroup_failed_create() {
    let case = Case::new();
    case.apply_fails(&step("secgroup-failed-create", 1))
        .assert_error(&["7000-7010"]);
    let on_server = case.cloud.named::<SecurityGroup>("fw");
    assert_eq!(on_server.len(), case.states().len());

    case.apply(&step("secgroup-failed-create", 2));
    assert_eq!(case.cloud.named::<SecurityGroup>("fw").len(), 1);
    assert_eq!(rules(&case), ["TCP 7000:7010"]);
}

#[test]
fn secgroup_rule_only_update() {
    let case = Case::new();
    let steps: [&[&str]; 3] = [&["TCP 8080"], &["TCP 8080", "UDP 5353"], &["UDP 5353"]];
    let mut first = None;
    for (number, expected) in (1..).zip(steps) {
        case.apply(&step("secgroup-rule-only-update", number));
        assert_eq!(rules(&case), expected);
        let mut group = case.object::<SecurityGroup>(GROUP);
        group.template.remove("RULE");
        let rest = (group.id, group.name, group.permissions, group.template);
        assert_eq!(&rest, first.get_or_insert(rest.clone()));
    }
}

fn rules(case: &Case) -> Vec<String> {
    let group = case.object::<SecurityGroup>(GROUP);
    let rules = group
        .rules()
        .map(|rule| ["PROTOCOL", "RANGE"].map(|key| rule.get(key).unwrap()));
    rules.map(|parts| parts.join(" ")).collect()
}
