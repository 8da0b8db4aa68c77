//! Terraform's values, apart from any wire format.

use std::collections::BTreeMap;
use std::fmt;

/// A value in a configuration, a plan or a state.
///
/// The schema tells a set from a list and an object from a map.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    /// No value.
    #[default]
    Null,
    /// A value that is not known until apply.
    Unknown,
    /// A boolean.
    Bool(bool),
    /// A number.
    Number(Number),
    /// A string.
    String(String),
    /// A list or a set.
    List(Vec<Value>),
    /// A map or an object.
    Map(BTreeMap<String, Value>),
}

/// A number in the form that it arrived in, since Terraform checks that it comes back exactly.
#[derive(Clone, Debug)]
pub enum Number {
    /// A whole number.
    Int(i64),
    /// A binary fraction.
    Float(f64),
    /// Decimal digits that neither of the others holds exactly.
    Decimal(String),
}

impl Number {
    /// The nearest floating-point number.
    pub fn as_f64(&self) -> f64 {
        match self {
            Self::Int(int) => *int as f64,
            Self::Float(float) => *float,
            Self::Decimal(digits) => digits.parse().unwrap_or(f64::NAN),
        }
    }

    /// The number, if it is whole and in range.
    pub fn as_i64(&self) -> Option<i64> {
        if let Self::Int(int) = self {
            return Some(*int);
        }
        let float = self.as_f64();
        if float.fract() == 0.0 && float.abs() < i64::MAX as f64 {
            Some(float as i64)
        } else {
            None
        }
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a == b,
            _ => self.as_f64() == other.as_f64(),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(int) => int.fmt(f),
            _ => self.as_f64().fmt(f),
        }
    }
}

impl Value {
    /// An object or map of these members, in any order.
    pub(crate) fn object(members: Vec<(String, Value)>) -> Self {
        // Inserting one at a time shifts the others, which is very slow with musl's `memmove`.
        Self::Map(BTreeMap::from_iter(members))
    }

    /// A member of an object or map; null if there is none.
    pub fn get(&self, name: &str) -> &Value {
        self.as_map()
            .and_then(|map| map.get(name))
            .unwrap_or(&Value::Null)
    }

    /// Sets a member of an object or map. Does nothing to any other value.
    pub fn set(&mut self, name: &str, value: Value) {
        let Self::Map(map) = self else { return };
        match map.get_mut(name) {
            Some(held) => *held = value,
            None => _ = map.insert(name.to_owned(), value),
        }
    }

    /// The elements of a list or set; none for any other value.
    pub fn items(&self) -> &[Value] {
        match self {
            Self::List(items) => items,
            _ => &[],
        }
    }

    /// One element of a list; null if there is none.
    pub fn item(&self, index: usize) -> &Value {
        self.items().get(index).unwrap_or(&Value::Null)
    }

    /// The members of an object or map; none for any other value.
    pub fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_map().into_iter().flatten()
    }

    /// The map, if this is an object or map.
    pub fn as_map(&self) -> Option<&BTreeMap<String, Value>> {
        match self {
            Self::Map(map) => Some(map),
            _ => None,
        }
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// The number, if this is one.
    pub fn as_number(&self) -> Option<&Number> {
        match self {
            Self::Number(number) => Some(number),
            _ => None,
        }
    }

    /// Whether this is null.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Whether nothing in the value is unknown, at any depth.
    pub fn is_known(&self) -> bool {
        match self {
            Self::Unknown => false,
            Self::List(items) => items.iter().all(Self::is_known),
            Self::Map(map) => map.values().all(Self::is_known),
            _ => true,
        }
    }

    /// Whether this is null, `false`, 0 or empty.
    pub(crate) fn is_zero(&self) -> bool {
        match self {
            Self::Null => true,
            Self::Unknown => false,
            Self::Bool(flag) => !flag,
            Self::Number(number) => number.as_f64() == 0.0,
            Self::String(text) => text.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Map(map) => map.is_empty(),
        }
    }

    /// The value with null wherever it was unknown, as a state must be.
    pub(crate) fn without_unknowns(mut self) -> Value {
        self.clear_unknowns();
        self
    }

    fn clear_unknowns(&mut self) {
        match self {
            Self::Unknown => *self = Self::Null,
            Self::List(items) => items.iter_mut().for_each(Self::clear_unknowns),
            Self::Map(map) => map.values_mut().for_each(Self::clear_unknowns),
            _ => {}
        }
    }
}

/// Prints the value for a message, much as it would be written in a configuration.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Unknown => f.write_str("(known after apply)"),
            Self::Bool(flag) => flag.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::String(text) => write!(f, "{text:?}"),
            Self::List(items) => {
                let items: Vec<_> = items.iter().map(Self::to_string).collect();
                write!(f, "[{}]", items.join(", "))
            }
            Self::Map(map) => {
                let pairs: Vec<_> = map.iter().map(|(k, v)| format!("{k} = {v}")).collect();
                write!(f, "{{ {} }}", pairs.join(", "))
            }
        }
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<i64> for Value {
    fn from(int: i64) -> Self {
        Self::Number(Number::Int(int))
    }
}

impl From<f64> for Value {
    fn from(float: f64) -> Self {
        let number = Number::Float(float);
        Self::Number(number.as_i64().map_or(number, Number::Int))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text)
    }
}
