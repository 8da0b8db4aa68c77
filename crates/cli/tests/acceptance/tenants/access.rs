//! ACL rules and virtual data centers, deletion by hand, and what is refused at plan.

use opennebula_client::kind::{Group, User, Vdc};
use opennebula_client::{GroupId, VdcId};
use serde_json::json;

use crate::rig::Case;

const GROUP: &str = "opennebula_group.g";

fn rules(case: &Case) -> Vec<String> {
    case.cloud
        .acl_rules(&format!("@{}", case.id::<Group>(GROUP)))
}

#[test]
fn a_rule_is_compared_by_meaning() {
    let case = Case::new();
    let config = |rules: &[(&str, &str)]| {
        let rule = |(number, (resource, rights))| {
            format!(
                "resource \"opennebula_acl\" \"r{number}\" {{\nuser = \"@${{{GROUP}.id}}\"\n\
                 resource = {resource:?}\nrights = {rights:?}\n}}\n"
            )
        };
        let group = "resource \"opennebula_group\" \"g\" {\nname = \"acc-g\"\n\
                     exclude_from_default_vdc = true\n}\n";
        group.to_owned() + &String::from_iter(rules.iter().copied().enumerate().map(rule))
    };
    let (first, respelt) = (("image+VM/*", "MANAGE+use"), ("VM+IMAGE/*", "USE+MANAGE"));
    case.apply(&config(&[first]));
    let zone = case.cloud.zone();
    assert_eq!(rules(&case), [format!("VM+IMAGE/* USE+MANAGE #{zone}")]);

    let id = case.state("opennebula_acl.r0")["id"].take();
    let report = case.apply_fails(&config(&[respelt, first]));
    assert_eq!(report.changes(), [("opennebula_acl.r1", "create")].into());
    report.assert_error(&["already exists", &format!("rule {}.", id.as_str().unwrap())]);

    case.apply(&config(&[]));
    assert_eq!(rules(&case), [""; 0]);
}

#[test]
fn access_that_is_granted_twice_survives_one_removal() {
    let case = Case::new();
    let config = |is_excluded: bool, second: &str| {
        format!(
            r#"resource "opennebula_group" "g" {{
              name                     = "acc-g"
              exclude_from_default_vdc = {is_excluded}
            }}
            resource "opennebula_virtual_data_center" "first" {{
              name      = "acc-first"
              group_ids = [{GROUP}.id]
              zones {{
                host_ids      = [-10]
                datastore_ids = [1]
              }}
            }}
            {second}"#
        )
    };
    let second = |datastores: &str| {
        format!(
            r#"resource "opennebula_virtual_data_center" "second" {{
              name = "acc-second"
              zones {{ datastore_ids = [{datastores}] }}
            }}
            resource "opennebula_virtual_data_center_group" "g" {{
              virtual_data_center_id = opennebula_virtual_data_center.second.id
              group_id               = {GROUP}.id
            }}"#
        )
    };
    let [one, two, hosts] = [
        "DATASTORE/#1 USE #0",
        "DATASTORE/#2 USE #0",
        "HOST/* MANAGE #0",
    ];
    case.apply(&config(false, &second("1")));
    case.apply(&config(true, &second("-10")));
    assert_eq!(rules(&case), [one, "DATASTORE/* USE #0", hosts]);
    case.apply(&config(true, &second("1, 2")));
    assert_eq!(rules(&case), [one, two, hosts]);
    case.apply(&config(true, ""));
    assert_eq!(rules(&case), [one, hosts]);
}

