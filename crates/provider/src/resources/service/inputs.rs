//! The values of a service's inputs. OneFlow wants one for each, even if it is optional or has a default.

use opennebula_runtime::text::listed;
use serde_json::{Map, Value, json};

use crate::resources::service_template::form::Form;
use crate::resources::service_template::json::{self, Checked};

/// Adds to `extra` the default of each input of `template` that it gives no value.
pub fn complete(extra: &mut Value, template: &Value, form: Form) -> Checked<()> {
    let keys = match form {
        Form::Six => ("custom_attrs", "custom_attrs_values"),
        Form::Seven => ("user_inputs", "user_inputs_values"),
    };
    let mut missing = Vec::new();
    if let Some(extra) = extra.as_object_mut() {
        missing.extend(fill(extra, template, keys));
    }
    let declared = json::roles(template);
    if declared.iter().any(|role| role.get(keys.0).is_some()) {
        // 6 matches roles by their places, so all are listed.
        let mut roles = Vec::new();
        for role in declared {
            let given = json::roles(extra)
                .iter()
                .find(|it| it["name"] == role["name"]);
            let mut given = given
                .cloned()
                .unwrap_or_else(|| json!({ "name": role["name"] }));
            let lacking = given.as_object_mut().map(|given| fill(given, role, keys));
            missing.extend(
                lacking
                    .into_iter()
                    .flatten()
                    .map(|name| format!("{name} of role {}", role["name"])),
            );
            roles.push(given);
        }
        json::insert(extra, "roles", roles);
    }
    if missing.is_empty() {
        return Ok(());
    }
    Err(format!(
        "The template has no default for {}. Give each a value under `{}`.",
        listed(missing),
        keys.1
    ))
}

/// Returns the names of the mandatory inputs that are left without a value.
fn fill(
    given: &mut Map<String, Value>,
    declared: &Value,
    (inputs, values): (&str, &str),
) -> Vec<String> {
    let mut missing = Vec::new();
    for (name, input) in declared[inputs].as_object().into_iter().flatten() {
        let Value::Object(given) = given.entry(values).or_insert_with(|| json!({})) else {
            break;
        };
        if given.contains_key(name) {
            continue;
        }
        match declared[values]
            .get(name)
            .cloned()
            .or_else(|| default_of(input))
        {
            Some(value) => drop(given.insert(name.clone(), value)),
            None => missing.push(name.clone()),
        }
    }
    missing
}

/// An input reads `M|type|description|options|default`, or starts with `O` if it is optional.
fn default_of(input: &Value) -> Option<Value> {
    let mut parts = input.as_str()?.splitn(5, '|');
    let is_optional = parts.next()?.trim() == "O";
    let default = parts.nth(3).unwrap_or_default();
    if !is_optional && default.trim().is_empty() {
        return None;
    }
    Some(default.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_are_filled_in_and_what_has_none_is_named() {
        let template = json!({
            "user_inputs": { "A": "O|text|a||1|2", "B": "O|text|b", "C": "M|text|c| |3", "D": "M|text|d" },
            "roles": [{ "name": "web", "user_inputs": { "E": "M|password|e" } }],
        });
        let reason = complete(&mut json!({}), &template, Form::Seven).unwrap_err();
        assert!(reason.contains("for D and E of role \"web\"."), "{reason}");
        let role = json!({ "name": "web", "user_inputs_values": { "E": "5" } });
        let mut extra = json!({ "user_inputs_values": { "D": "4" }, "roles": [role] });
        complete(&mut extra, &template, Form::Seven).unwrap();
        let values = json!({ "A": "1|2", "B": "", "C": "3", "D": "4" });
        assert_eq!(
            extra,
            json!({ "user_inputs_values": values, "roles": [role] })
        );
    }
}
