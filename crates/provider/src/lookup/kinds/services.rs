//! OneFlow's services and their templates. oned keeps them as documents, so listing needs no OneFlow.

use opennebula_client::{Object as Remote, kind};

use super::state_names;
use crate::cloud::Job;
use crate::failure::Result;
use crate::lookup::{Age, Candidate, Standing, Subject};

const SERVICE: i32 = 100;
const SERVICE_TEMPLATE: i32 = 101;

const STATES: &[&str] = &[
    "PENDING",
    "DEPLOYING",
    "RUNNING",
    "UNDEPLOYING",
    "WARNING",
    "DONE",
    "FAILED_UNDEPLOYING",
    "FAILED_DEPLOYING",
    "SCALING",
    "FAILED_SCALING",
    "COOLDOWN",
    "DEPLOYING_NETS",
    "UNDEPLOYING_NETS",
    "FAILED_DEPLOYING_NETS",
    "FAILED_UNDEPLOYING_NETS",
    "HOLD",
];

pub fn subjects() -> Vec<Subject> {
    let templates = Subject::pooled::<kind::Document>("opennebula_service_template", |job, age| {
        Box::pin(documents(job, age, SERVICE_TEMPLATE))
    });
    let services = Subject::pooled::<kind::Document>("opennebula_service", |job, age| {
        Box::pin(documents(job, age, SERVICE))
    });
    vec![
        Subject {
            noun: "service template",
            ..templates
        },
        Subject {
            noun: "service",
            ..services
        }
        .with_lookup()
        .offering(&["state_name", "most_recent"]),
    ]
}

async fn documents(job: &Job<'_>, age: Age, document_type: i32) -> Result<Vec<Candidate>> {
    let pool = match age {
        Age::Cached => job.cached_document_pool(document_type).await?,
        Age::Fresh => job.document_pool(document_type).await?.into(),
    };
    let mut candidates: Vec<_> = pool.iter().map(document).collect();
    candidates.retain(|it| it.states != ["DONE"]);
    Ok(candidates)
}

fn document(document: &Remote<kind::Document>) -> Candidate {
    let mut candidate = Candidate::of(document);
    // The body may hold what users typed in, passwords included.
    let body = candidate.tags.remove("BODY").unwrap_or_default();
    let body: serde_json::Value = serde_json::from_str(&body).unwrap_or_default();
    let state = body["state"]
        .as_u64()
        .and_then(|state| state.try_into().ok());
    candidate.states = state_names(state, STATES);
    candidate.created = body["start_time"].as_i64();
    candidate.standing_if(body.is_null(), Standing::Foreign)
}
