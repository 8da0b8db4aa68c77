//! OneFlow's loose ways with JSON: numbers that may be text, and its three kinds of merge.

use serde_json::{Map, Value};

pub(super) type Object = Map<String, Value>;

/// The number that a value starts with, or 0.
pub(super) fn integer(value: &Value) -> i64 {
    match value {
        Value::Number(number) => number.as_f64().map_or(0, |number| number as i64),
        Value::String(text) => leading_integer(text),
        _ => 0,
    }
}

pub(super) fn leading_integer(text: &str) -> i64 {
    let text = text.trim_start();
    let end = text
        .char_indices()
        .find(|&(at, letter)| !(letter.is_ascii_digit() || at == 0 && letter == '-'))
        .map_or(text.len(), |(at, _)| at);
    text[..end].parse().unwrap_or(0)
}

/// A value as it appears inside a template: text without quotes, and null as nothing.
pub(super) fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// Whether OneFlow takes a value as given. `false` counts as left out.
pub(super) fn given(value: &Value) -> bool {
    !matches!(value, Value::Null | Value::Bool(false))
}

/// The value under a key, or null.
pub(super) fn field<'a>(object: &'a Object, key: &str) -> &'a Value {
    object.get(key).unwrap_or(&Value::Null)
}

/// The elements of a list. Anything else has none.
pub(super) fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The objects in the list under a key.
pub(super) fn objects_mut<'a>(
    object: &'a mut Object,
    key: &str,
) -> impl Iterator<Item = &'a mut Object> + use<'a> {
    let list = object.get_mut(key).and_then(Value::as_array_mut);
    list.into_iter().flatten().filter_map(Value::as_object_mut)
}

/// Moves a given value to a new key, at the end.
pub(super) fn rename_key(object: &mut Object, from: &str, to: &str) {
    if let Some(value) = object.shift_remove(from).filter(given) {
        object.insert(to.into(), value);
    }
}

/// What a merge does where both sides have a list.
#[derive(Clone, Copy)]
pub(super) enum Lists {
    Replace,
    /// Joins them and drops repeated objects, as 7.x does.
    Join,
    /// Merges objects at the same position, as 6.10 does.
    Pair,
}

pub(super) fn merge(base: &mut Object, extra: &Object, lists: Lists) {
    for (key, new) in extra {
        match (base.get_mut(key), new) {
            (Some(Value::Object(old)), Value::Object(new)) => merge(old, new, lists),
            (Some(Value::Array(old)), Value::Array(new)) => merge_lists(old, new, lists),
            _ => drop(base.insert(key.clone(), new.clone())),
        }
    }
}

fn merge_lists(old: &mut Vec<Value>, new: &[Value], lists: Lists) {
    let paired = new.len() <= old.len()
        && old
            .iter()
            .zip(new)
            .all(|(a, b)| a.is_object() && b.is_object());
    match lists {
        Lists::Join => {
            for element in new {
                if !(element.is_object() && old.contains(element)) {
                    old.push(element.clone());
                }
            }
        }
        Lists::Pair if paired => {
            for pair in old.iter_mut().zip(new) {
                if let (Value::Object(old), Value::Object(new)) = pair {
                    merge(old, new, lists);
                }
            }
        }
        Lists::Pair | Lists::Replace => *old = new.to_vec(),
    }
}
