//! VM groups, whose roles change in place.

use opennebula_client::kind::VmGroup;
use serde_json::json;

use crate::rig::Case;

const GROUP: &str = "opennebula_virtual_machine_group.app";

const MEMBER: &str = r#"
resource "opennebula_virtual_machine" "web" {
  name   = "acc-web"
  cpu    = 0.1
  memory = 64
  vmgroup {
    vmgroup_id = opennebula_virtual_machine_group.app.id
    role       = "web"
  }
}
"#;

fn group(roles: &[(&str, &str)], apart: &str) -> String {
    let role = |(name, policy): &(&str, &str)| {
        format!("role {{\n name = {name:?}\n policy = {policy:?}\n}}\n")
    };
    let roles: String = roles.iter().map(role).collect();
    format!(
        "resource \"opennebula_virtual_machine_group\" \"app\" {{\n name = \"acc-app\"\n tags = {{ anti_affined = {apart:?} }}\n{roles}}}\n"
    )
}

#[test]
fn roles_change_around_a_running_member() {
    let case = Case::new();
    let held = || {
        let group = case.object::<VmGroup>(GROUP);
        let roles = group.xml().all("ROLES/ROLE");
        let roles = roles.map(|role| {
            format!(
                "{}:{}",
                role.field("ID").unwrap(),
                role.field("NAME").unwrap()
            )
        });
        roles.collect::<Vec<_>>()
    };
    case.apply(&group(&[("old", ""), ("web", "")], "old,web"));
    // The rule needs the new role before it, and the old role can go only after it.
    case.apply(&(group(&[("web", ""), ("db", "")], "db,web") + MEMBER));
    assert_eq!(held(), ["1:web", "2:db"]);

    let id = case.id::<VmGroup>(GROUP);
    case.cloud
        .rpc("one.vmgroup.roleadd", json!([id, "ROLE=[NAME=stray]"]));
    let report =
        case.apply(&(group(&[("cache", ""), ("db", "AFFINED"), ("web", "")], "db,web") + MEMBER));
    assert_eq!(report.changes(), [(GROUP, "update")].into());
    assert_eq!(held(), ["1:web", "2:db", "4:cache"]);
    let state = case.state(GROUP);
    assert_eq!(
        [0, 1, 2].map(|index| state["role"][index]["id"].as_u64().unwrap()),
        [4, 2, 1]
    );

    let report =
        case.apply_fails(&(group(&[("db", "AFFINED"), ("web", "AFFINED")], "db,web") + MEMBER));
    report.assert_error(&["role \"web\"", "in use by virtual machine"]);
    let report = case.apply_fails(&(group(&[("db", "AFFINED"), ("web", "")], "web,db") + MEMBER));
    report.assert_warning(&["will fail unless its VMs go first"]);
}
