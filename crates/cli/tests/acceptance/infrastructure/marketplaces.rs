//! Marketplaces and their appliances.

use opennebula_client::VmTemplateId;
use opennebula_client::kind::{Appliance, Image, Marketplace, Vm, VmTemplate};
use serde_json::json;

use crate::rig::Case;

const MARKETPLACE: &str = "opennebula_marketplace.own";
const APPLIANCE: &str = "opennebula_marketplace_appliance.base";

fn marketplace(arguments: &str) -> String {
    format!(
        r#"
resource "opennebula_marketplace" "own" {{
  name = "acc-own"
  {arguments}
  http {{
    endpoint_url = "http://127.0.0.1:9/apps"
    path         = "/var/tmp/apps"
  }}
}}
resource "opennebula_image" "origin" {{
  name         = "acc-origin"
  datastore_id = 1
  type         = "DATABLOCK"
  size         = 16
}}
"#
    )
}

fn appliance(origin: &str, arguments: &str) -> String {
    format!(
        r#"
resource "opennebula_marketplace_appliance" "base" {{
  name          = "acc-base"
  market_id     = opennebula_marketplace.own.id
  type          = "IMAGE"
  origin_id     = {origin}
  apptemplate64 = base64encode("DEV_PREFIX=vd")
  vmtemplate64  = base64encode("CPU=1\nMEMORY=128")
  {arguments}
}}
"#
    )
}

const ORIGIN: &str = "opennebula_image.origin.id";

#[test]
fn appliances_outlive_edits_and_their_loss_is_announced() {
    let case = Case::new();
    let described = r#"description = "To be removed""#;
    let report = case.apply_fails(&(marketplace(described) + &appliance("2000000000", "")));
    report.assert_error(&["`origin_id` must name an image"]);
    assert!(case.cloud.named::<Appliance>("base").is_empty());

    case.apply(&(marketplace(described) + &appliance(ORIGIN, described)));
    let before = case.object::<Appliance>(APPLIANCE);
    assert_eq!(before.field("STATE"), Some("1"));

    // Removing an attribute takes a replacing update, which must carry all the others.
    case.cloud
        .rpc("one.marketapp.enable", json!([before.id, false]));
    case.apply(&(marketplace("") + &appliance(ORIGIN, "")));
    let after = case.cloud.object(before.id);
    for field in ["STATE", "VERSION", "APPTEMPLATE64"] {
        assert_eq!(after.field(field), before.field(field), "{field}");
    }
    assert_eq!(after.field("DESCRIPTION"), Some(""));
    let held = case.object::<Marketplace>(MARKETPLACE).template;
    assert_eq!(held.get("PUBLIC_DIR"), Some("/var/tmp/apps"));

    let report = case
        .try_apply(&(marketplace("disabled = true") + &appliance(ORIGIN, "")))
        .succeeded();
    report.assert_warning(&[
        "deletes its appliances",
        &format!("appliance {}", before.id),
    ]);
}

#[test]
fn an_export_makes_an_image_and_a_template_that_boots() {
    const EXPORT: &str = "opennebula_marketplace_export.base";
    let case = Case::new();
    let config = marketplace("")
        + &appliance(ORIGIN, "")
        + r#"
resource "opennebula_marketplace_export" "base" {
  name         = "acc-export"
  appliance_id = opennebula_marketplace_appliance.base.id
  datastore_id = 1
  permissions  = "640"
}
"#;
    let template_id = || -> VmTemplateId {
        case.state(EXPORT)["template_id"]
            .to_string()
            .parse()
            .unwrap()
    };
    case.apply(&config);
    let (image, first) = (case.object::<Image>(EXPORT), template_id());
    assert!(image.size() > 0);
    assert_eq!(image.template.get("DEV_PREFIX"), Some("vd"));

    case.cloud.delete(first);
    let report = case.apply(&config);
    assert_eq!(report.changes(), [(EXPORT, "update")].into());
    let template = case.cloud.object::<VmTemplate>(template_id());
    assert_eq!(template.name, image.name);
    assert_eq!(template.permissions.unwrap().to_string(), "640");

    case.cloud
        .call(case.cloud.client.chmod(template.id, "600".parse().unwrap()));
    let vm = r#"
resource "opennebula_virtual_machine" "web" {
  name        = "acc-web"
  template_id = opennebula_marketplace_export.base.template_id
}
"#;
    case.apply(&(config.clone() + vm));
    assert_eq!(
        case.cloud.object(template.id).permissions,
        template.permissions
    );
    let vm = case.object::<Vm>("opennebula_virtual_machine.web");
    assert_eq!(vm.parsed("TEMPLATE/DISK/IMAGE_ID"), Some(image.id));
    assert_eq!(vm.field("TEMPLATE/MEMORY"), Some("128"));

    case.apply(&config.replace("  permissions", "  with_template = false\n  permissions"));
    assert!(case.cloud.named::<VmTemplate>("export").is_empty());
    assert_eq!(case.id(EXPORT), image.id);
}
