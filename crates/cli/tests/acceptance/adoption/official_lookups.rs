//! What each of the official provider's data sources returns, against what ours does on the same cloud.

use std::collections::{BTreeMap, BTreeSet};

use opennebula_client::Kind;
use opennebula_client::kind::*;
use serde_json::Value;

use super::by_hand;
use crate::rig::{Case, Workspace};
use crate::switching::round_trip;

/// Each difference that is meant, by the path of its attribute. The migration guide lists them.
const INTENDED: &[&str] = &[
    "opennebula_group.tags",
    "opennebula_template.disk.image_id",
    "opennebula_template.vmgroup",
    "opennebula_templates.tags",
    "opennebula_templates.templates.disk.image_id",
    "opennebula_templates.templates.vmgroup",
    "opennebula_virtual_machines.tags",
    "opennebula_virtual_machines.virtual_machines",
    "opennebula_virtual_machines.virtual_machines.vmgroup",
    "opennebula_virtual_network_address_range.custom",
    "opennebula_virtual_network_address_range.held_ips",
    "opennebula_virtual_network_address_ranges.address_ranges.custom",
    "opennebula_virtual_network_address_ranges.address_ranges.held_ips",
    "opennebula_virtual_network_address_ranges.address_ranges.id",
];

fn by_id<K: Kind>(case: &Case, source: &str) -> String {
    let pool = case.cloud.call(case.cloud.client.fresh_pool::<K>());
    let ours = pool
        .iter()
        .filter(|it| it.name.contains(&case.cloud.prefix));
    let lookups = ours.map(|it| {
        let (id, name) = (it.id, &it.name);
        format!("data \"opennebula_{source}\" \"id_{id}\" {{ id = {id} }}\ndata \"opennebula_{source}\" \"name_{id}\" {{ name = {name:?} }}\n")
    });
    lookups.collect()
}

fn lookups(case: &Case) -> String {
    let (lan, prefix) = (case.cloud.named::<Network>("LAN")[0].id, &case.cloud.prefix);
    let singles = [
        by_id::<Cluster>(case, "cluster"),
        by_id::<Datastore>(case, "datastore"),
        by_id::<Group>(case, "group"),
        by_id::<Host>(case, "host"),
        by_id::<Image>(case, "image"),
        by_id::<Marketplace>(case, "marketplace"),
        by_id::<Network>(case, "virtual_network"),
        by_id::<SecurityGroup>(case, "security_group"),
        by_id::<User>(case, "user"),
        by_id::<Vdc>(case, "virtual_data_center"),
        by_id::<VmGroup>(case, "virtual_machine_group"),
        by_id::<VmTemplate>(case, "template"),
    ];
    let others = format!(
        r#"data "opennebula_zone" "it" {{ id = 0 }}
        data "opennebula_templates" "it" {{
          name_regex = "{prefix}"
        }}
        data "opennebula_virtual_machines" "it" {{
          name_regex = "{prefix}"
        }}
        data "opennebula_virtual_machines" "with_vcpu" {{
          name_regex = "{prefix}"
          vcpu       = 2
        }}
        data "opennebula_virtual_network_address_ranges" "it" {{ virtual_network_id = {lan} }}
        data "opennebula_virtual_network_address_range" "it" {{
          count              = 3
          virtual_network_id = {lan}
          id                 = count.index
        }}
        "#
    );
    singles.concat() + &others
}

/// Notes each place where `ours` has another value than `theirs`. We may have more attributes.
fn compare(
    path: &str,
    theirs: &Value,
    ours: &Value,
    found: &mut BTreeMap<String, BTreeSet<String>>,
) {
    let is_map = path.ends_with("tags") || path.ends_with("custom");
    match (theirs, ours) {
        (Value::Object(theirs), Value::Object(_)) if !is_map => {
            for (name, value) in theirs {
                compare(&format!("{path}.{name}"), value, &ours[name], found);
            }
        }
        (Value::Array(theirs), Value::Array(ours)) if theirs.len() == ours.len() => {
            for (theirs, ours) in theirs.iter().zip(ours) {
                compare(path, theirs, ours, found);
            }
        }
        _ if theirs == ours => {}
        (Value::Object(theirs), Value::Object(ours)) => {
            // We withhold secrets.
            let is_shown =
                |key: &&String| !["PASSWORD", "ACCESS_KEY"].iter().any(|it| key.contains(it));
            let keys: BTreeSet<_> = theirs.keys().filter(is_shown).chain(ours.keys()).collect();
            for key in keys
                .into_iter()
                .filter(|key| theirs.get(*key) != ours.get(*key))
            {
                let said = format!("{key}: {:?}, and ours {:?}", theirs.get(key), ours.get(key));
                found.entry(path.to_owned()).or_default().insert(said);
            }
        }
        _ => {
            _ = found
                .entry(path.to_owned())
                .or_default()
                .insert(format!("{theirs}, and ours {ours}"))
        }
    }
}

#[test]
#[ignore = "it needs `cargo xtask test --official PATH`"]
fn each_data_source_returns_what_the_official_one_does() {
    let case = Case::new();
    let _made = by_hand::everything(&case);
    let config = lookups(&case);
    let [theirs, ours] = [round_trip::official(), None].map(|binary| {
        let workspace = Workspace::new(&case.cloud);
        binary.inspect(|binary| workspace.use_provider(binary));
        workspace.try_apply(&config).succeeded();
        workspace.states()
    });
    assert!(round_trip::official().is_some() && theirs.len() == ours.len());
    let mut found = BTreeMap::new();
    for (address, value) in &theirs {
        compare(
            address.split('.').nth(1).unwrap(),
            value,
            &ours[address],
            &mut found,
        );
    }
    assert!(found.keys().eq(INTENDED), "{found:#?}");
}
