//! Zones, clusters, hosts, datastores, marketplaces, hooks and backup jobs.

use opennebula_client::{Kind, Object as Remote, kind};
use tfplugin::{Attr, Object, Value};

use super::{forget, state_names};
use crate::lookup::subject::from_pool;
use crate::lookup::{Candidate, Standing, Subject};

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

pub fn subjects() -> Vec<Subject> {
    vec![
        Subject::pooled::<kind::Zone>("opennebula_zone", |job, age| from_pool(job, age, zone))
            .with_lookup()
            .with_facts::<ZoneFacts>(),
        Subject::pooled::<kind::Cluster>("opennebula_cluster", |job, age| {
            from_pool(job, age, |it| numbered::<kind::Cluster>(it, &[]))
        })
        .with_lookup(),
        Subject::pooled::<kind::Host>("opennebula_host", |job, age| {
            from_pool(job, age, |it| [in_state::<kind::Host>(it, HOST_STATES)])
        })
        .with_lookup()
        .offering(&["cluster_id", "state_name"]),
        Subject {
            tidy: tidy_datastore,
            ..Subject::pooled::<kind::Datastore>("opennebula_datastore", |job, age| {
                from_pool(job, age, |it| {
                    numbered::<kind::Datastore>(it, &["READY", "DISABLED"])
                })
            })
        }
        .with_lookup()
        .offering(&["cluster_id", "state_name"]),
        Subject::pooled::<kind::Marketplace>("opennebula_marketplace", |job, age| {
            from_pool(job, age, |it| {
                numbered::<kind::Marketplace>(it, &["ENABLED", "DISABLED"])
            })
        })
        .with_lookup()
        .offering(&["state_name"]),
        Subject::pooled::<kind::Appliance>("opennebula_marketplace_appliance", |job, age| {
            from_pool(job, age, appliance)
        })
        .with_lookup()
        .offering(&["state_name", "most_recent"]),
        Subject::pooled::<kind::Hook>("opennebula_hook", |job, age| {
            from_pool(job, age, |it: &Remote<kind::Hook>| [Candidate::of(it)])
        }),
        Subject::pooled::<kind::BackupJob>("opennebula_backup_job", |job, age| {
            from_pool(job, age, |it: &Remote<kind::BackupJob>| [Candidate::of(it)])
        }),
    ]
}

fn tidy_datastore(state: &mut Value) {
    forget(state, "permissions", "640");
    forget(state, "restricted_directories", "/");
    forget(state, "safe_directories", "/var/tmp");
}

fn in_state<K: Kind>(object: &Remote<K>, names: &[&str]) -> Candidate {
    Candidate {
        states: state_names(object.parsed("STATE"), names),
        ..Candidate::of(object)
    }
}

fn numbered<K: Kind>(object: &Remote<K>, states: &[&str]) -> [Candidate; 1] {
    [in_state(object, states).standing_if(object.id.get() < FIRST_FREE_ID, Standing::BuiltIn)]
}

fn appliance(appliance: &Remote<kind::Appliance>) -> [Candidate; 1] {
    let market = appliance.parsed::<u32>("MARKETPLACE_ID");
    let is_public = market.is_some_and(|market| market < FIRST_FREE_ID);
    [in_state(appliance, APPLIANCE_STATES).standing_if(is_public, Standing::BuiltIn)]
}

#[derive(Clone, Default, Object)]
struct ZoneFacts {
    /// The address of its XML-RPC API.
    #[output]
    endpoint: Attr<String>,
}

fn zone(zone: &Remote<kind::Zone>) -> [Candidate; 1] {
    let endpoint = zone.template.get("ENDPOINT").into();
    [Candidate {
        facts: ZoneFacts { endpoint }.to_value(),
        ..Candidate::of(zone)
    }]
}
