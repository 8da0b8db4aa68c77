//! Exporting appliances that name others: VM templates and services.

use opennebula_client::kind::{Image, ServiceTemplate, VmTemplate};
use opennebula_client::{ImageId, VmTemplateId};
use serde_json::Value;

use super::image;
use crate::machines::resource;
use crate::rig::{Case, Workspace};

const EXPORT: &str = "opennebula_marketplace_export.shop";

const APPLIANCES: &str = r#"
resource "opennebula_marketplace" "own" {
  name = "acc-own"
  http {
    endpoint_url = "http://127.0.0.1:9/apps"
    path         = "/var/tmp/apps"
  }
}

resource "opennebula_marketplace_appliance" "disk" {
  for_each     = toset(["boot", "data"])
  name         = "acc-${each.key}"
  market_id    = opennebula_marketplace.own.id
  type         = "IMAGE"
  origin_id    = opennebula_image.origin.id
  vmtemplate64 = base64encode("CPU = 0.01\nMEMORY = 8")
}

resource "opennebula_marketplace_appliance" "db" {
  name          = "acc-db"
  market_id     = opennebula_marketplace.own.id
  type          = "VMTEMPLATE"
  apptemplate64 = base64encode("CPU = 0.02\nMEMORY = 16")
  dynamic "template_section" {
    for_each = ["boot", "data"]
    content {
      name     = "DISK"
      elements = { NAME = template_section.value, APP = opennebula_marketplace_appliance.disk[template_section.value].name }
    }
  }
}

resource "opennebula_marketplace_appliance" "service" {
  name      = "acc-service"
  market_id = opennebula_marketplace.own.id
  type      = "SERVICE_TEMPLATE"
  apptemplate64 = base64encode(jsonencode({
    name  = "shop"
    roles = [{ name = "web", cardinality = 1 }, { name = "db", cardinality = 1 }]
  }))
  dynamic "template_section" {
    for_each = { web = opennebula_marketplace_appliance.disk["boot"].name, db = opennebula_marketplace_appliance.db.name }
    content {
      name     = "ROLE"
      elements = { NAME = template_section.key, APP = template_section.value }
    }
  }
}
"#;

fn export(appliance: &str, lines: &str) -> String {
    let lines = format!(
        "appliance_id = opennebula_marketplace_appliance.{appliance}.id; datastore_id = 1; {lines}"
    );
    image("origin", "") + APPLIANCES + &resource("marketplace_export", "shop", &lines)
}

fn id<T: From<u32>>(value: &Value) -> T {
    (value.as_u64().unwrap() as u32).into()
}

fn disks_of(case: &Case, template: VmTemplateId) -> Vec<ImageId> {
    let template = case.cloud.object(template).template;
    template
        .vectors("DISK")
        .map(|disk| disk.parsed("IMAGE_ID").unwrap())
        .collect()
}

#[test]
fn a_vm_template_comes_with_its_images_and_gets_a_deleted_one_back() {
    let case = Case::new();
    case.apply(&export("db", ""));
    let data = || id::<ImageId>(&case.state(EXPORT)["other_image_ids"][case.name("data")]);
    let (template, first, old) = (
        id(&case.state(EXPORT)["template_id"]),
        case.id::<Image>(EXPORT),
        data(),
    );
    assert_eq!(disks_of(&case, template), [first, old]);

    case.cloud.delete(old);
    assert_eq!(
        case.apply(&export("db", r#"permissions = "640""#))
            .changes()[EXPORT],
        "update"
    );
    assert_eq!(disks_of(&case, template), [first, data()]);
    assert_eq!(
        case.cloud.object(data()).field("PERMISSIONS/GROUP_U"),
        Some("1")
    );
}

#[test]
fn a_service_comes_with_its_templates_runs_and_imports() {
    let case = Case::new();
    let service = resource(
        "service",
        "live",
        &format!("template_id = {EXPORT}.service_template_id"),
    );
    case.apply(&(export("service", "") + &service));
    let state = case.state(EXPORT);
    let role = |name| id(&state["role_template_ids"][case.name(name)]);
    assert_eq!(disks_of(&case, role("boot")), [case.id(EXPORT)]);
    assert_eq!(disks_of(&case, role("db")).len(), 2);

    let elsewhere = Workspace::new(&case.cloud);
    let lines = format!("appliance_id = {}; datastore_id = 1", state["appliance_id"]);
    let import = format!("import {{\nto = {EXPORT}\nid = {}\n}}\n", state["id"]);
    elsewhere.apply(&(import + &resource("marketplace_export", "shop", &lines)));
    for parts in [
        "other_image_ids",
        "role_template_ids",
        "service_template_id",
    ] {
        assert_eq!(elsewhere.state(EXPORT)[parts], state[parts]);
    }

    case.apply(&export("service", "").replace("acc-shop", "acc-store"));
    assert_eq!(case.cloud.named::<ServiceTemplate>("store").len(), 1);
    assert_eq!(
        case.cloud
            .named::<VmTemplate>(&format!("store - {}", case.name("db")))
            .len(),
        1
    );
    case.apply(&export("service", "with_template = false"));
    assert_eq!(case.cloud.named::<ServiceTemplate>("shop").len(), 0);
}
