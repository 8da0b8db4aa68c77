//! Quotas: usage, rounding, other people's entries, clusters, and the official provider's state.

use opennebula_client::kind::{Cluster, Group, User, Vm};
use opennebula_client::{Kind, Object, UserId, Version};
use opennebula_sandbox::Options;
use serde_json::json;

use super::as_official;
use crate::rig::{Case, Workspace};

const ANN: &str = "opennebula_user.ann";
const QUOTAS: &str = "opennebula_user_quotas.ann";

fn config(inline: &str, own: Option<&str>) -> String {
    let own = own.map(|blocks| {
        format!("resource \"opennebula_user_quotas\" \"ann\" {{\nuser_id = {ANN}.id\n{blocks}\n}}")
    });
    format!(
        "resource \"opennebula_user\" \"ann\" {{\nname = \"acc-ann\"\npassword = \"secret\"\n\
         primary_group = 1\n{inline}\n}}\n{}",
        own.unwrap_or_default()
    )
}

/// The value of one limit in each entry of a section, by the entry's IDs, where it is not -1.
fn limits<K: Kind>(holder: &Object<K>, section: &str, key: &str) -> Vec<String> {
    let path = format!("{section}_QUOTA/{section}");
    let limits = holder.xml().all(&path).filter_map(|entry| {
        let ids = entry.field("ID").or(entry.field("CLUSTER_IDS"));
        let limit = entry.field(key).filter(|limit| *limit != "-1")?;
        Some(format!("{}={limit}", ids.unwrap_or_default()))
    });
    let mut limits: Vec<_> = limits.collect();
    limits.sort();
    limits
}

#[test]
fn only_the_configured_limits_count() {
    let case = Case::new();
    let blocks = "datastore {\nid = 2\nsize = 123456789\n}\ndatastore {\nid = 1\nimages = 0\n}\n\
                  image {\nid = 7000\n}\nvm {\ncpu = 1.333\nvms = -2\n}";
    let whole = config("", Some(blocks));
    case.apply(&whole);
    let (id, user): (UserId, _) = (case.id(ANN), || case.object::<User>(ANN));
    assert_eq!(limits(&user(), "DATASTORE", "SIZE"), ["2=123456792"]);
    assert_eq!(limits(&user(), "DATASTORE", "IMAGES"), ["1=0"]);

    let vm = format!("NAME={} CPU=0.5 MEMORY=32", case.name("vm"));
    let vm = case.cloud.allocate::<Vm>(json!([vm, true]));
    case.cloud.rpc("one.vm.chown", json!([vm, id, -1]));
    case.cloud
        .rpc("one.user.quota", json!([id, "NETWORK=[ID=7000, LEASES=3]"]));
    assert_eq!(limits(&user(), "VM", "VMS_USED"), ["=1"]);
    case.assert_empty_plan();

    let by_hand = "VM=[CPU=9] DATASTORE=[ID=1, IMAGES=-1]";
    case.cloud.rpc("one.user.quota", json!([id, by_hand]));
    assert_eq!(case.apply(&whole).changes(), [(QUOTAS, "update")].into());
    assert_eq!(limits(&user(), "VM", "CPU"), ["=1.33"]);
    assert_eq!(limits(&user(), "DATASTORE", "IMAGES"), ["1=0"]);

    // The official form takes one kind, and an entry that only shows usage is no quota.
    case.apply(&config("", Some("datastore {\nid = 1\nimages = 0\n}")));
    assert_eq!(limits(&user(), "VM", "CPU"), [""; 0]);
    assert_eq!(limits(&user(), "DATASTORE", "SIZE"), [""; 0]);
    let import = |name: &str, suffix: &str, blocks: &str| {
        format!(
            "import {{\nto = opennebula_user_quotas.{name}\nid = \"{id}{suffix}\"\n}}\n\
             resource \"opennebula_user_quotas\" {name:?} {{\nuser_id = {id}\n{blocks}\n}}\n"
        )
    };
    let network = "network {\nid = 7000\nleases = 3\n}";
    let imports = import("network", ":network", network) + &import("vm", ":vm", "");
    let plan = Workspace::new(&case.cloud).plan(&imports);
    for name in ["network", "vm"] {
        let change = plan.change(&format!("opennebula_user_quotas.{name}"));
        assert_eq!(change["actions"], json!(["no-op"]), "{change}");
    }

    case.apply(&config("", None));
    assert_eq!(limits(&user(), "DATASTORE", "IMAGES"), [""; 0]);
    assert_eq!(limits(&user(), "NETWORK", "LEASES"), ["7000=3"]);
    case.cloud.delete(vm);
}

#[test]
fn an_inline_block_lifts_only_what_it_set() {
    let case = Case::new();
    let own = Some("vm {\nvms = 5\n}");
    let vms = || limits(&case.object::<User>(ANN), "VM", "VMS");
    case.apply(&config("quotas {\nvm_quotas {\nvms = 3\n}\n}", None));
    assert_eq!(vms(), ["=3"]);
    case.apply(&config("", own));
    assert_eq!(vms(), ["=5"]);

    // The official provider copies every quota into the user, and those of clusters into `vm`.
    as_official(&case, ANN, |user| {
        user["quotas"] = json!([{ "vm_quotas": [{ "vms": 5 }] }])
    });
    as_official(&case, QUOTAS, |quotas| {
        quotas["vm"] = json!([{ "vms": 2 }, { "vms": 5 }])
    });
    let report = case.apply(&config("", own));
    report.assert_warning(&["quotas will be left alone"]);
    assert_eq!(report.changes(), [(ANN, "update")].into());
    assert_eq!(vms(), ["=5"]);
}

fn per_cluster(clusters: &str) -> String {
    format!(
        r#"resource "opennebula_group" "g" {{ name = "acc-g" }}
        resource "opennebula_group_quotas" "g" {{
          group_id = opennebula_group.g.id
          vm {{ vms = 9 }}
          vm {{
            cluster_ids = [{clusters}]
            vms         = 2
          }}
        }}"#
    )
}

#[test]
fn sandbox_only_quotas_of_clusters_are_refused_on_6_10() {
    assert_refused(&Case::on_sandbox(Options {
        version: opennebula_sandbox::Version::V6_10,
        ..Options::default()
    }));
}

/// A real cloud of either kind has something to show.
#[test]
fn quotas_of_clusters_are_separate_or_refused() {
    let case = Case::new();
    if case.cloud.call(case.cloud.client.version()) < Version::new(7, 0) {
        assert_refused(&case);
    } else {
        assert_separate(&case);
    }
}

fn assert_refused(case: &Case) {
    let report = case.plan_fails(&per_cluster("0"));
    report.assert_error(&["`cluster_ids` needs OpenNebula 7.0"]);
}

fn assert_separate(case: &Case) {
    let other = case.cloud.allocate::<Cluster>(json!([case.name("other")]));
    let vms = || limits(&case.object::<Group>("opennebula_group.g"), "VM", "VMS");
    case.apply(&per_cluster("0"));
    assert_eq!(vms(), ["0=2", "=9"]);
    // The new set overlaps the old one.
    case.apply(&per_cluster(&format!("{other}, 0")));
    assert_eq!(vms(), [format!("0,{other}=2"), "=9".into()]);
}