const EVERYTHING: &str = r#"
resource "opennebula_group" "g" {
  name                     = "acc-g"
  exclude_from_default_vdc = true
  can_create               = ["vm"]
  sunstone {}
}
resource "opennebula_user" "u" {
  name          = "acc-u"
  auth_driver   = "ldap"
  primary_group = opennebula_group.g.id
}
resource "opennebula_group_admins" "g" {
  group_id  = opennebula_group.g.id
  users_ids = []
}
resource "opennebula_group_quotas" "g" {
  group_id = opennebula_group.g.id
  vm { vms = 1 }
}
resource "opennebula_user_quotas" "u" {
  user_id = opennebula_user.u.id
  vm { vms = 1 }
}
resource "opennebula_acl" "r" {
  user     = "@${opennebula_group.g.id}"
  resource = "IMAGE/*"
  rights   = "USE"
  zone     = "*"
}
resource "opennebula_virtual_data_center" "v" {
  name = "acc-v"
  zones {}
}
resource "opennebula_virtual_data_center_group" "g" {
  virtual_data_center_id = opennebula_virtual_data_center.v.id
  group_id               = opennebula_group.g.id
}
"#;

#[test]
fn what_is_changed_or_deleted_by_hand_comes_back() {
    let case = Case::new();
    let expected = ["IMAGE/* USE *", "VM/* CREATE *"];
    case.apply(EVERYTHING);
    assert_eq!(rules(&case), expected);

    let group: GroupId = case.id(GROUP);
    let center: VdcId = case.id("opennebula_virtual_data_center.v");
    for (id, rule) in case.cloud.call(case.cloud.client.acl_rules()) {
        if rule.user == 1 << 33 | u64::from(group.get()) {
            case.cloud.call(case.cloud.client.acl_delete(id));
        }
    }
    case.cloud.rpc("one.vdc.addgroup", json!([0, group]));
    case.cloud.rpc("one.vdc.delgroup", json!([center, group]));
    case.cloud
        .rpc("one.vdc.adddatastore", json!([center, 0, 1]));
    let mended = [
        ("opennebula_acl.r", "create"),
        (GROUP, "update"),
        ("opennebula_virtual_data_center.v", "update"),
        ("opennebula_virtual_data_center_group.g", "create"),
    ];
    assert_eq!(case.apply(EVERYTHING).changes(), mended.into());
    assert_eq!(rules(&case), expected);

    case.cloud.delete(case.id::<User>("opennebula_user.u"));
    case.cloud.delete(group);
    case.cloud.delete::<Vdc>(center);
    case.cloud.call(case.cloud.client.wait_for_implied_rules());
    let report = case.apply(EVERYTHING);
    assert_eq!(
        Vec::from_iter(report.changes().into_values()),
        ["create"; 8]
    );
    assert_eq!(rules(&case), expected);
}

#[test]
fn what_the_server_would_refuse_or_ignore_is_refused_first() {
    let faults = [
        ("user", "name = \"a:b\"", "a colon"),
        ("user", "name = \"a\"\npassword = \"a b\"", "no white space"),
        (
            "user",
            "name = \"a\"\npassword_wo = \"a\"",
            "needs `password_wo_version`",
        ),
        (
            "group",
            "name = \"a\"\ncan_create = [\"CAR\"]",
            "not one of VM",
        ),
        ("user_quotas", "user_id = 0", "can have no quotas"),
        ("user_quotas", "user_id = 2\nvm {}\nvm {}", "about all VMs"),
        (
            "group_quotas",
            "group_id = 1\nvm { cpu = -3 }",
            "less than -2",
        ),
        (
            "group_quotas",
            "group_id = 1\nvm { cluster_ids = [0, 1] }\nvm { cluster_ids = [1] }",
            "about cluster 1",
        ),
        (
            "acl",
            "user = \"*\"\nresource = \"VM\"\nrights = \"USE\"",
            "must end in",
        ),
        (
            "virtual_data_center",
            "name = \"a\"\nzones { host_ids = [-10, 0] }",
            "-10 alone",
        ),
    ];
    let resources = faults.iter().enumerate().map(|(number, (kind, body, _))| {
        format!("resource \"opennebula_{kind}\" \"r{number}\" {{\n{body}\n}}\n")
    });
    let report = Case::new().plan_fails(&String::from_iter(resources));
    for (_, _, phrase) in faults {
        report.assert_error(&[phrase]);
    }
}
