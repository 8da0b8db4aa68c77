//! The limits within which a role of a running service is scaled.

use opennebula_client::ServiceId;
use serde_json::{Map, Value};

use super::scale;
use crate::framework::{Operation, Result};
use crate::resources::service_template::json;

pub const KEYS: [&str; 3] = ["min_vms", "max_vms", "cooldown"];
/// How often a write is tried, since OneFlow refuses it if the service has moved on after it was read.
const TRIES: usize = 3;

/// One limit of one role, and its new value if it is to have any.
pub struct Limit {
    pub role: String,
    pub key: &'static str,
    pub value: Option<u32>,
}

/// Sets those of `limits` that allow more than the service does now, so that it can be scaled into the others.
pub async fn widen(op: &Operation<'_>, id: ServiceId, limits: &[Limit]) -> Result<()> {
    let is_wider = |limit: &Limit, held: Option<u32>| match (limit.key, limit.value.zip(held)) {
        ("min_vms", Some((new, old))) => new < old,
        ("max_vms", Some((new, old))) => new > old,
        _ => limit.value.is_none(),
    };
    write(op, id, limits, is_wider).await
}

pub async fn set(op: &Operation<'_>, id: ServiceId, limits: &[Limit]) -> Result<()> {
    write(op, id, limits, |_, _| true).await
}

async fn write(
    op: &Operation<'_>,
    id: ServiceId,
    limits: &[Limit],
    is_due: impl Fn(&Limit, Option<u32>) -> bool,
) -> Result<()> {
    if limits.is_empty() {
        return Ok(());
    }
    let edit = |role: &mut Map<String, Value>| {
        for limit in limits {
            let held = role.get(limit.key).and_then(json::number);
            if role.get("name").is_some_and(|name| *name == *limit.role) && is_due(limit, held) {
                match limit.value {
                    Some(value) => role.insert(limit.key.to_owned(), value.into()),
                    None => role.shift_remove(limit.key),
                };
            }
        }
    };
    for tries in 1.. {
        let held = scale::wait_until_changeable(op, id).await?.flow_body()?;
        let mut body = held.clone();
        json::roles_mut(&mut body).for_each(edit);
        if body == held {
            break;
        }
        match op.service_replace(id, &body).await {
            Err(error) if tries < TRIES && (error.says("Immutable") || error.is_wrong_state()) => {}
            outcome => return Ok(outcome?),
        }
    }
    Ok(())
}
