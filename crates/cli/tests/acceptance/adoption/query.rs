//! The list resources.

use std::collections::BTreeSet;

use opennebula_client::kind::{Network, Vm};
use serde_json::json;

use crate::rig::{Case, Workspace};

const QUERY: &str = r#"
list "opennebula_virtual_machine" "shop" {
  provider = opennebula
  config {
    tags       = { app = "acc-shop" }
    state_name = "HOLD"
  }
}
list "opennebula_virtual_network" "lan" {
  provider = opennebula
  config {
    name_regex = "^acc-"
    cidr       = "10.8.0.0/24"
  }
}
list "opennebula_virtual_network_address_range" "lan" {
  provider = opennebula
  config {
    virtual_network_id = LAN
    ip_version         = 4
  }
}
list "opennebula_image" "none" {
  provider = opennebula
  config { name = "acc-none" }
}
"#;

#[test]
fn needs_lists_query_finds_what_then_imports_with_no_change() {
    let case = Case::new();
    let vms = ["shop", "blog", "shop"].map(|app| {
        let template = format!(
            "NAME=\"{0}\"\nAPP=\"{0}\"\nCPU=0.1\nMEMORY=32",
            case.name(app)
        );
        case.cloud.allocate::<Vm>(json!([template, true]))
    });
    let lan = format!(
        "NAME=\"{}\"\nVN_MAD=bridge\nAR=[TYPE=ETHER,SIZE=2]\nAR=[TYPE=IP4,IP=10.8.0.2,SIZE=9]",
        case.name("lan")
    );
    let lan = case.cloud.allocate::<Network>(json!([lan, -1]));
    case.cloud.wait_until(lan, |lan| lan.state().is_stable());
    let workspace = Workspace::new(&case.cloud);
    workspace.configure("");
    workspace.write("main.tfquery.hcl", &QUERY.replace("LAN", &lan.to_string()));
    let report = workspace
        .run(&["query", "-generate-config-out=found.tf"])
        .succeeded();
    let found = report
        .messages
        .iter()
        .filter_map(|message| message.get("list_resource_found"));
    let found: BTreeSet<_> = found
        .map(|it| {
            format!(
                "{} {}",
                it["display_name"].as_str().unwrap(),
                it["identity"]["id"]
            )
        })
        .collect();
    let expected = [
        ("shop", vms[0].get()),
        ("shop", vms[2].get()),
        ("lan", lan.get()),
        ("lan range 1", 1),
    ];
    assert_eq!(
        found,
        expected
            .map(|(name, id)| format!("{} \"{id}\"", case.name(name)))
            .into()
    );

    let applied = workspace.run(&["apply", "-auto-approve"]).succeeded();
    assert_eq!(
        Vec::from_iter(applied.changes().into_values()),
        ["import"; 4]
    );
    workspace.assert_empty_plan();
}
