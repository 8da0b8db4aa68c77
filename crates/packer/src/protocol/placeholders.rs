//! `{{timestamp}}` and its kin, which Packer leaves to the plugin.
//!
//! Any other text in braces stays as it is, since a script may have templates of its own.

use std::sync::LazyLock;
use std::time::SystemTime;

use regex::{Captures, Regex};
use serde_json::{Map, Value};

static PLACEHOLDER: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"\{\{ *([a-z_]+)(?: +[`"]([^`"]*)[`"])? *\}\}"#).ok());
static START: LazyLock<SystemTime> = LazyLock::new(SystemTime::now);

/// `core` has the settings that Packer adds to a configuration.
pub fn expand(text: &str, core: &Map<String, Value>) -> String {
    let Some(pattern) = text.find("{{").and(PLACEHOLDER.as_ref()) else {
        return text.to_owned();
    };
    let replace = |found: &Captures| {
        let argument = found.get(2).map(|it| it.as_str());
        value_of(&found[1], argument, core).unwrap_or_else(|| found[0].to_owned())
    };
    pattern.replace_all(text, replace).into_owned()
}

fn value_of(function: &str, argument: Option<&str>, core: &Map<String, Value>) -> Option<String> {
    let setting = match (function, argument) {
        ("timestamp", None) => {
            let since = START.duration_since(SystemTime::UNIX_EPOCH).ok()?;
            return Some(since.as_secs().to_string());
        }
        ("isotime", None) => return Some(humantime::format_rfc3339_seconds(*START).to_string()),
        ("uuid", None) => {
            let hex = format!("{:032x}", fastrand::u128(..));
            return Some(
                [0..8, 8..12, 12..16, 16..20, 20..32]
                    .map(|it| &hex[it])
                    .join("-"),
            );
        }
        ("build_name", None) => core.get("packer_build_name")?,
        ("build_type", None) => core.get("packer_builder_type")?,
        ("user", Some(name)) => core.get("packer_user_variables")?.get(name)?,
        _ => return None,
    };
    setting.as_str().map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_packers_own_placeholders_change() {
        let core =
            json!({"packer_build_name": "web", "packer_user_variables": {"a": "$1 {{uuid}}"}});
        let expand = |text| expand(text, core.as_object().unwrap());
        assert_eq!(expand("{{ build_name }}-{{user `a`}}"), "web-$1 {{uuid}}");
        assert!(expand("{{timestamp}}").parse::<u64>().unwrap() > 1_700_000_000);
        assert_eq!(expand("{{uuid}}").len(), 36);
        for kept in [
            "{{.State}}",
            "{{ hostname }}",
            "{{user `b`}}",
            "{{",
            "}}{{é",
        ] {
            assert_eq!(expand(kept), kept);
        }
    }
}
