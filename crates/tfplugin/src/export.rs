//! The IDs that an export writes in its `import` blocks.
//!
//! Such an ID ends in a digest of what the export found. If the import finds the same, the exported
//! configuration had all of it, so what a later one lacks was deleted on purpose. Otherwise it is a
//! plain import.

use aws_lc_rs::digest::{SHA256, digest};

use crate::{Presence, Schema, Value};

/// Ends the ID by which an export surveys an object. [`exported_id`] gives the ID to write.
pub const EXPORTED: &str = "/exported";

/// The ID that imports `state`, which a survey of `id` with [`EXPORTED`] gave. While the object has
/// the same parts, the import claims them, and deleting a line later is a change like any other.
pub fn exported_id(id: &str, schema: &Schema, state: &Value) -> String {
    let outline = outline(schema, state, false).to_string();
    let digest = digest(&SHA256, outline.as_bytes());
    let digits = digest.as_ref()[..4].iter().map(|it| format!("{it:02x}"));
    format!("{id}{EXPORTED}-{}", String::from_iter(digits))
}

/// `id` without an export's ending, if it has one.
pub(crate) fn plain_id(id: &str) -> Option<&str> {
    let (plain, digest) = id.rsplit_once(EXPORTED)?;
    let digits = digest.strip_prefix('-').unwrap_or_default();
    if digest.is_empty() || (digits.len() == 8 && digits.chars().all(|it| it.is_ascii_hexdigit())) {
        Some(plain)
    } else {
        None
    }
}

/// All that deleting a line could remove. It has no free text, which could be a secret to guess at.
fn outline(schema: &Schema, object: &Value, is_nested: bool) -> Value {
    let parts = schema.members.iter().filter_map(|member| {
        let value = object.get(member.name);
        let stays = member.presence == Presence::Output
            || (member.presence == Presence::ServerDefault && !is_nested);
        if stays || member.is_unset(value) {
            return None;
        }
        let part = match (member.block_schema(), value) {
            (Some(schema), Value::List(blocks)) => {
                Value::List(blocks.iter().map(|it| outline(schema, it, true)).collect())
            }
            (_, Value::Map(map)) => Value::List(map.keys().cloned().map(Value::from).collect()),
            (_, Value::String(_)) => Value::Bool(true),
            _ => value.clone(),
        };
        Some((member.name.to_owned(), part))
    });
    Value::object(parts.collect())
}
