//! OpenNebula's templates: sorted, repeatable attributes that are single values or flat vectors.

mod secret;
mod text;
mod vector;
mod xml_syntax;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

pub use vector::Vector;

use crate::Version;
use crate::xml::{self, Xml};

/// The longest value that the server's XML library reads back.
const MAX_VALUE: usize = 10_000_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Attribute {
    Single(String),
    Vector(Vector),
}

impl Attribute {
    fn single(&self) -> Option<&str> {
        match self {
            Self::Single(value) => Some(value),
            Self::Vector(_) => None,
        }
    }

    fn vector(&self) -> Option<&Vector> {
        match self {
            Self::Single(_) => None,
            Self::Vector(vector) => Some(vector),
        }
    }

    fn vector_mut(&mut self) -> Option<&mut Vector> {
        match self {
            Self::Single(_) => None,
            Self::Vector(vector) => Some(vector),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Template(BTreeMap<String, Vec<Attribute>>);

impl<K: Into<String>, V: Display> FromIterator<(K, V)> for Template {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut template = Self::default();
        for (name, value) in pairs {
            template.push(name, Attribute::Single(value.to_string()));
        }
        template
    }
}

impl Template {
    /// Reads either syntax. The error is the server's message, which starts with "Parse error".
    pub fn parse(source: &str, version: Version) -> Result<Self, String> {
        let attributes = if source.starts_with('<') {
            xml_syntax::parse(source)?
        } else {
            text::parse(source)?
        };
        let mut template = Self::default();
        for (mut name, attribute) in attributes {
            name.make_ascii_uppercase();
            if !name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
                name.insert_str(0, "ONE_");
            }
            template.push(name, attribute);
        }
        if version >= Version::V7_4 {
            template.trim();
        }
        Ok(template)
    }

    fn trim(&mut self) {
        let trim = |value: &mut String| *value = value.trim_ascii().to_owned();
        for attribute in self.0.values_mut().flatten() {
            match attribute {
                Attribute::Single(value) => trim(value),
                Attribute::Vector(vector) => vector.values_mut().for_each(trim),
            }
        }
    }

    /// The first value of a name, if it is a single one.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.first()?.single()
    }

    /// Like [`Self::get`], with an empty string for what is missing.
    pub fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Option<T> {
        self.get(name)?.parse().ok()
    }

    pub fn is_yes(&self, name: &str) -> bool {
        self.text(name).eq_ignore_ascii_case("yes")
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|values| !values.is_empty())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Attribute)> {
        self.0
            .iter()
            .flat_map(|(name, values)| values.iter().map(move |value| (name.as_str(), value)))
    }

    pub fn vectors<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Vector> + use<'a> {
        self.0
            .get(name)
            .into_iter()
            .flatten()
            .filter_map(Attribute::vector)
    }

    pub fn vectors_mut<'a>(
        &'a mut self,
        name: &str,
    ) -> impl Iterator<Item = &'a mut Vector> + use<'a> {
        self.0
            .get_mut(name)
            .into_iter()
            .flatten()
            .filter_map(Attribute::vector_mut)
    }

    pub fn vector(&self, name: &str) -> Option<&Vector> {
        self.vectors(name).next()
    }

    pub fn vector_mut(&mut self, name: &str) -> Option<&mut Vector> {
        self.vectors_mut(name).next()
    }

    /// Replaces every value of a name.
    pub fn set(&mut self, name: &str, value: impl Display) {
        self.0
            .insert(name.into(), vec![Attribute::Single(value.to_string())]);
    }

    /// Sets a name unless it is there already.
    pub fn set_default(&mut self, name: &str, value: impl Display) {
        if !self.contains(name) {
            self.set(name, value);
        }
    }

    pub fn set_vector(&mut self, name: &str, vector: Vector) {
        self.0.insert(name.into(), vec![Attribute::Vector(vector)]);
    }

    pub fn push(&mut self, name: impl Into<String>, attribute: Attribute) {
        self.0.entry(name.into()).or_default().push(attribute);
    }

    pub fn push_vector(&mut self, name: &str, vector: Vector) {
        self.push(name, Attribute::Vector(vector));
    }

    pub fn remove(&mut self, name: &str) -> Vec<Attribute> {
        self.0.remove(name).unwrap_or_default()
    }

    /// Removes a name and gives its first value, if that is a single one.
    pub fn take(&mut self, name: &str) -> Option<String> {
        self.remove(name).first()?.single().map(str::to_owned)
    }

    /// Removes a name and gives its vectors.
    pub fn take_vectors(&mut self, name: &str) -> Vec<Vector> {
        self.remove(name)
            .iter_mut()
            .filter_map(Attribute::vector_mut)
            .map(std::mem::take)
            .collect()
    }

    /// Removes these names, and gives them as a template of their own.
    pub fn move_out(&mut self, names: &[&str]) -> Self {
        Self(
            names
                .iter()
                .filter_map(|&name| self.0.remove_entry(name))
                .collect(),
        )
    }

    pub fn retain_vectors(&mut self, name: &str, mut keep: impl FnMut(&Vector) -> bool) {
        if let Some(values) = self.0.get_mut(name) {
            values.retain(|value| value.vector().is_none_or(&mut keep));
        }
    }

    pub fn drop_empty_vectors(&mut self) {
        for values in self.0.values_mut() {
            values.retain(|value| value.vector().is_none_or(|vector| !vector.is_empty()));
        }
    }

    /// Each name in `other` replaces all the values of that name; vectors are not merged.
    pub fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// Whether the server can read back the XML that it would write, which it never escapes.
    pub fn is_storable(&self) -> bool {
        let fits = |value: &str| value.len() <= MAX_VALUE && !value.contains("]]>");
        self.iter().all(|(_, attribute)| match attribute {
            Attribute::Single(value) => fits(value),
            Attribute::Vector(vector) => vector
                .iter()
                .all(|(key, value)| xml::is_name(key) && fits(value)),
        })
    }

    /// The values at a path, which is `NAME` or `VECTOR/KEY`.
    pub fn values_at(&self, path: &str) -> Vec<&str> {
        match path.split_once('/') {
            Some((name, key)) => self
                .vectors(name)
                .filter_map(|vector| vector.get(key))
                .collect(),
            None => self
                .0
                .get(path)
                .into_iter()
                .flatten()
                .filter_map(Attribute::single)
                .collect(),
        }
    }

    pub fn write(&self, xml: &mut Xml, root: &str) {
        xml.element(root, |xml| self.write_attributes(xml));
    }

    pub fn write_attributes(&self, xml: &mut Xml) {
        for (name, attribute) in self.iter() {
            match attribute {
                Attribute::Single(value) => _ = xml.cdata(name, value),
                Attribute::Vector(vector) => vector.write(xml, name),
            }
        }
    }
}
