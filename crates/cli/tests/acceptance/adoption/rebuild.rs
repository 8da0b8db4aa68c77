//! An export, applied without its imports to another cloud, makes what it was taken from.

use std::collections::BTreeMap;
use std::fs;

use opennebula_client::kind::*;
use opennebula_client::{Kind, Object, Template};
use serde_json::json;

use super::by_hand;
use super::export::export;
use crate::rig::{Case, Cloud};

/// The arguments' defaults, which a new object gets where the old one had nothing.
const DEFAULTS: [&str; 5] = [
    "MTU=1500",
    "KEYMAP=en-us",
    "READ_LENGTH=100",
    "TOTAL_MB=1048576",
    "VERSION=0.0",
];

/// What each cloud picks for itself, and the IDs, whose objects are compared by name elsewhere.
fn is_incidental(key: &str) -> bool {
    let picked = [
        "BRIDGE",
        "NIC/TARGET",
        "NIC_ALIAS/TARGET",
        "SCHED_ACTION/ID",
        "SNAPSHOT/TIME",
        "MAC",
        "PORT",
        "SOURCE",
        "TF_MARKER",
        "UUID",
        "VMID",
        "BODY",
        "AUTOMATIC_",
    ];
    let made_of_ids = [
        "SECURITY_GROUPS",
        "SECURITY_GROUP_RULE",
        "TOKEN_PASSWORD",
        "ALIAS_IDS",
    ];
    key.ends_with("_ID") || picked.iter().chain(&made_of_ids).any(|it| key.contains(it))
}

fn flattened(template: &Template) -> impl Iterator<Item = String> {
    let in_vectors = template.all_vectors().flat_map(|vector| {
        vector
            .iter()
            .map(|(key, value)| (format!("{}/{key}", vector.name()), value))
    });
    let singles = template
        .singles()
        .map(|(key, value)| (key.to_owned(), value));
    let kept = singles
        .chain(in_vectors)
        .filter(|(key, value)| !is_incidental(key) && !["", "-"].contains(value));
    kept.map(|(key, value)| format!("{key}={value}"))
}

/// What the server itself holds of each object of a kind, by noun and name.
fn held<K: Kind>(cloud: &Cloud, all: &mut BTreeMap<String, Vec<String>>) {
    for listed in cloud.call(cloud.client.fresh_pool::<K>()) {
        let object: Object<K> = cloud.object(listed.id);
        let user_template = object
            .xml()
            .child("USER_TEMPLATE")
            .map(Template::from)
            .unwrap_or_default();
        let facts = all
            .entry(format!("{} {}", K::NOUN, object.name))
            .or_default();
        facts.extend(flattened(&object.template).chain(flattened(&user_template)));
        for path in [
            "UNAME",
            "GNAME",
            "CLUSTER",
            "DATASTORE",
            "SIZE",
            "PERSISTENT",
            "TYPE",
            "LOCK/LOCKED",
        ] {
            facts.extend(object.field(path).map(|value| format!("{path}={value}")));
        }
        facts.extend(object.permissions.map(|it| format!("PERMISSIONS={it}")));
    }
}

pub fn everything_in(cloud: &Cloud) -> BTreeMap<String, Vec<String>> {
    let mut all = BTreeMap::new();
    let kinds = [
        held::<Appliance>,
        held::<BackupJob>,
        held::<Cluster>,
        held::<Datastore>,
        held::<Group>,
        held::<Hook>,
        held::<Host>,
        held::<Image>,
        held::<Marketplace>,
        held::<Network>,
        held::<NetworkTemplate>,
        held::<Router>,
        held::<SecurityGroup>,
        held::<Service>,
        held::<ServiceTemplate>,
        held::<User>,
        held::<Vdc>,
        held::<Vm>,
        held::<VmGroup>,
        held::<VmTemplate>,
    ];
    kinds.iter().for_each(|add| add(cloud, &mut all));
    all
}

/// Makes the IDs of one cloud mean nothing in the other.
fn use_up_ids(cloud: &Cloud) {
    fn of<K: Kind>(cloud: &Cloud, parameters: serde_json::Value) {
        for _ in 0..20 {
            let id = cloud.allocate::<K>(parameters.clone());
            // A new image is locked for a moment.
            cloud.wait_until(id, |it| {
                K::NOUN != Image::NOUN || it.field("STATE") == Some("1")
            });
            cloud.delete(id);
        }
    }
    of::<Cluster>(cloud, json!(["x"]));
    of::<Group>(cloud, json!(["x"]));
    of::<User>(cloud, json!(["x", "x", "core", []]));
    of::<Image>(cloud, json!(["NAME=x\nTYPE=DATABLOCK\nSIZE=1", 1]));
    of::<Datastore>(cloud, json!(["NAME=x\nTYPE=SYSTEM_DS\nTM_MAD=shared", -1]));
    of::<VmTemplate>(cloud, json!(["NAME=x"]));
    of::<VmGroup>(cloud, json!(["NAME=x"]));
}

