//! The `provider` block.

use opennebula_client::kind::VmTemplate;

use crate::rig::Case;

const TEMPLATE: &str = r#"resource "opennebula_template" "t" { name = "acc-t" }"#;

#[test]
fn validate_needs_no_credentials() {
    let case = Case::new();
    for name in ["ENDPOINT", "FLOW_ENDPOINT", "USERNAME", "PASSWORD"] {
        case.set_env(&format!("OPENNEBULA_{name}"), None);
    }
    case.configure(TEMPLATE);
    let validate = case.command(&["validate", "-no-color"]).output().unwrap();
    assert!(validate.status.success(), "{validate:?}");
    case.plan_fails(TEMPLATE)
        .assert_error(&["OPENNEBULA_ENDPOINT"]);
}

#[test]
fn settings_may_be_unknown_at_plan() {
    let case = Case::new();
    case.set_env("OPENNEBULA_ENDPOINT", None);
    let endpoint = &case.cloud.endpoint;
    case.apply(&format!(
        r#"
        resource "terraform_data" "cloud" {{ input = "{endpoint}" }}
        provider "opennebula" {{ endpoint = terraform_data.cloud.output }}
        {TEMPLATE}"#
    ));
    let template = case.object::<VmTemplate>("opennebula_template.t");
    assert_eq!(template.name, case.name("t"));
}

#[test]
fn an_ordinary_user_owns_what_is_made() {
    let case = Case::as_user();
    case.apply(TEMPLATE);
    let template = case.object::<VmTemplate>("opennebula_template.t");
    assert_eq!(template.field("UNAME"), Some(&*case.name("user")));
    assert_eq!(template.field("GNAME"), Some("users"));
}

#[test]
fn sandbox_only_an_endpoint_may_be_a_name() {
    let case = Case::new();
    let by_name = case.cloud.endpoint.replace("127.0.0.1", "localhost");
    assert_ne!(by_name, case.cloud.endpoint);
    case.set_env("OPENNEBULA_ENDPOINT", Some(&by_name));
    case.apply(r#"resource "opennebula_template" "t" { name = "acc-t" }"#);
}
