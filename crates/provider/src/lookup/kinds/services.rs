//! OneFlow's services and their templates. oned keeps them as documents, so listing needs no OneFlow.

use std::collections::BTreeSet;

use opennebula_client::{Kind, Object as Remote, ServiceState, kind};

use super::networking::{NETWORK, ROUTER};
use crate::cloud::Job;
use crate::failure::Result;
use crate::lookup::subject::from_pool;
use crate::lookup::{Candidate, Subject};

pub fn subjects() -> Vec<Subject> {
    vec![
        Subject::pooled::<kind::ServiceTemplate>("opennebula_service_template", |job, age| {
            from_pool(job, age, |template| {
                [document::<kind::ServiceTemplate>(template)]
            })
        }),
        Subject::pooled::<kind::Service>("opennebula_service", |job, age| {
            from_pool(job, age, service)
        })
        .with_lookup()
        .offering(&["state_name", "most_recent"]),
    ]
}

fn document<K: Kind>(document: &Remote<K>) -> Candidate {
    let mut candidate = Candidate::of(document);
    // The body may hold what users typed in, passwords included.
    candidate.tags.remove("BODY");
    candidate
}

fn service(service: &Remote<kind::Service>) -> Option<Candidate> {
    let state = service.status().ok()?.state;
    (state != ServiceState::Done).then(|| Candidate {
        states: vec![state.to_string()],
        ..document(service)
    })
}

/// The networks and routers that services made, by resource and ID. Unlike VMs, they do not say so.
pub async fn made_by_services(job: &Job<'_>) -> Result<BTreeSet<(&'static str, u32)>> {
    let mut made = BTreeSet::new();
    for status in job
        .pool::<kind::Service>()
        .await?
        .iter()
        .flat_map(Remote::status)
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
