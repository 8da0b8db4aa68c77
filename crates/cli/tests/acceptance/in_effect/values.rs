//! No configured value is dropped, changed or quoted in silence.

use opennebula_client::kind::{User, Vm};
use opennebula_sandbox::DriverAction::FindImage;

use super::{LAN, lan};
use crate::machines::{VM, resource, small_vm};
use crate::rig::{Case, Report};

const PASSWORD: &str = "Kx7$Tail99secret";

#[track_caller]
fn assert_keeps_quiet(report: &Report, secret: &str) {
    let said = [report.warnings(), report.errors()].concat().join("\n");
    assert!(!said.contains(secret), "{said}");
}

#[test]
fn context_eth_value_overridden() {
    let case = Case::new();
    let context = r#"context = { NETWORK = "YES"; ETH0_DNS = "192.0.2.53" }"#;
    let edit = |nic: &str| {
        lan(r#"dns = "192.0.2.2""#, "")
            + &small_vm("vm", &format!("nic {{ {LAN}; {nic} }}; {context}"))
    };
    case.apply(&edit(""))
        .assert_warning(&["overrode", "ETH0_DNS", "`dns`"]);
    case.apply(&edit(r#"dns = "192.0.2.53""#));
    assert_eq!(
        case.object::<Vm>(VM).context("ETH0_DNS"),
        Some("192.0.2.53")
    );
}

#[test]
fn ldap_user_password_dropped() {
    let case = Case::new();
    // The official binary never sends the name, so our first plan rightly does.
    case.forgo_round_trips();
    let edit = |password: &str| {
        resource(
            "user",
            "ann",
            &format!(r#"auth_driver = "ldap"; primary_group = 1; password = "{password}""#),
        )
    };
    let held = || {
        case.object::<User>("opennebula_user.ann")
            .field("PASSWORD")
            .unwrap()
            .to_owned()
    };
    for name in ["uid=ann,dc=example,dc=org", "cn=Ann%20B,dc=example,dc=org"] {
        case.apply(&edit(name));
        assert_eq!(held(), name);
    }
    // The server would keep it in the clear.
    case.apply(&edit("hunter2"))
        .assert_warning(&["is not sent"]);
    assert!(held().starts_with("cn="));
}

#[test]
fn sensitive_context_in_warning() {
    let case = Case::new();
    let report = case.apply(&small_vm(
        "vm",
        &format!(r#"context = {{ DB_PASSWORD = sensitive("{PASSWORD}") }}"#),
    ));
    report.assert_warning(&["DB_PASSWORD", "will become empty"]);
    assert_keeps_quiet(&report, "Tail99");
}

#[test]
fn needs_write_only_secret_cut_at_dollar() {
    let case = Case::new();
    let lines = format!(
        r#"context_wo = {{ DB_PASSWORD = "{PASSWORD}" }}; context_wo_version = 1
        graphics {{ type = "VNC"; listen = "0.0.0.0"; password_wo = "longer-than-8"; password_wo_version = 1 }}"#
    );
    let report = case.plan(&small_vm("vm", &lines)).report;
    report.assert_warning(&["DB_PASSWORD", "will not reach the guest as it is", "BASE64"]);
    report.assert_warning(&["password_wo", "first 8 characters"]);
    assert_keeps_quiet(&report, "Tail99");
}

#[test]
fn sandbox_only_an_error_leaves_out_the_password_of_a_url() {
    let case = Case::new();
    case.cloud.sandbox().fail_next(FindImage);
    let image = r#"datastore_id = 1; path = "https://ann:hunter2@images.example/a.qcow2""#;
    let report = case.apply_fails(&resource("image", "root", image));
    report.assert_error(&["images.example/a.qcow2"]);
    assert_keeps_quiet(&report, "hunter2");
}

/// On 6.10, OneFlow fills the variable in.
#[test]
fn sandbox_only_service_attribute_not_substituted() {
    let case = Case::new();
    let config = r#"
resource "opennebula_service_template" "app" {
  template = jsonencode({
    name         = "acc-app"
    custom_attrs = { WHERE = "M|text|Site||blog" }
    roles = [{
      name                 = "web"
      vm_template          = 0
      vm_template_contents = "SITE = \"$WHERE\" PEER = \"$${db.name}\" CONTEXT = [ PLACE = \"$WHERE\" ]"
    }]
  })
}
"#;
    let report = case.plan(config).report;
    report.assert_warning(&["SITE of role", "does not fill in"]);
    report.assert_warning(&["PEER of role", "`parents`"]);
    assert_eq!(report.warnings().len(), 2, "{report}");
}
