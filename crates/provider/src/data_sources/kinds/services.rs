//! OneFlow's services and their templates. oned keeps them as documents, so listing needs no OneFlow.

use std::collections::BTreeSet;

use opennebula_client::{Kind, Object, ServiceState, kind};
use opennebula_runtime::filter::Candidate;

use super::networking::{NETWORK, ROUTER};
use crate::data_sources::kind::from_pool;
use crate::data_sources::{Entry, LookupKind};
use crate::framework::{Operation, Result};
use crate::resources::service_template::creation::marker_of;

pub fn lookup_kinds() -> Vec<LookupKind> {
    vec![
        LookupKind::pooled::<kind::ServiceTemplate>(
            "opennebula_service_template",
            |op, freshness| {
                from_pool(op, freshness, |template| {
                    [document::<kind::ServiceTemplate>(template).into()]
                })
            },
        ),
        LookupKind::pooled::<kind::Service>("opennebula_service", |op, freshness| {
            from_pool(op, freshness, service)
        })
        .with_data_source()
        .offering(&["state_name", "most_recent"]),
    ]
}

fn document<K: Kind>(document: &Object<K>) -> Candidate {
    let mut candidate = Candidate::of(document);
    // The body may hold what users typed in, passwords included.
    candidate.tags.remove("BODY");
    candidate.marker = marker_of(document);
    candidate
}

fn service(service: &Object<kind::Service>) -> Option<Entry> {
    let state = service.status().ok()?.state;
    if state == ServiceState::Done {
        return None;
    }
    let mut candidate = document(service);
    candidate.states = vec![state.to_string()];
    Some(candidate.into())
}

/// The networks and routers that services made, by resource and ID. Unlike VMs, they do not say so.
pub async fn made_by_services(op: &Operation<'_>) -> Result<BTreeSet<(&'static str, u32)>> {
    let mut made = BTreeSet::new();
    for status in op
        .pool::<kind::Service>()
        .await?
        .iter()
        .flat_map(Object::status)
    {
        let networks = status.networks.iter().filter(|network| network.is_owned);
        made.extend(networks.filter_map(|network| Some((NETWORK, network.id?.get()))));
        made.extend(
            status
                .roles
                .iter()
                .filter_map(|role| Some((ROUTER, role.router?.get()))),
        );
    }
    Ok(made)
}
