//! Zones, clusters, hosts, datastores, marketplaces, hooks and backup jobs.

use opennebula_client::{Kind, Object, kind};
use opennebula_runtime::filter::Candidate;
use tfplugin::{Attr, Model, Value};

use super::{forget, state_names};
use crate::data_sources::kind::from_pool;
use crate::data_sources::{Entry, LookupKind, Ownership};

/// OpenNebula keeps lower IDs for the clusters, datastores and marketplaces that it comes with.
const FIRST_FREE_ID: u32 = 100;

const HOST_STATES: &[&str] = &[
    "INIT",
    "MONITORING_MONITORED",
    "MONITORED",
    "ERROR",
    "DISABLED",
    "MONITORING_ERROR",
    "MONITORING_INIT",
    "MONITORING_DISABLED",
    "OFFLINE",
];
const APPLIANCE_STATES: &[&str] = &["INIT", "READY", "LOCKED", "ERROR", "DISABLED"];

pub fn lookup_kinds() -> Vec<LookupKind> {
    vec![
        LookupKind::pooled::<kind::Zone>("opennebula_zone", |op, freshness| {
            from_pool(op, freshness, zone)
        })
        .with_data_source()
        .with_facts::<ZoneFacts>(),
        LookupKind::pooled::<kind::Cluster>("opennebula_cluster", |op, freshness| {
            from_pool(op, freshness, |it| numbered::<kind::Cluster>(it, &[]))
        })
        .with_data_source(),
        LookupKind::pooled::<kind::Host>("opennebula_host", |op, freshness| {
            from_pool(op, freshness, |it| {
                [in_state::<kind::Host>(it, HOST_STATES)]
            })
        })
        .with_data_source()
        .offering(&["cluster_id", "state_name"]),
        LookupKind {
            tidy: tidy_datastore,
            ..LookupKind::pooled::<kind::Datastore>("opennebula_datastore", |op, freshness| {
                from_pool(op, freshness, |it| {
                    numbered::<kind::Datastore>(it, &["READY", "DISABLED"])
                })
            })
        }
        .with_data_source()
        .offering(&["cluster_id", "state_name"]),
        LookupKind::pooled::<kind::Marketplace>("opennebula_marketplace", |op, freshness| {
            from_pool(op, freshness, |it| {
                numbered::<kind::Marketplace>(it, &["ENABLED", "DISABLED"])
            })
        })
        .with_data_source()
        .offering(&["state_name"]),
        LookupKind::pooled::<kind::Appliance>(
            "opennebula_marketplace_appliance",
            |op, freshness| from_pool(op, freshness, appliance),
        )
        .with_data_source()
        .offering(&["state_name", "most_recent"]),
        LookupKind::pooled::<kind::Hook>("opennebula_hook", |op, freshness| {
            from_pool(op, freshness, |it: &Object<kind::Hook>| [Entry::of(it)])
        }),
        LookupKind::pooled::<kind::BackupJob>("opennebula_backup_job", |op, freshness| {
            from_pool(op, freshness, |it: &Object<kind::BackupJob>| {
                [Entry::of(it)]
            })
        }),
    ]
}

fn tidy_datastore(state: &mut Value) {
    forget(state, "permissions", "640");
    forget(state, "restricted_directories", "/");
    forget(state, "safe_directories", "/var/tmp");
}

fn in_state<K: Kind>(object: &Object<K>, names: &[&str]) -> Entry {
    let mut candidate = Candidate::of(object);
    candidate.states = state_names(object.parsed("STATE"), names);
    candidate.into()
}

fn numbered<K: Kind>(object: &Object<K>, states: &[&str]) -> [Entry; 1] {
    [in_state(object, states).ownership_if(object.id.get() < FIRST_FREE_ID, Ownership::BuiltIn)]
}

fn appliance(appliance: &Object<kind::Appliance>) -> [Entry; 1] {
    let market = appliance.parsed::<u32>("MARKETPLACE_ID");
    let is_public = market.is_some_and(|market| market < FIRST_FREE_ID);
    [in_state(appliance, APPLIANCE_STATES).ownership_if(is_public, Ownership::BuiltIn)]
}

#[derive(Clone, Default, Model)]
struct ZoneFacts {
    /// The address of its XML-RPC API.
    #[output]
    endpoint: Attr<String>,
}

fn zone(zone: &Object<kind::Zone>) -> [Entry; 1] {
    let endpoint = zone.template.get("ENDPOINT").into();
    [Entry::of(zone).with_facts(&ZoneFacts { endpoint })]
}
