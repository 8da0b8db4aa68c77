//! Checks of single values, for declarations to name.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use opennebula_client::{Permissions, check_key, check_value};
use opennebula_runtime::marker;
use opennebula_runtime::secret::is_secret;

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
    from_base64(text)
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

/// Whether an import takes an attribute: a configuration could repeat it, and it is no secret.
pub fn is_importable(key: &str, value: &str) -> bool {
    tag_key(key).is_ok() && check_value(value).is_ok() && !is_secret(key, value)
}

/// The bytes in Base64 text, which may be wrapped and need not be padded.
pub fn from_base64(text: &str) -> Option<Vec<u8>> {
    let text: String = text.split_whitespace().collect();
    BASE64_STANDARD_NO_PAD
        .decode(text.trim_end_matches('='))
        .ok()
}
