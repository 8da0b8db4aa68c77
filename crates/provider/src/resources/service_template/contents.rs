//! What a role adds to its VM template: text in OneFlow 6, and an object in 7.

use opennebula_client::{Attribute, Template, Vector};
use serde_json::{Map, Value};

use super::json;
use super::json::{Checked, scalar};
use crate::framework::Context;
use tfplugin::Diagnostic;

pub fn from_text(text: &str) -> Checked<Value> {
    let template = Template::from_text(&without_stray_quotes(text))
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

/// OneFlow 7 ignores quotes, so published templates have lines such as `SITE = "shop""`. Text that can be read stays as it is.
pub fn without_stray_quotes(text: &str) -> String {
    if Template::from_text(text).is_ok() {
        return text.to_owned();
    }
    let mend = |line: &str| {
        let quotes = line.matches('"').count() - line.matches("\\\"").count();
        // A single one may open a value of several lines.
        if quotes < 3 || quotes.is_multiple_of(2) {
            return line.to_owned();
        }
        let is_doubled = |(place, _): &(usize, &str)| {
            let (before, after) = (line[..*place].trim_end(), line[place + 2..].trim_start());
            let is_empty_value =
                before.ends_with('=') && (after.is_empty() || after.starts_with([',', ']']));
            !is_empty_value && !before.ends_with('\\')
        };
        match line.match_indices("\"\"").find(is_doubled) {
            Some((place, _)) => [&line[..place], &line[place + 1..]].concat(),
            None => line.to_owned(),
        }
    };
    text.split_inclusive('\n').map(mend).collect()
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

/// Warns of each value in the roles of `body` that OneFlow 7 would not hand to the VMs as it is meant.
/// `template` declares the roles and inputs that `body` may only add to.
pub fn warn_of_changed_values(cx: &Context, argument: &str, body: &Value, template: &Value) {
    for role in json::roles(body) {
        let declared = json::roles(template)
            .iter()
            .find(|it| it["name"] == role["name"]);
        let declared = declared.unwrap_or(role);
        let inputs = [template, declared].map(|it| it["user_inputs"].as_object());
        let inputs: Vec<_> = inputs.into_iter().flatten().flat_map(Map::keys).collect();
        let parents = declared["parents"]
            .as_array()
            .map_or(&[][..], Vec::as_slice);
        for (place, text) in values(&role["template_contents"]) {
            let names_input = |rest: &str| {
                let name = rest
                    .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                    .next();
                inputs.iter().any(|input| name == Some(input))
            };
            let names_no_parent = |rest: &str| {
                let reference = rest
                    .split_once('}')
                    .map(|(inside, _)| inside.split('.').next());
                reference
                    .flatten()
                    .is_some_and(|name| parents.iter().all(|parent| parent != name))
            };
            let reason = if place.contains('/') && text.contains('\n') {
                "OneFlow 7 puts a comma before each line break there. Use one line, or a key such as START_SCRIPT_BASE64."
            } else if !place.starts_with("CONTEXT/") && text.split('$').skip(1).any(names_input) {
                "OneFlow 7 does not fill in an input's `$` variable there. It gives each VM the input as an attribute and as a context variable of the same name, so use that name, or move the value into CONTEXT."
            } else if text.split("${").skip(1).any(names_no_parent) {
                "OneFlow 7 removes each `${…}` that does not start with the name of one of the role's `parents`."
            } else {
                continue;
            };
            let summary = format!(
                "{place} of role {} will not reach the VMs as it is meant",
                role["name"]
            );
            cx.report(Diagnostic::warning(summary, reason).at(argument));
        }
    }
}

/// Each text in `contents`, with its place: `KEY` or `SECTION/KEY`.
fn values(contents: &Value) -> Vec<(String, String)> {
    let mut all = Vec::new();
    for (name, value) in attributes(contents) {
        match value.is_object() {
            true => all.extend(
                attributes(value).map(|(key, value)| (format!("{name}/{key}"), scalar(value))),
            ),
            false => all.push((name.to_owned(), scalar(value))),
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_doubled_quote_is_read_as_one() {
        for text in ["A = \"x\"\"\nB = \"\"", "A = \"\"x\"\r\nB = \"\""] {
            assert_eq!(from_text(text), Ok(json!({ "A": "x", "B": "" })), "{text}");
        }
        let vector = from_text("V = [ B = \"\", A = \"x\"\" ]");
        assert_eq!(vector, Ok(json!({ "V": [{ "B": "", "A": "x" }] })));
        assert!(from_text("A = \"x").is_err());
    }
}
