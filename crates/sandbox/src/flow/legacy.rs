//! How 7.x rewrites a service template of the 6.x form, losses included.

use serde_json::Value;

use super::json::{Object, elements, field, given, integer, objects_mut, rename_key, text};

/// Rewrites the body if every role has the old form. A mix is left for the checks to refuse.
pub(super) fn upgrade(body: &mut Object) {
    let is_old = |role: &Value| {
        role.get("vm_template")
            .or(role.get("vm_template_contents"))
            .is_some()
    };
    if !body.contains_key("roles") || !elements(field(body, "roles")).iter().all(is_old) {
        return;
    }
    for role in objects_mut(body, "roles") {
        let template = role.shift_remove("vm_template").unwrap_or_default();
        role.insert("template_id".into(), integer(&template).into());
        role.insert("type".into(), "vm".into());
        rename_key(role, "custom_attrs", "user_inputs");
        // A role's own values do not survive.
        role.shift_remove("custom_attrs_values");
        if let Some(contents) = role.shift_remove("vm_template_contents").filter(given) {
            role.insert(
                "template_contents".into(),
                contents_object(&text(&contents)).into(),
            );
        }
    }
    rename_key(body, "custom_attrs", "user_inputs");
    rename_key(body, "custom_attrs_values", "user_inputs_values");
}

/// Quotes are dropped before anything is split, so a comma inside a vector's value cuts it.
fn contents_object(contents: &str) -> Object {
    let mut object = Object::new();
    for statement in statements(&contents.replace('"', "")) {
        let Some((key, value)) = statement.split_once('=') else {
            continue;
        };
        let (key, value) = (key.trim(), value.trim());
        let vector = value
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'));
        let value = vector.map_or(value.into(), vector_object);
        match object.get_mut(key) {
            Some(Value::Array(earlier)) => earlier.push(value),
            Some(earlier) => *earlier = vec![earlier.take(), value].into(),
            None if vector.is_some() => drop(object.insert(key.into(), vec![value].into())),
            None => drop(object.insert(key.into(), value)),
        }
    }
    object
}

fn vector_object(pairs: &str) -> Value {
    let pairs = pairs
        .split(',')
        .map(str::trim)
        .filter(|pair| !pair.is_empty());
    pairs
        .map(|pair| match pair.split_once('=') {
            Some((key, value)) => (key.trim(), Value::from(value.trim())),
            None => (pair, Value::Null),
        })
        .collect()
}

/// Splits at each line end that is not followed by a closing bracket before the next opening one.
fn statements(contents: &str) -> Vec<&str> {
    let mut statements = Vec::new();
    let mut start = 0;
    for (at, _) in contents.match_indices('\n') {
        if contents[at..].chars().find(|c| matches!(c, '[' | ']')) != Some(']') {
            statements.push(&contents[start..at]);
            start = at + 1;
        }
    }
    statements.push(&contents[start..]);
    statements
}
