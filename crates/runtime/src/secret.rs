//! Telling secrets from other values, since nobody says which are which.

use std::borrow::Cow;
use std::sync::LazyLock;

use opennebula_client::{Template, check_key};
use regex::Regex;

/// What stands in place of a secret.
pub const WITHHELD: &str = "(withheld)";

/// Anywhere in a name.
const SIGNS: [&str; 16] = [
    "AUTHKEY",
    "ROOTPW",
    "ACCESS_KEY",
    "APIKEY",
    "API_KEY",
    "AUTH_KEY",
    "CREDENTIAL",
    "ENCRYPTION_KEY",
    "LICENSE_KEY",
    "MASTER_KEY",
    "PASSPHRASE",
    "PASSWD",
    "PASSWORD",
    "PRIVATE_KEY",
    "SECRET",
    "TOKEN",
];
/// As a whole word of a name, since they are a part of harmless ones too, such as PASSTHROUGH.
const WORDS: [&str; 5] = ["CREDS", "PASS", "PSK", "PW", "PWD"];

/// The password in a URL, and a query, which is where a signed URL has its signature.
static IN_URL: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"(?i)(://[^\s/:@]*:)[^\s/]+(@)|([?&][\w-]*(?:token|signature|sig|key|password|secret)=)[^\s&"']+"#).ok()
});

/// Whether an attribute holds a secret, going by its name and the form of its value.
pub fn is_secret(key: &str, value: &str) -> bool {
    // A question to the user, such as `M|password|The key||hunter2`, holds one only in its default.
    if let ["M" | "O", kind, _, rest @ ..] = &Vec::from_iter(value.split('|'))[..] {
        let has_default = rest.iter().any(|field| !field.trim().is_empty());
        return has_default && (*kind == "password" || is_named_like_a_secret(key));
    }
    let is_flag = ["", "YES", "NO"]
        .iter()
        .any(|flag| flag.eq_ignore_ascii_case(value));
    let is_variable = value
        .strip_prefix('$')
        .is_some_and(|name| check_key(name).is_ok());
    (is_named_like_a_secret(key) && !is_flag && !is_variable)
        || value.contains("PRIVATE KEY-----")
        || (value.contains("://") && without_url_secrets(value) != value)
}

/// Whether `value` is the answer to one of the password questions in the `USER_INPUTS` of `template`.
pub fn answers_password_input(template: &Template, key: &str, value: &str) -> bool {
    let input = template
        .vector("USER_INPUTS")
        .and_then(|inputs| inputs.get(key));
    input.is_some_and(|input| input.split('|').nth(1) == Some("password"))
        && is_secret("PASSWORD", value)
}

fn is_named_like_a_secret(key: &str) -> bool {
    let key = key.to_uppercase();
    SIGNS.iter().any(|sign| key.contains(sign))
        || key.split(['_', '-', '.']).any(|word| WORDS.contains(&word))
}

/// `text` without the passwords and tokens of the URLs in it.
pub fn without_url_secrets(text: &str) -> Cow<'_, str> {
    match &*IN_URL {
        Some(pattern) => pattern.replace_all(text, format!("${{1}}${{3}}{WITHHELD}${{2}}")),
        None => text.into(),
    }
}
