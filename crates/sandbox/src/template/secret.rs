//! Attributes that the server stores encrypted.
//!
//! The cipher here protects nothing. It has the properties that a client can observe: the text is
//! unreadable base64, the same value gives the same text, and writing that text back keeps the value.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{Attribute, Template};

const MARK: &[u8] = b"\0one";

fn scramble(bytes: &[u8]) -> Vec<u8> {
    let mut stream = fastrand::Rng::with_seed(2633);
    bytes.iter().map(|byte| byte ^ stream.u8(..)).collect()
}

fn decrypt(text: &str) -> Option<String> {
    let bytes = scramble(&STANDARD.decode(text).ok()?);
    Some(
        str::from_utf8(bytes.strip_prefix(MARK)?)
            .ok()?
            .trim_end_matches('\0')
            .into(),
    )
}

fn encrypt(text: &str) -> Option<String> {
    let mut blocks = [MARK, text.as_bytes()].concat();
    blocks.resize(blocks.len().next_multiple_of(16), 0);
    if !text.is_empty() && decrypt(text).is_none() {
        Some(STANDARD.encode(scramble(&blocks)))
    } else {
        None
    }
}

impl Template {
    /// Encrypts the values at these paths, each `NAME` or `VECTOR/KEY`, unless they already are.
    pub fn encrypt(&mut self, paths: &[&str]) {
        self.convert(paths, encrypt);
    }

    pub fn decrypt(&mut self, paths: &[&str]) {
        self.convert(paths, decrypt);
    }

    fn convert(&mut self, paths: &[&str], convert: fn(&str) -> Option<String>) {
        for path in paths {
            let (name, key) = path.split_once('/').unwrap_or((path, ""));
            for attribute in self.0.get_mut(name).into_iter().flatten() {
                match attribute {
                    Attribute::Single(value) if key.is_empty() => {
                        *value = convert(value).unwrap_or(value.clone())
                    }
                    Attribute::Single(_) => {}
                    Attribute::Vector(vector) => {
                        _ = vector
                            .get(key)
                            .and_then(convert)
                            .map(|new| vector.set(key, new))
                    }
                }
            }
        }
    }
}
