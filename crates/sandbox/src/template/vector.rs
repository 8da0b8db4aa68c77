//! A vector attribute, such as `DISK = [IMAGE_ID = 1, SIZE = 10]`.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use crate::xml::Xml;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Vector(BTreeMap<String, String>);

impl<K: Into<String>, V: Display> FromIterator<(K, V)> for Vector {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(
            pairs
                .into_iter()
                .map(|(key, value)| (key.into(), value.to_string()))
                .collect(),
        )
    }
}

impl Vector {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// Like [`Self::get`], with an empty string for what is missing.
    pub fn text(&self, key: &str) -> &str {
        self.get(key).unwrap_or_default()
    }

    /// The value of a key, unless it is missing or empty.
    pub fn filled(&self, key: &str) -> Option<&str> {
        self.get(key).filter(|value| !value.is_empty())
    }

    pub fn number<T: FromStr>(&self, key: &str) -> Option<T> {
        self.get(key)?.parse().ok()
    }

    pub fn is_yes(&self, key: &str) -> bool {
        self.text(key).eq_ignore_ascii_case("yes")
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn set(&mut self, key: &str, value: impl Display) -> &mut Self {
        self.0.insert(key.into(), value.to_string());
        self
    }

    /// Sets a key that is missing or empty.
    pub fn set_default(&mut self, key: &str, value: impl Display) -> &mut Self {
        if self.filled(key).is_none() {
            self.set(key, value);
        }
        self
    }

    pub fn remove(&mut self, key: &str) -> Option<String> {
        self.0.remove(key)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) {
        self.0.retain(|key, _| keep(key));
    }

    /// A copy with just these keys.
    pub fn only(&self, keys: &[&str]) -> Self {
        self.iter().filter(|(key, _)| keys.contains(key)).collect()
    }

    /// Adds the keys of `other`, which win.
    pub fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub(super) fn values_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.0.values_mut()
    }

    /// An empty vector is not written at all.
    pub fn write(&self, xml: &mut Xml, name: &str) {
        if !self.is_empty() {
            xml.element(name, |xml| self.write_keys(xml));
        }
    }

    pub fn write_keys(&self, xml: &mut Xml) {
        for (key, value) in self.iter() {
            xml.cdata(key, value);
        }
    }
}
