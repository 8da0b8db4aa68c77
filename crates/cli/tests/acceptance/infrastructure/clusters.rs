//! Clusters and their hosts and datastores.

use std::time::Duration;

use opennebula_client::kind::{Cluster, Datastore, Host};
use opennebula_client::{HostStatus, Template, UpdateMode};
use serde_json::json;

use crate::cases::step;
use crate::rig::Case;

const HOST: &str = "opennebula_host.node";
const IMAGES: &str = "opennebula_datastore.images";

#[test]
fn system_datastore_stable() {
    let case = Case::new();
    case.apply(&step("system-datastore-stable", 1));
    let report = case.apply(&step("system-datastore-stable", 2));
    assert!(report.changes().is_empty());
    let datastore = case.object::<Datastore>("opennebula_datastore.scratch");
    assert_eq!(datastore.field("TYPE"), Some("1"));
    assert_eq!(datastore.field("TM_MAD"), Some("dummy"));
    assert_eq!(
        datastore.ids::<Cluster>("CLUSTERS"),
        [case.id("opennebula_cluster.rack")]
    );
}

fn racks(cluster: &str) -> String {
    format!(
        r#"
resource "opennebula_cluster" "a" {{
  name = "acc-a"
}}
resource "opennebula_cluster" "b" {{
  name = "acc-b"
}}
resource "opennebula_host" "node" {{
  name       = "acc-node.example.com"
  type       = "custom"
  cluster_id = opennebula_cluster.{cluster}.id
  tags       = {{ rack = "{cluster}" }}
  custom {{
    information    = "dummy"
    virtualization = "dummy"
  }}
  overcommit {{
    cpu = 6400
  }}
}}
resource "opennebula_datastore" "images" {{
  name        = "acc-images"
  type        = "IMAGE"
  cluster_ids = [opennebula_cluster.{cluster}.id]
  bridge_list = ["one.example.com", "two.example.com"]
  {staging}
  custom {{
    datastore = "dummy"
    transfer  = "dummy"
  }}
}}
resource "opennebula_datastore" "files" {{
  name        = "acc-files"
  type        = "file"
  cluster_ids = [opennebula_cluster.a.id]
  custom {{
    datastore = "dummy"
    transfer  = "dummy"
  }}
}}
resource "opennebula_datastore" "backups" {{
  name = "acc-backups"
  type = "backup"
  tags = {{ restic_password = "for-{cluster}" }}
  custom {{
    datastore = "dummy"
    transfer  = "-"
  }}
}}
"#,
        staging = if cluster == "a" {
            r#"staging_dir = "/var/tmp""#
        } else {
            ""
        }
    )
}

#[test]
fn members_move_and_drift_is_undone() {
    let case = Case::new();
    case.apply(&racks("a"));
    let (host, images) = (case.object::<Host>(HOST), case.object::<Datastore>(IMAGES));
    assert_eq!(host.field("HOST_SHARE/MAX_CPU"), Some("6400"));
    assert_eq!(
        host.field("HOST_SHARE/MAX_MEM"),
        host.field("HOST_SHARE/TOTAL_MEM")
    );
    assert_eq!(
        images.template.get("BRIDGE_LIST"),
        Some("one.example.com two.example.com")
    );
    let files = case.object::<Datastore>("opennebula_datastore.files");
    assert_eq!(files.field("TYPE"), Some("2"));

    case.apply(&racks("b"));
    let (a, b) = (
        case.id::<Cluster>("opennebula_cluster.a"),
        case.id::<Cluster>("opennebula_cluster.b"),
    );
    let assert_in_b = || {
        let (host_now, images_now) = (case.cloud.object(host.id), case.cloud.object(images.id));
        assert_eq!(host_now.parsed("CLUSTER_ID"), Some(b));
        assert_eq!(host_now.field("HOST_SHARE/MAX_CPU"), Some("6400"));
        assert!(
            host_now.template.contains("HYPERVISOR"),
            "monitoring's keys are gone"
        );
        assert_eq!(images_now.ids("CLUSTERS"), [b]);
        assert_eq!(images_now.template.get("STAGING_DIR"), None);
        assert_eq!(
            images_now.template.get("SAFE_DIRS"),
            images.template.get("SAFE_DIRS")
        );
    };
    assert_in_b();
    let backups = case.object::<Datastore>("opennebula_datastore.backups");
    assert_eq!(backups.template.get("RESTIC_PASSWORD"), Some("for-b"));

    let (cloud, client) = (&case.cloud, &case.cloud.client);
    cloud.rpc("one.cluster.addhost", json!([a, host.id]));
    cloud.rpc("one.cluster.adddatastore", json!([a, images.id]));
    cloud.call(client.update(
        host.id,
        &Template::new().with("RESERVED_CPU", "50%"),
        UpdateMode::Merge,
    ));
    cloud.delete(files.id);
    let report = case.apply(&racks("b"));
    let changes = [
        (HOST, "update"),
        (IMAGES, "update"),
        ("opennebula_datastore.files", "create"),
    ];
    assert_eq!(report.changes(), changes.into());
    assert_in_b();

    // An offline host reports no size, which is no drift.
    cloud.rpc("one.host.status", json!([host.id, 2]));
    case.assert_empty_plan();
}

#[test]
fn a_cluster_with_members_names_them() {
    let case = Case::new();
    case.apply(r#"resource "opennebula_cluster" "a" { name = "acc-a" }"#);
    let cluster = case.id::<Cluster>("opennebula_cluster.a");
    let template = format!("NAME={} DS_MAD=dummy TM_MAD=dummy", case.name("other"));
    let datastore = case.cloud.allocate::<Datastore>(json!([template, cluster]));
    case.apply_fails("")
        .assert_error(&["Cannot delete cluster", &format!("datastore {datastore}")]);
    case.cloud.delete(datastore);
}

#[test]
fn what_cannot_work_is_refused_at_plan() {
    let config = r#"
resource "opennebula_host" "dropped" {
  name = "acc-dropped.example.com"
  type = "firecracker"
}
resource "opennebula_datastore" "bare" {
  name = "acc-bare"
  type = "image"
}
resource "opennebula_marketplace" "hub" {
  name      = "acc-hub"
  dockerhub = true
}
resource "opennebula_marketplace_appliance" "empty" {
  name      = "acc-empty"
  market_id = 100
  type      = "IMAGE"
}
"#;
    Case::new()
        .plan_fails(config)
        .assert_error(&["firecracker driver", "6.10"])
        .assert_error(&["`custom` or a `ceph` block"])
        .assert_error(&["dockerhub driver", "6.10"])
        .assert_error(&["the image to upload"]);
}

#[test]
fn sandbox_only_overcommit_waits_for_a_host_that_was_just_enabled_by_hand() {
    let host = |settings: &str| {
        format!(
            r#"
resource "opennebula_host" "node" {{
  name = "acc-node.example.com"
  type = "kvm"
  {settings}
}}
"#
        )
    };
    let case = Case::new();
    case.cloud.sandbox().set_delay(Duration::from_secs(5));
    case.apply(&host(r#"status = "offline""#));
    let id = case.id::<Host>(HOST);
    case.cloud
        .call(case.cloud.client.host_set_status(id, HostStatus::Enabled));
    case.apply(&host("overcommit { cpu = 6400 }"));
    let held = case.cloud.object(id);
    assert_eq!(held.field("HOST_SHARE/MAX_CPU"), Some("6400"));
}
