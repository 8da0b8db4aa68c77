//! OpenNebula's templates: ordered attributes, each a single value or a vector of pairs.

mod check;
mod text;
mod vector;
mod xml;

use std::{fmt, str::FromStr};

pub(crate) use check::check_characters;
pub use check::{check_key, check_name, check_value};
pub use vector::Vector;

/// An ordered list of attributes. Keys are upper-cased on the way in, and may repeat.
///
/// A template holds any text. What the server cannot store is refused when it is encoded.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Template {
    attributes: Vec<Attribute>,
}

/// One entry of a [`Template`].
#[derive(Clone, PartialEq, Eq)]
pub enum Attribute {
    /// `KEY = "value"`.
    Single(String, String),
    /// `NAME = [ KEY = "value", ... ]`.
    Vector(Vector),
}

impl Attribute {
    /// The key of a single value, or the name of a vector.
    pub fn name(&self) -> &str {
        match self {
            Self::Single(key, _) => key,
            Self::Vector(vector) => vector.name(),
        }
    }

    fn is(&self, name: &str) -> bool {
        self.name().eq_ignore_ascii_case(name)
    }
}

impl Template {
    /// An empty template.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether it has no attributes.
    pub fn is_empty(&self) -> bool {
        self.attributes.is_empty()
    }

    /// Whether it has a single value or a vector with this name.
    pub fn contains(&self, name: &str) -> bool {
        self.iter().any(|attribute| attribute.is(name))
    }

    /// Every attribute, in order.
    pub fn iter(&self) -> std::slice::Iter<'_, Attribute> {
        self.attributes.iter()
    }

    /// Every single value with its key, in order.
    pub fn singles(&self) -> impl Iterator<Item = (&str, &str)> {
        self.iter().filter_map(|attribute| match attribute {
            Attribute::Single(key, value) => Some((key.as_str(), value.as_str())),
            Attribute::Vector(_) => None,
        })
    }

    /// Every vector, in order.
    pub fn all_vectors(&self) -> impl Iterator<Item = &Vector> {
        self.iter().filter_map(|attribute| match attribute {
            Attribute::Single(..) => None,
            Attribute::Vector(vector) => Some(vector),
        })
    }

    /// The first single value with this key.
    pub fn get(&self, key: &str) -> Option<&str> {
        let found = self
            .singles()
            .find(|(name, _)| name.eq_ignore_ascii_case(key));
        found.map(|(_, value)| value)
    }

    /// The first single value with this key, if it is a `T`.
    pub fn parsed<T: FromStr>(&self, key: &str) -> Option<T> {
        self.get(key)?.trim().parse().ok()
    }

    /// The first vector with this name.
    pub fn vector(&self, name: &str) -> Option<&Vector> {
        self.vectors(name).next()
    }

    /// Every vector with this name.
    pub fn vectors<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Vector> + use<'a> {
        let name = name.to_ascii_uppercase();
        self.all_vectors()
            .filter(move |vector| vector.name() == name)
    }

    /// The first vector with this name, to edit.
    pub fn vector_mut(&mut self, name: &str) -> Option<&mut Vector> {
        self.vectors_mut(name).next()
    }

    /// Every vector with this name, to edit.
    pub fn vectors_mut<'a>(
        &'a mut self,
        name: &str,
    ) -> impl Iterator<Item = &'a mut Vector> + use<'a> {
        let name = name.to_ascii_uppercase();
        self.attributes
            .iter_mut()
            .filter_map(move |attribute| match attribute {
                Attribute::Vector(vector) if vector.name() == name => Some(vector),
                _ => None,
            })
    }

    /// Makes this the only attribute with its key.
    pub fn set(&mut self, key: &str, value: impl ToString) {
        self.replace(Attribute::Single(
            key.to_ascii_uppercase(),
            value.to_string(),
        ));
    }

    /// Makes this the only attribute with its name.
    pub fn set_vector(&mut self, vector: Vector) {
        self.replace(Attribute::Vector(vector));
    }

    /// Sets a key in the first vector with this name, which is added if there is none.
    pub fn set_in(&mut self, vector: &str, key: &str, value: impl ToString) {
        match self.vector_mut(vector) {
            Some(vector) => vector.set(key, value),
            None => self.push(Vector::new(vector).with(key, value)),
        }
    }

    /// [`set`](Self::set), for building a template in one expression.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl ToString) -> Self {
        self.set(key, value);
        self
    }

    /// Adds a vector or a `(key, value)` pair at the end, beside any others of that name.
    pub fn push(&mut self, attribute: impl Into<Attribute>) {
        let mut attribute = attribute.into();
        if let Attribute::Single(key, _) = &mut attribute {
            key.make_ascii_uppercase();
        }
        self.attributes.push(attribute);
    }

    /// Removes every attribute with this name, and says whether there was one.
    pub fn remove(&mut self, name: &str) -> bool {
        let found = self.contains(name);
        self.retain(|attribute| !attribute.is(name));
        found
    }

    /// Keeps the attributes that `keep` accepts.
    pub fn retain(&mut self, keep: impl FnMut(&Attribute) -> bool) {
        self.attributes.retain(keep);
    }

    /// Sets `NAME = []`, which at instantiation drops the template's own vectors of that name.
    pub fn clear(&mut self, name: &str) {
        self.set_vector(Vector::new(name));
    }

    /// Merges as the server does: each name in `other` replaces all attributes of that name.
    pub fn merge(&mut self, other: Template) {
        self.retain(|attribute| !other.contains(attribute.name()));
        self.attributes.extend(other.attributes);
    }

    fn replace(&mut self, new: Attribute) {
        let place = self.iter().position(|old| old.is(new.name()));
        self.remove(new.name());
        self.attributes
            .insert(place.unwrap_or(self.attributes.len()), new);
    }
}

impl From<Vector> for Attribute {
    fn from(vector: Vector) -> Self {
        Self::Vector(vector)
    }
}

impl<K: AsRef<str>, V: ToString> From<(K, V)> for Attribute {
    fn from((key, value): (K, V)) -> Self {
        Self::Single(key.as_ref().to_ascii_uppercase(), value.to_string())
    }
}

impl From<Vector> for Template {
    fn from(vector: Vector) -> Self {
        Self::from_iter([vector])
    }
}

impl<A: Into<Attribute>> Extend<A> for Template {
    fn extend<I: IntoIterator<Item = A>>(&mut self, attributes: I) {
        attributes
            .into_iter()
            .for_each(|attribute| self.push(attribute));
    }
}

impl<A: Into<Attribute>> FromIterator<A> for Template {
    fn from_iter<I: IntoIterator<Item = A>>(attributes: I) -> Self {
        let mut template = Self::new();
        template.extend(attributes);
        template
    }
}

impl IntoIterator for Template {
    type Item = Attribute;
    type IntoIter = std::vec::IntoIter<Attribute>;

    fn into_iter(self) -> Self::IntoIter {
        self.attributes.into_iter()
    }
}

impl<'a> IntoIterator for &'a Template {
    type Item = &'a Attribute;
    type IntoIter = std::slice::Iter<'a, Attribute>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl fmt::Debug for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Single(key, value) => write!(f, "{key}={:?}", unless_secret(key, value)),
            Self::Vector(vector) => vector.fmt(f),
        }
    }
}

/// Keeps a value out of debugging output if its key suggests a secret.
fn unless_secret<'a>(key: &str, value: &'a str) -> &'a str {
    let hints = ["PASS", "SECRET", "TOKEN", "PRIVATE", "_KEY"];
    if hints.iter().any(|hint| key.contains(hint)) {
        "(hidden)"
    } else {
        value
    }
}
