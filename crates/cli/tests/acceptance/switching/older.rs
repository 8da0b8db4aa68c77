//! Older tools and older states.

use serde_json::json;

use crate::machines::resource;
use crate::rig::Case;

#[test]
fn a_flat_state_says_how_to_convert_it() {
    let case = Case::new();
    let instance = json!({ "schema_version": 0, "attributes_flat": { "id": "24", "name": "t" } });
    let template = json!({ "mode": "managed", "type": "opennebula_template", "name": "t",
        "provider": "provider[\"opennebula/opennebula\"]", "instances": [instance] });
    let state = json!({ "version": 4, "terraform_version": "0.13.7", "serial": 1, "lineage": "x", "resources": [template] });
    case.write("terraform.tfstate", &state.to_string());
    let report = case.plan_fails(&resource("template", "t", ""));
    case.write("terraform.tfstate", "");
    report.assert_error(&["Terraform 0.11", "apply -refresh-only"]);
}

#[test]
fn a_write_only_argument_may_be_null_by_a_variable() {
    let secrets = "variable \"secrets\" {\ntype = map(string)\ndefault = null\n}\n";
    let lines = "context_wo = var.secrets; context_wo_version = var.secrets == null ? null : 1";
    Case::new().apply(&(resource("template", "t", lines) + secrets));
}
