//! The two forms of a service's JSON, and what it means in either.
//!
//! OneFlow 7 converts the older form itself, but cuts values at commas and drops some keys.

use opennebula_client::{Version, check_name, check_value};
use serde_json::{Map, Value, json};

use super::creation::MARKER;
use super::json::{Checked, insert, number, roles_mut};
use super::{contents, networks};

const RENAMED_IN_SEVEN: [(&str, &str); 2] = [
    ("custom_attrs", "user_inputs"),
    ("custom_attrs_values", "user_inputs_values"),
];

/// The whole numbers of a role and of its policies.
const COUNTS: [&str; 8] = [
    "adjust",
    "cardinality",
    "cooldown",
    "max_vms",
    "min_adjust_step",
    "min_vms",
    "period",
    "period_number",
];

/// The form that a server takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Six,
    Seven,
}

impl Form {
    pub fn of(version: Version) -> Self {
        // Previews of 7.0 call themselves 6.99.
        if version >= Version::new(6, 99) {
            Self::Seven
        } else {
            Self::Six
        }
    }

    /// Rewrites a template, or what is to be merged into one, in this form.
    pub fn convert(self, body: Value) -> Checked<Value> {
        let mut body = without_stamps(body);
        for role in roles_mut(&mut body) {
            counts_as_numbers(role);
            let converted = match self {
                Self::Six => role_for_six(role),
                Self::Seven => role_for_seven(role),
            };
            let name = role.get("name").unwrap_or(&Value::Null);
            converted.map_err(|reason| format!("Role {name}: {reason}"))?;
        }
        match (self, body.as_object_mut()) {
            (Self::Six, Some(body)) => refuse_user_inputs(body)?,
            (Self::Seven, Some(body)) => rename_inputs(body),
            (_, None) => {}
        }
        if body.get(networks::KEY).is_some() {
            let values = networks::to_json(&networks::given(&body)?);
            insert(&mut body, networks::KEY, values);
        }
        Ok(body)
    }
}

fn role_for_seven(role: &mut Map<String, Value>) -> Checked<()> {
    if role.contains_key("vm_template") {
        role.entry("type").or_insert("vm".into());
    }
    rename(role, "vm_template", "template_id");
    rename_inputs(role);
    if let Some(text) = role.shift_remove("vm_template_contents") {
        let text = text
            .as_str()
            .ok_or("`vm_template_contents` must be text.")?;
        role.insert("template_contents".into(), contents::from_text(text)?);
    }
    if let Some(contents) = role.get_mut("template_contents") {
        contents::prepare(contents)?;
    }
    if let Some(id) = role.get_mut("template_id") {
        as_number(id);
    }
    Ok(())
}

fn role_for_six(role: &mut Map<String, Value>) -> Checked<()> {
    refuse_user_inputs(role)?;
    if let Some(kind) = role.shift_remove("type").filter(|kind| kind != "vm") {
        return Err(format!("the type {kind} needs OpenNebula 7.0 or later."));
    }
    rename(role, "template_id", "vm_template");
    role.get_mut("vm_template").into_iter().for_each(as_number);
    if let Some(Value::String(text)) = role.get_mut("vm_template_contents") {
        *text = contents::without_stray_quotes(text);
    }
    if let Some(contents) = role.shift_remove("template_contents") {
        role.insert(
            "vm_template_contents".into(),
            contents::to_text(&contents)?.into(),
        );
    }
    Ok(())
}

/// They are not `custom_attrs` under another name: only 7 puts their values in each VM's context.
fn refuse_user_inputs(object: &Map<String, Value>) -> Checked<()> {
    match object.get("user_inputs").and_then(Value::as_object) {
        Some(inputs) if !inputs.is_empty() => Err(
            "`user_inputs` needs OpenNebula 7.0 or later. Use `custom_attrs` on this server."
                .into(),
        ),
        _ => Ok(()),
    }
}

fn rename_inputs(object: &mut Map<String, Value>) {
    for (old, new) in RENAMED_IN_SEVEN {
        rename(object, old, new);
    }
}

/// Where both keys hold objects, the entries of both are kept.
fn rename(object: &mut Map<String, Value>, old: &str, new: &str) {
    match (object.shift_remove(old), object.get_mut(new)) {
        (Some(Value::Object(moved)), Some(Value::Object(there))) => there.extend(moved),
        (Some(moved), None) => drop(object.insert(new.into(), moved)),
        _ => {}
    }
}

/// Terraform's IDs are text, and OneFlow wants numbers.
fn as_number(value: &mut Value) {
    if let Some(number) = number(value) {
        *value = number.into();
    } else if let Some(Ok(negative)) = value.as_str().map(|text| text.trim().parse::<i64>()) {
        *value = negative.into();
    }
}

/// OneFlow takes a count as text too, and stores the number.
fn counts_as_numbers(object: &mut Map<String, Value>) {
    for (key, value) in object {
        if COUNTS.contains(&key.as_str()) {
            as_number(value);
        } else if key.ends_with("_policies") {
            let policies = value.as_array_mut().into_iter().flatten();
            policies
                .filter_map(Value::as_object_mut)
                .for_each(counts_as_numbers);
        }
    }
}

