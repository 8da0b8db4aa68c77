//! Secrets inside values that an import has to keep whole, such as a URL or a service's JSON.

use opennebula_client::Template;
use opennebula_runtime::secret::{WITHHELD, is_secret, without_url_secrets};
use serde_json::Value as Json;
use tfplugin::Value;

/// Whether the text under `key` in a service's JSON is a secret, or is a template with one.
pub fn is_secret_in_json(key: &str, text: &str) -> bool {
    let has_secret = |template: Template| {
        let vectors = template.all_vectors().flat_map(|vector| vector.iter());
        template
            .singles()
            .chain(vectors)
            .any(|(key, value)| is_secret(key, value))
    };
    is_secret(key, text)
        || (key == "vm_template_contents" && Template::from_text(text).is_ok_and(has_secret))
}

/// Takes them out of an object that is to be printed.
pub fn withhold(value: &mut Value) {
    match value {
        Value::String(text) => match serde_json::from_str(text) {
            Ok(mut json @ Json::Object(_)) => {
                if withhold_in_json("", &mut json) {
                    *text = json.to_string();
                }
            }
            _ => *text = without_url_secrets(text).into_owned(),
        },
        Value::List(items) => items.iter_mut().for_each(withhold),
        Value::Map(pairs) => pairs.values_mut().for_each(withhold),
        _ => {}
    }
}

/// Returns whether there were any.
fn withhold_in_json(key: &str, json: &mut Json) -> bool {
    let mut found = false;
    match json {
        Json::String(text) if is_secret_in_json(key, text) => {
            (*text, found) = (WITHHELD.into(), true)
        }
        Json::Array(items) => items
            .iter_mut()
            .for_each(|item| found |= withhold_in_json(key, item)),
        Json::Object(pairs) => pairs
            .iter_mut()
            .for_each(|(key, item)| found |= withhold_in_json(key, item)),
        _ => {}
    }
    found
}
