//! How the server reads text, and how our messages list things.

use std::fmt::Display;
use std::net::IpAddr;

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
