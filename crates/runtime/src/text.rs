//! How the server reads text, and how our messages list things.

use std::fmt::Display;
use std::net::IpAddr;

use opennebula_client::check_key;

/// Whether the server stores two texts alike: it trims them, and turns CR LF into LF.
pub fn same_text(a: &str, b: &str) -> bool {
    let (a, b) = (a.trim_ascii(), b.trim_ascii());
    let unix = |text: &str| text.replace("\r\n", "\n").replace('\r', "\n");
    a == b || ((a.contains('\r') || b.contains('\r')) && unix(a) == unix(b))
}

/// Whether two texts spell one IP address.
pub fn same_ip(a: &str, b: &str) -> bool {
    a.parse::<IpAddr>().is_ok_and(|a| b.parse() == Ok(a))
}

/// Whether a flag is on.
pub fn is_yes(text: &str) -> bool {
    ["yes", "true", "1"]
        .iter()
        .any(|yes| text.trim().eq_ignore_ascii_case(yes))
}

/// Whether an attribute holds a secret, going by its name. A lone variable such as `$PASSWORD` holds none.
pub fn is_secret(key: &str, value: &str) -> bool {
    const SIGNS: [&str; 7] = [
        "PASSWORD",
        "PASSWD",
        "PASSPHRASE",
        "SECRET",
        "PRIVATE_KEY",
        "API_KEY",
        "TOKEN",
    ];
    let key = key.to_uppercase();
    let is_flag = ["YES", "NO"]
        .iter()
        .any(|flag| flag.eq_ignore_ascii_case(value));
    let is_variable = value
        .strip_prefix('$')
        .is_some_and(|name| check_key(name).is_ok());
    let is_named_so = key.ends_with("_PASS") || SIGNS.iter().any(|sign| key.contains(sign));
    is_named_so && !is_flag && !is_variable
}

/// "a, b and c", cut short after ten.
pub fn listed<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    const MOST: usize = 10;
    let mut items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > MOST {
        let more = items.split_off(MOST).len();
        items.push(format!("{more} more"));
    }
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}
