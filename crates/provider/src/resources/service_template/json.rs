//! Reading and writing the parts of OneFlow's JSON that every version has.

use serde_json::{Map, Value};

/// An error is a sentence for the user.
pub type Checked<T> = Result<T, String>;

pub fn number(value: &Value) -> Option<u32> {
    let text = scalar(value);
    let whole = match text.trim().split_once('.') {
        Some((whole, fraction)) if fraction.bytes().all(|digit| digit == b'0') => whole,
        _ => text.trim(),
    };
    whole.parse().ok()
}

pub fn insert(object: &mut Value, key: &str, value: impl Into<Value>) {
    if let Some(object) = object.as_object_mut() {
        object.insert(key.to_owned(), value.into());
    }
}

pub fn roles(body: &Value) -> &[Value] {
    body["roles"].as_array().map_or(&[], Vec::as_slice)
}

pub fn roles_mut(body: &mut Value) -> impl Iterator<Item = &mut Map<String, Value>> {
    let roles = body.get_mut("roles").and_then(Value::as_array_mut);
    roles.into_iter().flatten().filter_map(Value::as_object_mut)
}

pub fn scalar(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}
