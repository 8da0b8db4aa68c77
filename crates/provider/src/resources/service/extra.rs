//! `extra_template`: what it means, and what to send so that every server merges it alike.

use opennebula_client::{RoleState, ServiceRole};
use opennebula_runtime::text::listed;
use serde_json::{Value, json};

use super::{inputs, limits};
use crate::resources::service_template::form::Form;
use crate::resources::service_template::json::Checked;
use crate::resources::service_template::networks::Choice;
use crate::resources::service_template::{form, json, networks};

const CARDINALITY: &str = "cardinality";

pub fn parse(text: &str) -> Checked<Value> {
    form::parse(or_empty(text))
}

fn or_empty(text: &str) -> &str {
    if text.trim().is_empty() { "{}" } else { text }
}

pub fn check(text: &str) -> Checked<()> {
    let extra = parse(text)?;
    let mut counts = json::roles(&extra)
        .iter()
        .filter_map(|role| role.get(CARDINALITY));
    if let Some(count) = counts.find(|count| json::number(count).is_none()) {
        return Err(format!(
            "A role's `cardinality` is a whole number, and {count} is not."
        ));
    }
    networks::given(&extra).map(drop)
}

pub fn same(a: &str, b: &str) -> bool {
    form::meaning(or_empty(a)).is_some_and(|a| Some(a) == form::meaning(or_empty(b)))
}

/// Whether a running service can go from one to the other, since they differ only in cardinalities and limits.
pub fn is_scaling(a: &str, b: &str) -> bool {
    let fixed_part = |text| {
        let mut extra = form::meaning(or_empty(text))?;
        let mut roles = serde_json::Map::new();
        for (place, role) in json::roles_mut(&mut extra).enumerate() {
            role.retain(|key, _| key != CARDINALITY && !limits::KEYS.contains(&key.as_str()));
            let name = role.shift_remove("name").unwrap_or(place.into());
            if !role.is_empty() {
                roles.insert(name.to_string(), role.clone().into());
            }
        }
        json::insert(&mut extra, "roles", roles);
        Some(extra)
    };
    fixed_part(a).is_some_and(|a| Some(a) == fixed_part(b))
}

/// Which of the roles called `names` each role of `extra` is: by its name, or else by its place.
fn places(extra: &Value, names: &[&str]) -> Checked<Vec<usize>> {
    let mut places = Vec::new();
    for (place, role) in json::roles(extra).iter().enumerate() {
        let (found, label) = match role["name"].as_str() {
            Some(name) => (
                names.iter().position(|other| *other == name),
                format!("{name:?}"),
            ),
            None => (
                names.get(place).map(|_| place),
                format!("number {}", place + 1),
            ),
        };
        match found {
            Some(found) if places.contains(&found) => {
                return Err(format!("Role {label} is given twice."));
            }
            Some(found) => places.push(found),
            None => return Err(format!("There is no role {label}, only {}.", listed(names))),
        }
    }
    Ok(places)
}

/// The number that `extra` has under `key` for each role, in the order of `names`.
pub fn numbers(extra: &Value, names: &[&str], key: &str) -> Checked<Vec<Option<u32>>> {
    let places = places(extra, names)?;
    let asked = |place| {
        let (_, role) = places
            .iter()
            .zip(json::roles(extra))
            .find(|(at, _)| **at == place)?;
        json::number(&role[key])
    };
    Ok((0..names.len()).map(asked).collect())
}

/// `text` with the cardinalities and limits that the service really has, if any differs. A role that failed to
/// scale has none, and one that scales itself has whichever was asked for.
pub fn drifted(text: &str, roles: &[ServiceRole], body: &Value) -> Option<String> {
    let asked = parse(text).ok()?;
    let names: Vec<_> = roles.iter().map(|role| role.name.as_str()).collect();
    let mut held = asked.clone();
    for (change, place) in json::roles_mut(&mut held).zip(places(&asked, &names).ok()?) {
        for key in limits::KEYS {
            let limit = &json::roles(body).get(place)?[key];
            if let Some(asked) = change.get_mut(key)
                && json::number(asked) != json::number(limit)
            {
                asked.clone_from(limit);
            }
        }
        match (change.get_mut(CARDINALITY), roles.get(place)?) {
            (Some(count), role) if role.state == RoleState::FailedScaling => *count = Value::Null,
            (Some(count), role)
                if !role.is_elastic && json::number(count) != Some(role.cardinality) =>
            {
                *count = role.cardinality.into();
            }
            _ => {}
        }
    }
    if held != asked {
        Some(held.to_string())
    } else {
        None
    }
}

