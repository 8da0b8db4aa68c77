//! What the server cannot store. No reason quotes the value, which may be a secret.

use crate::{Error, Result};

const MAX_NAME_BYTES: usize = 128;
const NOT_IN_NAMES: &str = "&|:\\\";/'#{}$<>\t\n\r";

/// Says why OpenNebula cannot store `value`, if it cannot.
pub fn check_value(value: &str) -> Result<(), String> {
    if value.contains("]]>") {
        return Err("OpenNebula cannot store text that contains \"]]>\"".to_owned());
    }
    check_characters(value)
}

/// Says why `key` cannot name an attribute, if it cannot.
pub fn check_key(key: &str) -> Result<(), String> {
    if is_key(key, &[]) {
        return Ok(());
    }
    Err(format!(
        "{key:?} is not a valid key: use letters, digits and underscores, and do not start with a digit"
    ))
}

/// Says why `name` cannot name an object, if it cannot.
pub fn check_name(name: &str) -> Result<(), String> {
    if name.trim().is_empty() {
        return Err("a name cannot be empty".to_owned());
    }
    if name.len() > MAX_NAME_BYTES {
        return Err(format!(
            "a name can have at most {MAX_NAME_BYTES} bytes, and this has {}",
            name.len()
        ));
    }
    match name.chars().find(|c| NOT_IN_NAMES.contains(*c)) {
        Some(c) => Err(format!("OpenNebula does not allow {c:?} in a name")),
        None => check_characters(name),
    }
}

/// Says why oned's XML-RPC library cannot carry `text`, if it cannot.
pub(crate) fn check_characters(text: &str) -> Result<(), String> {
    let carried = |c: &char| matches!(c, '\t' | '\n' | '\r' | ' '..='\u{FFFD}');
    match text.chars().find(|c| !carried(c)).map(u32::from) {
        None => Ok(()),
        Some(code @ ..0x20) => Err(format!(
            "OpenNebula cannot store the control character U+{code:04X}"
        )),
        Some(code) => Err(format!(
            "OpenNebula cannot store U+{code:04X} or any other character beyond U+FFFD, such as an emoji"
        )),
    }
}

/// Checks a key on its way out. XML also takes `-` and `.`, and other people's keys must survive
/// being read and written back.
pub(super) fn xml_key(key: &str) -> Result<&str> {
    if is_key(key, &['-', '.']) {
        Ok(key)
    } else {
        text_key(key)
    }
}

pub(super) fn text_key(key: &str) -> Result<&str> {
    check_key(key).map(|()| key).map_err(Error::Invalid)
}

pub(super) fn value_of<'a>(key: &str, value: &'a str) -> Result<&'a str> {
    check_value(value)
        .map(|()| value)
        .map_err(|why| Error::Invalid(format!("{key}: {why}")))
}

fn is_key(key: &str, also: &[char]) -> bool {
    key.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && key
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_' || also.contains(&c))
}