/// The body in a configuration's JSON. Nulls, which is how HCL leaves a key out, are dropped.
pub fn parse(text: &str) -> Checked<Value> {
    let json: Value = serde_json::from_str(text.trim_start_matches('\u{FEFF}'))
        .map_err(|error| format!("It is not JSON: {error}. Build it with `jsonencode`."))?;
    let mut body = json.pointer("/TEMPLATE/BODY").unwrap_or(&json).clone();
    drop_nulls(&mut body);
    if !body.is_object() {
        return Err("It must be a JSON object.".into());
    }
    let is_list = |roles: &Value| {
        roles
            .as_array()
            .is_some_and(|all| all.iter().all(Value::is_object))
    };
    if !body.get("roles").is_none_or(is_list) {
        return Err("`roles` must be a list of objects.".into());
    }
    // JSON's escapes hide from the check of the whole text what OneFlow hands to oned bare.
    check_value(&body.to_string())?;
    if let Some(name) = body["name"].as_str() {
        check_name(name).map_err(|reason| format!("Its `name` cannot be used: {reason}."))?;
    }
    Ok(body)
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(object) => {
            object.retain(|_, value| !value.is_null());
            object.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// The body without what was added to it at creation.
pub fn without_stamps(mut body: Value) -> Value {
    if let Some(object) = body.as_object_mut() {
        object.retain(|key, _| key != "registration_time" && key != MARKER);
    }
    body
}

pub fn check_template(text: &str) -> Checked<()> {
    let body = parse(text)?;
    if !body["name"].is_string() || body.get("roles").is_none() {
        return Err("A service template needs a `name` and `roles`.".into());
    }
    networks::given(&body).map(drop)
}

/// One spelling for all JSON that means the same. What cannot be converted stays as it is.
pub fn meaning(text: &str) -> Option<Value> {
    let body = without_stamps(parse(text).ok()?);
    let mut body = Form::Seven.convert(body.clone()).unwrap_or(body);
    for role in roles_mut(&mut body) {
        role.get_mut("template_contents")
            .into_iter()
            .for_each(contents::simplify);
        role.retain(|_, value| !is_empty(value));
    }
    body.as_object_mut()?.retain(|_, value| !is_empty(value));
    Some(body)
}

fn is_empty(value: &Value) -> bool {
    [json!(""), json!([]), json!({})].contains(value)
}

pub fn same_template(a: &str, b: &str) -> bool {
    let with_defaults = |text| {
        let mut body = meaning(text)?;
        for role in roles_mut(&mut body) {
            role.entry("cardinality").or_insert(0.into());
            role.entry("type").or_insert("vm".into());
        }
        body.as_object_mut()?
            .entry("deployment")
            .or_insert("none".into());
        Some(body)
    };
    with_defaults(a).is_some_and(|a| Some(a) == with_defaults(b))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn six() -> Value {
        json!({ "name": "s", "custom_attrs": { "A": "M|text|a" }, "roles": [{
            "name": "web", "vm_template": "3", "custom_attrs_values": { "B": "1" },
            "vm_template_contents": "NIC = [ NETWORK_ID = \"$lan\" ]\nCONTEXT=[X=\"1,2\"]\nCPU=1",
        }]})
    }

    #[test]
    fn nothing_is_lost_on_the_way_to_seven() {
        let seven = json!({ "name": "s", "user_inputs": { "A": "M|text|a" }, "roles": [{
            "name": "web", "type": "vm", "template_id": 3, "user_inputs_values": { "B": "1" },
            "template_contents": { "NIC": [{ "NETWORK_ID": "$lan" }], "CONTEXT": { "X": "1,2" }, "CPU": "1" },
        }]});
        assert_eq!(Form::Seven.convert(six()), Ok(seven));
    }

    #[test]
    fn the_servers_form_and_defaults_are_no_change_and_a_value_is() {
        let stored = json!({ "TEMPLATE": { "BODY": {
            "name": "s", "deployment": "none", "description": "", "registration_time": 7,
            "user_inputs": { "A": "M|text|a" },
            "roles": [{
                "name": "web", "type": "vm", "template_id": 3, "cardinality": 0,
                "user_inputs_values": { "B": "1" },
                "template_contents": { "CPU": 1, "CONTEXT": [{ "X": "1,2" }], "NIC": { "NETWORK_ID": "$lan" } },
            }],
        }}});
        let (configured, stored) = (six().to_string(), stored.to_string());
        assert!(same_template(&configured, &stored));
        for (from, to) in [
            ("1,2", "1"),
            ("none", "straight"),
            (":0", ":1"),
            (":3", ":4"),
        ] {
            assert!(
                !same_template(&configured, &stored.replace(from, to)),
                "{to}"
            );
        }
    }

    #[test]
    fn six_refuses_what_only_seven_does() {
        for body in [
            json!({ "roles": [{ "type": "vr" }] }),
            json!({ "user_inputs": { "A": "" } }),
        ] {
            assert!(
                Form::Six
                    .convert(body)
                    .is_err_and(|reason| reason.contains("7.0"))
            );
        }
    }

    #[test]
    fn escapes_hide_nothing_that_would_break_the_xml() {
        for text in [
            r#"{"description":"]]\u003e"}"#,
            r#"{"name":"\u003c/NAME\u003e"}"#,
            "[]",
            "{",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
