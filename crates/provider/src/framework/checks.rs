//! Checks of single values, for declarations to name.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use opennebula_client::{Permissions, check_key, check_value};

use crate::framework::marker;

type Checked = Result<(), String>;

fn parses<T: std::str::FromStr>(text: &str, what: &str) -> Checked {
    text.parse::<T>()
        .map(drop)
        .map_err(|_| format!("{text:?} is not {what}."))
}

pub fn permissions(text: &str) -> Checked {
    parses::<Permissions>(text, "three digits from 0 to 7, such as \"640\"")
}

pub fn ip(text: &str) -> Checked {
    parses::<IpAddr>(text, "an IP address")
}

pub fn ip4(text: &str) -> Checked {
    parses::<Ipv4Addr>(text, "an IPv4 address, such as \"192.0.2.10\"")
}

pub fn ip6(text: &str) -> Checked {
    parses::<Ipv6Addr>(
        text,
        "an IPv6 address or prefix without a length, such as \"2001:db8::\"",
    )
}

pub fn whole_number(text: &str) -> Checked {
    parses::<u64>(text, "a whole number")
}

/// For the elements of a list that the server keeps as words.
pub fn word(text: &str) -> Checked {
    if text.is_empty() || text.contains(char::is_whitespace) {
        return Err(format!(
            "{text:?} is not one word. Give each its own element."
        ));
    }
    Ok(())
}

pub fn base64(text: &str) -> Checked {
    crate::framework::codec::from_base64(text)
        .map(drop)
        .ok_or_else(|| "It is not Base64. Pass the text through `base64encode`.".to_owned())
}

pub fn duration(text: &str) -> Checked {
    parses::<humantime::Duration>(text, "a duration such as \"90s\" or \"5m\"")
}

pub fn mac(text: &str) -> Checked {
    let is_byte =
        |part: &str| part.len() == 2 && part.bytes().all(|digit| digit.is_ascii_hexdigit());
    if text.split(':').count() == 6 && text.split(':').all(is_byte) {
        return Ok(());
    }
    Err(format!(
        "{text:?} is not a MAC address, such as \"02:00:c0:00:02:0a\"."
    ))
}

pub fn tag_key(key: &str) -> Checked {
    if key.eq_ignore_ascii_case(marker::KEY) {
        return Err(format!("The provider keeps {} for itself.", marker::KEY));
    }
    check_key(key)
}

/// Whether two texts spell one IP address.
pub fn same_ip(a: &str, b: &str) -> bool {
    a.parse::<IpAddr>().is_ok_and(|a| b.parse() == Ok(a))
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

/// Whether an import takes an attribute: a configuration could repeat it, and it is no secret.
pub fn is_importable(key: &str, value: &str) -> bool {
    tag_key(key).is_ok() && check_value(value).is_ok() && !is_secret(key, value)
}
