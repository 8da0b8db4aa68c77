//! Services as marketplaces write them, and changes of their limits.

use opennebula_client::Version;
use opennebula_client::kind::{Service, ServiceTemplate};
use serde_json::{Value, json};

use crate::machines::resource;
use crate::rig::Case;

const SERVICE: &str = "opennebula_service.app";

/// A template with one role `web`, each with more entries.
fn template(entries: &str, role: &str) -> String {
    resource(
        "template",
        "node",
        "cpu = 0.01; memory = 8; context = { NETWORK = \"YES\" }",
    ) + &format!(
        r#"resource "opennebula_service_template" "app" {{
  template = jsonencode({{
    name  = "acc-app"
    roles = [{{ name = "web", vm_template = opennebula_template.node.id, {role} }}]
    {entries}
  }})
}}
"#
    )
}

fn service(extra: &str) -> String {
    resource(
        "service",
        "app",
        "template_id = opennebula_service_template.app.id; EXTRA",
    )
    .replace(
        "EXTRA",
        &format!("extra_template = jsonencode({{ {extra} }})"),
    )
}

fn body(case: &Case) -> Value {
    case.object::<Service>(SERVICE).flow_body().unwrap()
}

#[test]
fn service_cardinality_as_text() {
    let case = Case::new();
    case.apply(&template(
        "",
        r#"cardinality = "2", min_vms = "1.0", max_vms = "3", cooldown = "5""#,
    ));
    let held = case
        .object::<ServiceTemplate>("opennebula_service_template.app")
        .flow_body()
        .unwrap();
    let counts =
        ["cardinality", "min_vms", "max_vms", "cooldown"].map(|key| &held["roles"][0][key]);
    assert_eq!(json!(counts), json!([2, 1, 3, 5]));
}

#[test]
fn service_contents_stray_quote() {
    let case = Case::new();
    case.apply(
        &(template(
            "",
            r#"cardinality = 1, vm_template_contents = "SITE = \"shop\"\"\n""#,
        ) + &service("")),
    );
    let vm = case.object::<Service>(SERVICE).status().unwrap().roles[0].nodes[0];
    assert_eq!(
        case.cloud.object(vm).user_template().get("SITE"),
        Some("shop")
    );
}

#[test]
fn service_input_defaults() {
    let case = Case::new();
    let inputs = r#"custom_attrs = { SITE = "M|text|Site", PORT = "O|text|Port||8080" }"#;
    let base = template(
        inputs,
        r#"cardinality = 1, custom_attrs = { TIER = "O|text|Tier||front" }"#,
    );
    case.apply_fails(&(base.clone() + &service("")))
        .assert_error(&["no default for SITE."]);
    case.apply(&(base + &service(r#"custom_attrs_values = { SITE = "shop" }"#)));
    let body = body(&case);
    let values = |of: &Value| {
        of.get("user_inputs_values")
            .unwrap_or(&of["custom_attrs_values"])
            .clone()
    };
    assert_eq!(values(&body), json!({ "SITE": "shop", "PORT": "8080" }));
    assert_eq!(values(&body["roles"][0]), json!({ "TIER": "front" }));
}

#[test]
fn limits_change_in_place_along_with_the_size() {
    let case = Case::new();
    let edit = |role: &str| {
        template("", "cardinality = 1, min_vms = 1, max_vms = 1")
            + &service(&format!(r#"roles = [{{ name = "web", {role} }}]"#))
    };
    let is_before_7 = case.cloud.call(case.cloud.client.version()) < Version::new(7, 0);
    let held = || {
        let mut body = body(&case);
        // OneFlow 6 fills in its default whenever it next stores the service.
        if is_before_7 && body["roles"][0]["cooldown"] == 300 {
            body["roles"][0]["cooldown"].take();
        }
        json!(["cardinality", "min_vms", "max_vms", "cooldown"].map(|key| &body["roles"][0][key]))
    };
    case.apply(&edit(""));
    for (role, counts) in [
        (
            "cardinality = 3, min_vms = 2, max_vms = 4, cooldown = 1",
            json!([3, 2, 4, 1]),
        ),
        ("", json!([1, 1, 1, null])),
    ] {
        assert_eq!(case.apply(&edit(role)).changes()[SERVICE], "update");
        assert_eq!(held(), counts);
    }
}
