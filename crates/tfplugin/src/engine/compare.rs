//! Comparison by meaning.

use crate::{Dialect, Member, Presence, Schema, Type, Value};

impl Dialect {
    /// Whether two values of one argument mean the same. Nothing is the same as an unknown value.
    pub(crate) fn same(&self, member: &Member, a: &Value, b: &Value) -> bool {
        match (meaning(member, a), meaning(member, b)) {
            (None, None) => true,
            (Some(a), Some(b)) => self.same_typed(member, &member.ty, a, b),
            // Blank text may be stored as nothing.
            (Some(Value::String(text)), None) | (None, Some(Value::String(text))) => {
                (self.same_text)(text, "")
            }
            _ => false,
        }
    }

    /// Whether two blocks have the same arguments.
    pub(crate) fn same_block(&self, schema: &Schema, a: &Value, b: &Value) -> bool {
        let is_open = |member: &Member, value: &Value| {
            member.presence == Presence::ServerDefault
                && (*value == Value::Unknown || member.is_unset(value))
        };
        schema.members.iter().all(|member| {
            let (a, b) = (a.get(member.name), b.get(member.name));
            member.presence == Presence::Output
                || is_open(member, a)
                || is_open(member, b)
                || self.same(member, a, b)
        })
    }

    /// The value in `map` whose key the server takes for `key`.
    pub(crate) fn entry<'a>(&self, map: &'a Value, key: &str) -> &'a Value {
        let found = map.entries().find(|(other, _)| (self.same_key)(key, other));
        found.map_or(&Value::Null, |(_, value)| value)
    }

    pub(crate) fn same_typed(&self, member: &Member, ty: &Type, a: &Value, b: &Value) -> bool {
        match (ty, a, b) {
            (_, Value::Unknown, _) | (_, _, Value::Unknown) => false,
            (_, Value::String(a), Value::String(b)) => {
                member.is_same_text(a, b) || (self.same_text)(a, b)
            }
            (_, Value::String(text), Value::Null) | (_, Value::Null, Value::String(text)) => {
                (self.same_text)(text, "")
            }
            (Type::List(element), Value::List(a), Value::List(b)) => {
                a.len() == b.len()
                    && a.iter()
                        .zip(b)
                        .all(|(a, b)| self.same_typed(member, element, a, b))
            }
            (Type::Set(element), Value::List(a), Value::List(b)) => {
                let partners = partners(a, b, |a, b| self.same_typed(member, element, a, b));
                a.len() == b.len() && partners.iter().all(Option::is_some)
            }
            (Type::Map(element), Value::Map(_), Value::Map(_)) => {
                let covers = |a: &Value, b: &Value| {
                    a.entries().all(|(key, value)| match self.entry(b, key) {
                        Value::Null => value.is_null(),
                        other => self.same_typed(member, element, value, other),
                    })
                };
                covers(a, b) && covers(b, a)
            }
            (Type::Object(schema), Value::Map(_), Value::Map(_)) => self.same_block(schema, a, b),
            _ => a == b,
        }
    }
}

/// The value, with the default in place of an unset one.
fn meaning<'a>(member: &'a Member, value: &'a Value) -> Option<&'a Value> {
    match &member.presence {
        _ if !member.is_unset(value) => Some(value),
        Presence::Default(default) => Some(default),
        _ => None,
    }
}

/// For each of `elements`, an equal one of `others` that no earlier element took.
pub(super) fn partners<'a>(
    elements: &[Value],
    others: &'a [Value],
    same: impl Fn(&Value, &Value) -> bool,
) -> Vec<Option<&'a Value>> {
    let mut free: Vec<&Value> = others.iter().collect();
    let take = |element| {
        let position = free.iter().position(|other| same(element, other))?;
        Some(free.remove(position))
    };
    elements.iter().map(take).collect()
}