pub fn role_names(body: &Value) -> Vec<&str> {
    let names = json::roles(body).iter().map(|role| role["name"].as_str());
    names.map(Option::unwrap_or_default).collect()
}

/// What to merge into `template`, and the networks that the service will have.
pub fn request(text: &str, template: &Value, form: Form) -> Checked<(Value, Vec<Choice>)> {
    let mut extra = form.convert(parse(text)?)?;
    let names = role_names(template);
    let places = places(&extra, &names)?;
    if !places.is_empty() {
        // 7 matches roles by name and 6 by place, so 6 gets them all.
        let role = |(place, name): (usize, &&str)| {
            let given = places
                .iter()
                .zip(json::roles(&extra))
                .find(|(at, _)| **at == place);
            let given = given.map(|(_, role)| role.clone());
            let mut role = match given {
                None if form == Form::Six => json!({}),
                given => given?,
            };
            json::insert(&mut role, "name", *name);
            if let Some(count) = json::number(&role[CARDINALITY]) {
                json::insert(&mut role, CARDINALITY, count);
            }
            Some(role)
        };
        let roles: Vec<_> = names.iter().enumerate().filter_map(role).collect();
        json::insert(&mut extra, "roles", roles);
    } else if let Some(extra) = extra.as_object_mut() {
        extra.shift_remove("roles");
    }
    inputs::complete(&mut extra, template, form)?;
    let choices = networks::resolve(template, &extra)?;
    let mut values = networks::to_json(&choices);
    let own = template[networks::KEY]
        .as_array()
        .map_or(&[][..], Vec::as_slice);
    // 6 blends the template's values with ours, so that an `id` can meet a `reserve_from`, unless
    // our list is the longer.
    let spelling = |values: &[Value]| json!(values).to_string();
    if form == Form::Six && values.len() <= own.len() && spelling(&values) != spelling(own) {
        values.resize(own.len() + 1, json!({}));
    }
    if !values.is_empty() {
        json::insert(&mut extra, networks::KEY, values);
    }
    Ok((extra, choices))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_cardinalities_and_limits_change_in_place() {
        let scaled = r#"{"roles":[{"name":"b","cardinality":2},{"cardinality":1}]}"#;
        assert!(is_scaling("", scaled));
        assert!(is_scaling(
            scaled,
            r#"{"roles":[{"name":"b","max_vms":2}]}"#
        ));
        assert!(!is_scaling(
            scaled,
            r#"{"roles":[{"name":"b","template_id":2}]}"#
        ));
        assert!(!is_scaling("", r#"{"networks_values":[{"lan":{"id":1}}]}"#));
    }

    #[test]
    fn roles_are_sent_as_each_server_matches_them() {
        let template = json!({ "roles": [{ "name": "a" }, { "name": "b" }] });
        let sent =
            |text, form| request(text, &template, form).map(|(extra, _)| extra["roles"].clone());
        let b = json!({ "name": "b", "cardinality": 2 });
        let by_name = r#"{"roles":[{"name":"b","cardinality":"2"}]}"#;
        assert_eq!(sent(by_name, Form::Six), Ok(json!([{ "name": "a" }, b])));
        let by_place = r#"{"roles":[{},{"cardinality":2}]}"#;
        assert_eq!(sent(by_place, Form::Seven), Ok(json!([{ "name": "a" }, b])));
        let unknown = sent(r#"{"roles":[{"name":"c"}]}"#, Form::Seven);
        assert_eq!(
            unknown,
            Err(r#"There is no role "c", only a and b."#.into())
        );
    }
}
