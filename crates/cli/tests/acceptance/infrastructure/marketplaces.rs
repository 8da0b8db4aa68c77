//! Marketplaces and their appliances.

use opennebula_client::kind::{Appliance, Marketplace};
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
