//! The `timeouts` block.

use std::time::Duration;

use crate::{Member, Operation, Resource, Schema, Type, Value};

/// The limit of an operation that has none of its own.
pub(crate) const DEFAULT: Duration = Duration::from_secs(20 * 60);

/// Longer limits mean the same, and would overflow the clock.
const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

fn name(operation: Operation) -> &'static str {
    match operation {
        Operation::Create => "create",
        Operation::Update => "update",
        Operation::Delete => "delete",
        Operation::Invoke => "invoke",
    }
}

/// The block's declaration. It is built once for each resource type and lives as long as the process.
pub(crate) fn declare(operations: &[(Operation, Duration)]) -> Option<Member> {
    let member = |(operation, default): &(Operation, Duration)| {
        let (name, default) = (name(*operation), humantime::format_duration(*default));
        let description = format!(
            "How long the {name} may take, such as `\"90s\"` or `\"1h30m\"`. Unset, it is {default}."
        );
        Member::new(name, description.leak(), Type::String)
            .uncomputed()
            .check(|text| parse(text).map(drop))
    };
    if operations.is_empty() {
        return None;
    }
    let schema = Schema {
        description: "",
        members: operations.iter().map(member).collect(),
    };
    Some(
        Member::new(
            "timeouts",
            "Time limits.",
            Type::Object(Box::leak(Box::new(schema))),
        )
        .block(),
    )
}

pub(super) fn limit<R: Resource>(
    operation: Operation,
    state: &Value,
    model: &R::Model,
) -> Duration {
    let default = R::TIMEOUTS
        .iter()
        .find(|(other, _)| *other == operation)
        .map(|(_, limit)| *limit);
    configured(operation, state)
        .or_else(|| R::timeout(model))
        .or(default)
        .unwrap_or(DEFAULT)
        .min(LONGEST)
}

/// The limit that an object's `timeouts` block sets.
pub(crate) fn configured(operation: Operation, object: &Value) -> Option<Duration> {
    let text = object.get("timeouts").get(name(operation)).as_str()?;
    Some(parse(text).ok()?.min(LONGEST))
}

fn parse(text: &str) -> Result<Duration, String> {
    humantime::parse_duration(text)
        .map_err(|_| format!("{text:?} is not a duration such as \"90s\", \"20m\" or \"1h30m\"."))
}
