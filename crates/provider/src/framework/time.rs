//! Moments, which users write in UTC and the server keeps as seconds since 1970.

use std::time::{Duration, UNIX_EPOCH};

/// The end of the year 9999.
const LAST_PRINTABLE: u64 = 253_402_300_799;

pub fn parse(text: &str) -> Option<u64> {
    let time = humantime::parse_rfc3339_weak(text).ok()?;
    Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs())
}

pub fn print(seconds: u64) -> String {
    let time = UNIX_EPOCH + Duration::from_secs(seconds.min(LAST_PRINTABLE));
    humantime::format_rfc3339_seconds(time).to_string()
}

pub fn check(text: &str) -> Result<(), String> {
    parse(text).map(drop).ok_or_else(|| refusal(text))
}

/// Like [`check`], but the `T` and the `Z` must be there.
pub fn check_strictly(text: &str) -> Result<(), String> {
    let time = humantime::parse_rfc3339(text);
    time.map(drop).map_err(|_| refusal(text))
}

fn refusal(text: &str) -> String {
    format!("{text:?} is not a time in UTC, such as \"2030-01-05T02:00:00Z\".")
}

pub fn same(a: &str, b: &str) -> bool {
    parse(a).is_some_and(|a| parse(b) == Some(a))
}
