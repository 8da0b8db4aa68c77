//! `networks_values`: where each network of a service comes from.

use opennebula_client::Template;
use serde_json::{Map, Value, json};

use super::json;
use super::json::{Checked, scalar};

pub const KEY: &str = "networks_values";
const SELECTORS: [&str; 3] = ["id", "template_id", "reserve_from"];

/// One network, with its selector as its first key: older servers skip it otherwise.
#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    pub name: String,
    settings: Map<String, Value>,
}

impl Choice {
    fn new(name: &str, settings: &Value) -> Checked<Self> {
        let refuse = |reason: &str| Err(format!("Network {name:?} {reason}."));
        let given = settings.as_object().into_iter().flatten();
        let (selectors, rest): (Vec<_>, Vec<_>) = given
            .filter(|(_, value)| !scalar(value).is_empty())
            .partition(|(key, _)| SELECTORS.contains(&key.as_str()));
        let (selector, source) = match selectors[..] {
            [one] => one,
            [] => return refuse("needs one of `id`, `template_id` and `reserve_from`"),
            _ => {
                return refuse(
                    "can have only one of `id`, `template_id` and `reserve_from`: OneFlow would delete an existing network with the service",
                );
            }
        };
        let Some(source) = json::number(source) else {
            return refuse(&format!("needs the ID of an object in `{selector}`"));
        };
        let mut settings = Map::from_iter([(selector.clone(), source.to_string().into())]);
        settings.extend(
            rest.into_iter()
                .map(|(key, value)| (key.clone(), value.clone())),
        );
        let choice = Self {
            name: name.to_owned(),
            settings,
        };
        match choice.extra() {
            _ if selector != "reserve_from" => Ok(choice),
            Err(error) => refuse(&format!("has an `extra` that cannot be read: {error}")),
            Ok(extra) if extra.parsed::<u64>("SIZE").is_none_or(|size| size == 0) => {
                refuse("is a reservation, so it needs a size, such as `extra = \"SIZE=4\"`")
            }
            Ok(extra) if extra.contains("NETWORK_ID") => refuse(
                "cannot have NETWORK_ID in `extra`: OneFlow would delete that network with the service",
            ),
            Ok(_) => Ok(choice),
        }
    }

    /// From the end of a declaration such as `M|network|Text| |reserve_from:3:SIZE=4`.
    /// OneFlow's own reading of it loses the size.
    fn default_in(name: &str, declaration: &str) -> Checked<Self> {
        let default = declaration.splitn(5, '|').nth(4).unwrap_or_default();
        let mut parts = default.splitn(3, ':').map(str::trim);
        match (parts.next(), parts.next().filter(|id| !id.is_empty())) {
            (Some(selector), Some(id)) => {
                Self::new(name, &json!({ selector: id, "extra": parts.next() }))
            }
            _ => Err(format!(
                "Network {name:?} has no default in the service template. Give it a value in `{KEY}`."
            )),
        }
    }

    fn extra(&self) -> opennebula_client::Result<Template> {
        Template::from_text(&self.settings.get("extra").map(scalar).unwrap_or_default())
    }

    /// The name that `extra` gives to a reservation. A network from a template gets OneFlow's.
    pub fn own_name(&self) -> Option<String> {
        if !self.settings.contains_key("reserve_from") {
            return None;
        }
        let extra = self.extra().ok()?;
        extra.get("NAME").map(str::to_owned)
    }
}

/// The networks in a body's `networks_values`, however they are grouped.
pub fn given(body: &Value) -> Checked<Vec<Choice>> {
    let mut choices: Vec<Choice> = Vec::new();
    for (name, settings) in entries(body)? {
        if choices.iter().any(|earlier| earlier.name == *name) {
            return Err(format!("Network {name:?} is in `{KEY}` twice."));
        }
        choices.push(Choice::new(name, settings)?);
    }
    Ok(choices)
}

fn entries(body: &Value) -> Checked<Vec<(&String, &Value)>> {
    let Some(values) = body.get(KEY) else {
        return Ok(Vec::new());
    };
    let elements = values
        .as_array()
        .map(|all| all.iter().map(Value::as_object).collect());
    let elements: Option<Vec<_>> = elements.flatten();
    let elements = elements.ok_or_else(|| format!("`{KEY}` must be a list of objects."))?;
    Ok(elements.into_iter().flatten().collect())
}

/// Every network of a new service: as `extra` gives it, or else the template, or else its default.
pub fn resolve(template: &Value, extra: &Value) -> Checked<Vec<Choice>> {
    let mut overrides = given(extra)?;
    let mut choices: Vec<Choice> = Vec::new();
    let declared = [template, extra].map(|body| body["networks"].as_object());
    let declared = declared.into_iter().flatten().flatten();
    for (name, value) in entries(template)?.into_iter().chain(declared) {
        if choices.iter().any(|earlier| earlier.name == *name) {
            continue;
        }
        let place = overrides.iter().position(|choice| choice.name == *name);
        choices.push(match (place, value.as_str()) {
            (Some(place), _) => overrides.remove(place),
            (None, Some(declaration)) => Choice::default_in(name, declaration)?,
            (None, None) => Choice::new(name, value)?,
        });
    }
    choices.extend(overrides);
    Ok(choices)
}

/// One network to an element, since servers merge elements by their first key or their place.
pub fn to_json(choices: &[Choice]) -> Vec<Value> {
    let element = |choice: &Choice| json!({ &choice.name: choice.settings });
    choices.iter().map(element).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_network_goes_alone_with_its_selector_first_in_the_templates_order() {
        let template = json!({
            "networks": { "a": "M|network|| |id:", "b": "M|network|| |reserve_from:1:SIZE=3", "c": "" },
            KEY: [{ "c": { "id": 9 } }],
        });
        let extra = json!({ KEY: [{
            "d": { "extra": "X=1", "template_id": 4 },
            "a": { "extra": "SIZE=2", "id": "", "reserve_from": "2" },
        }]});
        let sent = resolve(&template, &extra).map(|all| json!(to_json(&all)).to_string());
        let expected = json!([
            { "c": { "id": "9" } },
            { "a": { "reserve_from": "2", "extra": "SIZE=2" } },
            { "b": { "reserve_from": "1", "extra": "SIZE=3" } },
            { "d": { "template_id": "4", "extra": "X=1" } },
        ]);
        assert_eq!(sent, Ok(expected.to_string()));
    }

    #[test]
    fn what_would_crash_oneflow_or_lose_a_network_is_refused() {
        for (settings, reason) in [
            (
                json!({ "id": 1, "reserve_from": 2, "extra": "SIZE=1" }),
                "only one of",
            ),
            (
                json!({ "reserve_from": 2, "extra": "SIZE=1\nNETWORK_ID=3" }),
                "would delete",
            ),
            (json!({ "reserve_from": 2 }), "needs a size"),
            (json!({ "id": "lan" }), "needs the ID"),
            (json!({ "extra": "SIZE=1" }), "needs one of"),
        ] {
            let outcome = given(&json!({ KEY: [{ "lan": settings }] }));
            assert!(outcome.is_err_and(|said| said.contains(reason)), "{reason}");
        }
    }
}
