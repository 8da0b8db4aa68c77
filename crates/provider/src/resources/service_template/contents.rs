//! What a role adds to its VM template: text in OneFlow 6, and an object in 7.

use opennebula_client::{Attribute, Template, Vector};
use serde_json::{Map, Value};

use super::json;
use super::json::{Checked, scalar};

pub fn from_text(text: &str) -> Checked<Value> {
    let template = Template::from_text(text)
        .map_err(|error| format!("`vm_template_contents` cannot be read: {error}."))?;
    let mut contents = Map::new();
    for attribute in template.iter() {
        let value = match attribute {
            Attribute::Vector(vector) => vector.iter().collect(),
            Attribute::Single(_, value) => Value::from(value.as_str()),
        };
        match contents.get_mut(attribute.name()) {
            Some(Value::Array(earlier)) => earlier.push(value),
            Some(earlier) => *earlier = vec![earlier.take(), value].into(),
            // A list replaces the VM template's section, as text does, where an object is merged.
            None if value.is_object() => {
                drop(contents.insert(attribute.name().into(), vec![value].into()))
            }
            None => drop(contents.insert(attribute.name().into(), value)),
        }
    }
    Ok(contents.into())
}

pub fn to_text(contents: &Value) -> Checked<String> {
    let mut template = Template::new();
    for (key, value) in attributes(contents) {
        match value.as_object() {
            Some(pairs) => {
                let add =
                    |vector: Vector, (key, value): (&String, _)| vector.with(key, scalar(value));
                template.push(pairs.iter().fold(Vector::new(key), add));
            }
            None => template.push((key, scalar(value))),
        }
    }
    template.to_text().map_err(|error| format!("{error}."))
}

/// OneFlow 7 fails to deploy unless NIC is a list, and adds inputs only to a CONTEXT that is none.
pub fn prepare(contents: &mut Value) -> Checked<()> {
    if !contents.is_object() {
        return Err("`template_contents` must be an object.".into());
    }
    if let Some(nic) = contents.get_mut("NIC").filter(|nic| nic.is_object()) {
        *nic = vec![nic.take()].into();
    }
    contents
        .get_mut("CONTEXT")
        .into_iter()
        .for_each(unwrap_single);
    // OneFlow turns it into text, with the limits of that syntax.
    to_text(contents).map(drop)
}

/// Removes the differences in spelling that make none to a VM.
pub fn simplify(value: &mut Value) {
    unwrap_single(value);
    match value {
        Value::Array(items) => items.iter_mut().for_each(simplify),
        Value::Object(object) => {
            object.values_mut().for_each(simplify);
            let entries = std::mem::take(object).into_iter();
            object.extend(entries.map(|(key, value)| (key.to_uppercase(), value)));
        }
        _ => *value = scalar(value).into(),
    }
}

fn unwrap_single(value: &mut Value) {
    if let Some([only]) = value.as_array_mut().map(Vec::as_mut_slice) {
        *value = only.take();
    }
}

/// Each attribute, and a repeated one each time.
pub fn attributes(contents: &Value) -> impl Iterator<Item = (&str, &Value)> {
    contents
        .as_object()
        .into_iter()
        .flatten()
        .flat_map(|(key, value)| {
            let each = value
                .as_array()
                .map_or(std::slice::from_ref(value), Vec::as_slice);
            each.iter().map(move |value| (key.as_str(), value))
        })
}

/// Where a section in the form of 7 has a value of several lines, as `CONTEXT/KEY of role "web"`.
pub fn multiline_values(body: &Value) -> Vec<String> {
    let mut places = Vec::new();
    for role in json::roles(body) {
        for (section, pairs) in attributes(&role["template_contents"]) {
            let broken = attributes(pairs).filter(|(_, value)| scalar(value).contains('\n'));
            places
                .extend(broken.map(|(key, _)| format!("{section}/{key} of role {}", role["name"])));
        }
    }
    places
}
