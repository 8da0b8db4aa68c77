//! The private parsers, for the fuzz targets.

use crate::engine::private::Private;
use crate::server::codec;
use crate::{Check, Plugin, Schema, Type};

/// Reads bytes as a resource's configuration, its stored state, its private data and an argument.
pub fn value(plugin: &Plugin, resource: &str, bytes: &[u8]) {
    Private::decode(bytes);
    codec::value_from_msgpack(&Type::Any, bytes);
    let Ok(schema) = plugin.resource_schema(resource) else {
        return;
    };
    let values = [
        codec::from_msgpack(schema, bytes),
        codec::from_json(schema, bytes),
        plugin.upgrade(resource, bytes).ok(),
    ];
    for value in values.iter().flatten() {
        let packed = codec::to_msgpack(value);
        assert!(codec::from_msgpack(schema, &packed).is_some(), "{value:?}");
        let sparse = codec::sparse_from_msgpack(schema, &packed);
        assert_eq!(
            sparse.map(|sparse| plugin.validate_resource(resource, &sparse)),
            Some(plugin.validate_resource(resource, value))
        );
    }
}

/// A stored state as Terraform would send it back.
pub fn packed_state(plugin: &Plugin, resource: &str, json: &[u8]) -> Option<Vec<u8>> {
    Some(codec::to_msgpack(&plugin.upgrade(resource, json).ok()?))
}

/// The functions that declarations name to check and compare text, each once.
#[derive(Default)]
pub struct Checks {
    checks: Vec<Check>,
    comparisons: Vec<fn(&str, &str) -> bool>,
}

impl Checks {
    /// Gathers them from schemas and all their blocks.
    pub fn of<'a>(schemas: impl IntoIterator<Item = &'a Schema>) -> Self {
        let (mut all, mut schemas) = (Self::default(), Vec::from_iter(schemas));
        while let Some(schema) = schemas.pop() {
            for member in &schema.members {
                all.checks
                    .extend(member.check.iter().chain(&member.check_keys));
                all.comparisons
                    .extend(member.same.iter().chain(&member.rewritten));
                schemas.extend(member.ty.schema());
            }
        }
        all.checks.sort_by_key(|check| *check as usize);
        all.checks.dedup_by_key(|check| *check as usize);
        all.comparisons.sort_by_key(|same| *same as usize);
        all.comparisons.dedup_by_key(|same| *same as usize);
        all
    }

    /// Checks `text`, and compares it with `other`.
    pub fn run(&self, text: &str, other: &str) {
        self.checks.iter().for_each(|check| _ = check(text));
        self.comparisons
            .iter()
            .for_each(|same| _ = same(text, other));
    }
}
