//! What the server does to context variables.

use std::sync::LazyLock;

use regex::Regex;

/// A variable as the server reads it: `$NAME`, `$USER[KEY]` or `$NIC[IP, NETWORK="lan"]`.
static VARIABLE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"^([0-9A-Z_a-z]+)(\[[ \t]*[0-9A-Z_a-z]+([ \t]*,[ \t]*[0-9A-Z_a-z]+[ \t]*=[ \t]*("[^"]*"|[0-9A-Za-z]+))?[ \t]*\])?"#).ok()
});

/// Whether the server writes this key into a VM's context by itself.
pub fn is_generated(key: &str) -> bool {
    let key = key.to_uppercase();
    let is_numbered = |prefix| {
        key.strip_prefix(prefix)
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    is_numbered("ETH")
        || is_numbered("PCI")
        || key == "VROUTER_ID"
        || key.starts_with("VROUTER_KEEPALIVED_")
        || matches!(
            key.as_str(),
            "DISK_ID" | "TARGET" | "VMID" | "ONEGATE_ENDPOINT"
        )
}

/// Whether what the server stores for this pair cannot be compared with it.
pub fn is_rewritten(key: &str, value: &str) -> bool {
    value.contains('$') || key.eq_ignore_ascii_case("PASSWORD") || is_generated(key)
}

/// The bare names that the server would expand in `value`, or why it would refuse or damage it.
pub fn variables(value: &str) -> Result<Vec<&str>, String> {
    if value.trim_end().ends_with('\\') {
        return Err("The server drops the backslash that it ends with.".into());
    }
    let mut names = Vec::new();
    let mut rest = value;
    while let Some((before, after)) = rest.split_once('$') {
        rest = after;
        if before.ends_with('\\') {
            continue;
        }
        let refusal = || {
            format!(
                "The server takes `$` for the start of a variable, and cannot read the one at byte {}.",
                value.len() - after.len()
            )
        };
        let found = VARIABLE
            .as_ref()
            .and_then(|variable| variable.captures(after))
            .ok_or_else(refusal)?;
        rest = after
            .get(found.get(0).map_or(0, |all| all.end())..)
            .unwrap_or_default();
        // The server's parser takes these for more of the variable.
        let goes_on = rest
            .trim_start_matches([' ', '\t'])
            .starts_with([',', '=', ']'])
            || rest.starts_with('[');
        let runs_into_next_line = rest.starts_with('\n') && !rest.trim().is_empty();
        if goes_on || runs_into_next_line {
            return Err(refusal());
        }
        names.extend(
            found
                .get(1)
                .filter(|_| found.get(2).is_none())
                .map(|name| name.as_str()),
        );
    }
    Ok(names)
}

/// How to get a value past the server untouched.
pub fn way_round(key: &str) -> String {
    let key = key.to_uppercase();
    format!(
        "To pass the text as it is, encode it: `{key}_BASE64 = base64encode(…)`. The guest decodes START_SCRIPT_BASE64 and PASSWORD_BASE64 by itself; a script of yours decodes any other."
    )
}

#[cfg(test)]
mod tests {
    use super::variables;

    #[test]
    fn finds_the_bare_names() {
        let value = r#"$NAME-$vmid $USER[SSH_PUBLIC_KEY] $NIC[IP, NETWORK="a b"] \$KEPT $HOME/x"#;
        assert_eq!(variables(value), Ok(vec!["NAME", "vmid", "HOME"]));
    }

    #[test]
    fn refuses_what_the_server_cannot_read() {
        for value in [
            "${X}", "$(x)", "$$", "a $ b", "end$", "$A,b", "$A = 1", "$A[", "$A\nb", "C:\\",
            "C:\\ \n",
        ] {
            assert!(variables(value).is_err(), "{value}");
        }
    }
}