#[test]
fn sandbox_only_a_whole_cloud_is_made_again_but_for_what_the_export_names() {
    let (original, fresh) = (Case::new(), Case::new());
    let _made = by_hand::everything(&original);
    use_up_ids(&original.cloud);
    use_up_ids(&fresh.cloud);
    let report = export(&original, &fresh, &[]).exits_with(0).json();
    fs::remove_file(fresh.path().join("imports.tf")).unwrap();
    // The rig names the provider itself.
    fs::remove_file(fresh.path().join("versions.tf")).unwrap();
    fresh.configure("");
    // Each cloud has a host of this name from the start.
    let hosts = fs::read_to_string(fresh.path().join("host.tf")).unwrap();
    fresh.write("host.tf", hosts.split_once("}\n\n").unwrap().1);
    let variables = fs::read_to_string(fresh.path().join("variables.tf")).unwrap();
    for name in variables
        .lines()
        .filter_map(|line| line.strip_prefix("variable \""))
    {
        fresh.set_env(
            &format!("TF_VAR_{}", name.trim_end_matches("\" {")),
            Some(by_hand::SECRET),
        );
    }
    // As the comments on these two advise.
    let prefix = original.cloud.prefix.replace('-', "_");
    let lan = format!("opennebula_virtual_network.{prefix}lan_0");
    let advised = format!(
        r#"resource "opennebula_virtual_machine" "{prefix}on_hold" {{ pending = true }}
        resource "opennebula_service" "{prefix}shop" {{
          extra_template = jsonencode({{ networks_values = [{{ lan = {{ reserve_from = {lan}.id, extra = "SIZE=2" }} }}] }})
        }}"#
    );
    fresh.write("override.tf", &advised);
    let gaps = report["not_expressed"].as_array().unwrap().iter();
    let later = gaps.filter(|gap| gap["reason"].as_str().unwrap().contains("make it after"));
    let later = Vec::from_iter(later.map(|gap| &gap["address"]));
    let addresses = report["objects"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["address"]);
    let first = addresses.filter(|it| !later.contains(it) && *it != "opennebula_host.dummy");
    let mut apply = fresh.command(&["apply", "-auto-approve"]);
    let output = apply
        .args(first.map(|it| format!("-target={}", it.as_str().unwrap())))
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    fresh.run(&["apply", "-auto-approve"]).succeeded();
    fresh.assert_empty_plan();

    let (before, after) = (everything_in(&original.cloud), everything_in(&fresh.cloud));
    assert_eq!(Vec::from_iter(before.keys()), Vec::from_iter(after.keys()));
    let named = report["not_expressed"].to_string();
    let mut unnamed = Vec::new();
    for ((object, before), after) in before.iter().zip(after.values()) {
        // The export says of routers that they take any free addresses.
        let is_leased = |fact: &str| {
            let has = |start| before.iter().any(|it| it.starts_with(start));
            (has("NIC/VROUTER_") || has("CONTEXT/VROUTER_"))
                && fact.split('=').next().unwrap().ends_with("IP")
        };
        let lost = before
            .iter()
            .filter(|fact| !after.contains(fact) && !is_leased(fact));
        let lost = lost.filter(|fact| !named.contains(fact.split('=').next().unwrap()));
        unnamed.extend(lost.map(|fact| format!("{object} lost {fact}")));
        let gained = after
            .iter()
            .filter(|fact| !before.contains(fact) && !is_leased(fact));
        let gained = gained.filter(|fact| !DEFAULTS.iter().any(|it| fact.ends_with(it)));
        unnamed.extend(gained.map(|fact| format!("{object} gained {fact}")));
    }
    assert!(unnamed.is_empty(), "{unnamed:#?}");
    let [macs, rebuilt_macs] = [&original, &fresh].map(|case| {
        let networks = case.cloud.call(case.cloud.client.fresh_pool::<Network>());
        let lan = networks
            .iter()
            .find(|it| it.name == original.name("LAN"))
            .unwrap();
        lan.ranges()[3].attributes.get("MAC").map(str::to_owned)
    });
    assert_eq!(macs, rebuilt_macs);
    for gap in [
        "CONTEXT/API_TOKEN",
        "GRAPHICS/PASSWD",
        "POWEROFF",
        "would be empty",
        "refer to each other",
    ] {
        assert!(named.contains(gap), "{gap} is not in {named}");
    }
    let images = fs::read_to_string(fresh.path().join("image.tf")).unwrap();
    fresh.write("image.tf", &images.replace("\"MANAGE\"", "\"UNLOCK\""));
    fresh.run(&["apply", "-auto-approve"]).succeeded();
}
