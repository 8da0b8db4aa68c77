//! How an argument shows in the server's XML, judged without the provider's decoding.
//!
//! The key is the declaration's, so [`keys`](super::keys) checks that the server knows it.

use std::fmt;

use opennebula_client::Element;
use serde_json::Value;
use tfplugin::Member;

use super::trial::Trial;

/// An element whose path ends in `key` and which says `value`.
pub struct Sign {
    key: String,
    value: Value,
}

/// The signs of a trial's argument. The state gives the values, since a sample may be a reference.
pub fn expected(trial: &Trial, state: &Value) -> Vec<Sign> {
    let member = trial.members.last().unwrap();
    let sample = trial.value_in(&trial.after);
    let value = if member.is_write_only {
        sample
    } else {
        trial.value_in(state)
    };
    let key = trial
        .sample
        .key
        .map_or_else(|| key_of(member), str::to_owned);
    match trial.sample.shown_as {
        Some(_) if is_blank(value) => Vec::new(),
        Some(text) => vec![Sign {
            key,
            value: text.into(),
        }],
        None => signs(member, key, sample, value),
    }
}

fn key_of(member: &Member) -> String {
    member
        .key
        .map_or_else(|| member.name.to_uppercase(), str::to_owned)
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty)
}

fn signs(member: &Member, key: String, sample: &Value, value: &Value) -> Vec<Sign> {
    let sign = |key: String, value: &Value| Sign {
        key,
        value: value.clone(),
    };
    if let Some(schema) = member.block_schema() {
        let (sample, value) = (&sample[0], value.get(0).unwrap_or(value));
        let set = schema.members.iter().filter(|m| !sample[m.name].is_null());
        let each = set.map(|m| signs(m, key_of(m), &sample[m.name], &value[m.name]));
        return each.flatten().collect();
    }
    match value {
        _ if is_blank(value) => Vec::new(),
        Value::Array(items) => items.iter().map(|item| sign(key.clone(), item)).collect(),
        Value::Object(map) => map.iter().map(|(k, v)| sign(k.to_uppercase(), v)).collect(),
        // A flag's key may name the word that stands for true: `SHARED=YES`.
        _ => match key.split_once('=') {
            Some((key, word)) if value == true => vec![sign(key.to_owned(), &word.into())],
            _ => vec![sign(key, value)],
        },
    }
}

impl Sign {
    pub fn count_in(&self, element: &Element) -> usize {
        self.count_below("", element)
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.key == other.key
            && (self.value == other.value
                || other
                    .value
                    .as_str()
                    .is_some_and(|text| self.is_said_by(text)))
    }

    fn count_below(&self, parent: &str, element: &Element) -> usize {
        let path = format!("{parent}/{}", element.name());
        let is_here = path.ends_with(&format!("/{}", self.key)) && self.is_said_by(element.text());
        let below = element
            .children()
            .iter()
            .map(|child| self.count_below(&path, child));
        usize::from(is_here) + below.sum::<usize>()
    }

    /// The text may be a list with commas.
    fn is_said_by(&self, text: &str) -> bool {
        let says = |text: &str| match &self.value {
            Value::Bool(true) => ["YES", "TRUE", "1"].contains(&&*text.to_uppercase()),
            Value::Bool(false) => ["NO", "FALSE", "0"].contains(&&*text.to_uppercase()),
            Value::String(any) if any == "*" => !text.is_empty(),
            Value::Number(number) => text.parse().ok() == number.as_f64(),
            other => other.as_str().is_some_and(|s| s.eq_ignore_ascii_case(text)),
        };
        says(text) || text.split(',').any(says)
    }
}

impl fmt::Debug for Sign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.key, self.value)
    }
}
