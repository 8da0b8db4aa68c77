//! The bridge between typed declarations and Terraform's values.

use std::any::{Any, TypeId};
use std::collections::{BTreeMap, BTreeSet};

use crate::{Attr, Member, Presence, Schema, Type, Value};

/// A struct of declared attributes. Implement it with `#[derive(Model)]`.
pub trait Model: Clone + Default + Send + Sync + 'static {
    /// What the declarations say.
    fn schema() -> &'static Schema;

    /// The typed form of an object. Members that are missing or ill-typed are unset.
    fn from_value(value: &Value) -> Self;

    #[doc(hidden)]
    fn write_members(&self, members: &mut Vec<(String, Value)>, unset: Unset);

    /// The untyped form, with null for whatever is unset.
    fn to_value(&self) -> Value {
        object(self, Unset::AsNull)
    }

    /// The untyped form without whatever is unset. It is cheaper, and [`Value::get`] reads it alike.
    fn to_sparse_value(&self) -> Value {
        object(self, Unset::LeftOut)
    }

    /// The struct of type `P` that is flattened into this one at any depth, or this one itself.
    fn part<P: Any>(&self) -> Option<&P>;

    /// [`Model::part`], to change in place.
    fn part_mut<P: Any>(&mut self) -> Option<&mut P>;
}

/// How an object's untyped form has a member that is not set.
#[derive(Clone, Copy, PartialEq)]
pub enum Unset {
    /// It is null.
    AsNull,
    /// It is not there.
    LeftOut,
}

fn object<M: Model>(model: &M, unset: Unset) -> Value {
    let mut members = Vec::with_capacity(M::schema().members.len());
    model.write_members(&mut members, unset);
    Value::object(members)
}

/// A Rust type that an attribute can have. `How` is inferred; it only keeps the impls apart.
pub trait Field<How>: Sized {
    fn ty() -> Type;
    fn decode(value: &Value) -> Option<Self>;
    fn encode(&self, unset: Unset) -> Value;
    fn id_type() -> Option<TypeId> {
        None
    }
}

pub struct AsScalar;
pub struct AsId;
pub struct AsObject;
pub struct AsCollection<How>(How);

macro_rules! scalar {
    ($rust:ty, $ty:ident, |$value:ident| $decode:expr) => {
        impl Field<AsScalar> for $rust {
            fn ty() -> Type {
                Type::$ty
            }
            fn decode($value: &Value) -> Option<Self> {
                $decode
            }
            fn encode(&self, _: Unset) -> Value {
                self.to_owned().into()
            }
        }
    };
}

scalar!(bool, Bool, |value| match value {
    Value::Bool(flag) => Some(*flag),
    _ => None,
});
scalar!(Value, Any, |value| Some(value.clone()));
scalar!(i64, Integer, |value| value.as_number()?.as_i64());
scalar!(f64, Number, |value| Some(value.as_number()?.as_f64()));
scalar!(String, String, |value| value.as_str().map(str::to_owned));

/// Whatever converts to and from `u32` is an ID.
impl<T: From<u32> + Into<u32> + Copy + 'static> Field<AsId> for T {
    fn id_type() -> Option<TypeId> {
        Some(TypeId::of::<T>())
    }
    fn ty() -> Type {
        Type::Id
    }
    fn decode(value: &Value) -> Option<Self> {
        u32::try_from(value.as_number()?.as_i64()?)
            .ok()
            .map(T::from)
    }
    fn encode(&self, _: Unset) -> Value {
        i64::from((*self).into()).into()
    }
}

impl<T: Model> Field<AsObject> for T {
    fn ty() -> Type {
        Type::Object(T::schema())
    }
    fn decode(value: &Value) -> Option<Self> {
        value.as_map().map(|_| T::from_value(value))
    }
    fn encode(&self, unset: Unset) -> Value {
        object(self, unset)
    }
}

macro_rules! collection {
    ($rust:ident, $ty:ident $(, $bound:ident)?) => {
        impl<How, T: Field<How> $(+ $bound)?> Field<AsCollection<How>> for $rust<T> {
            fn ty() -> Type {
                Type::$ty(Box::new(T::ty()))
            }
            fn id_type() -> Option<TypeId> {
                T::id_type()
            }
            fn decode(value: &Value) -> Option<Self> {
                Some(value.items().iter().filter_map(T::decode).collect())
            }
            fn encode(&self, unset: Unset) -> Value {
                Value::List(self.iter().map(|item| item.encode(unset)).collect())
            }
        }
    };
}

collection!(Vec, List);
collection!(BTreeSet, Set, Ord);

impl<How, T: Field<How>> Field<AsCollection<How>> for BTreeMap<String, T> {
    fn ty() -> Type {
        Type::Map(Box::new(T::ty()))
    }
    fn decode(value: &Value) -> Option<Self> {
        Some(
            value
                .entries()
                .filter_map(|(k, v)| Some((k.clone(), T::decode(v)?)))
                .collect(),
        )
    }
    fn encode(&self, unset: Unset) -> Value {
        Value::object(
            self.iter()
                .map(|(k, v)| (k.clone(), v.encode(unset)))
                .collect(),
        )
    }
}

/// The type of the field that a closure picks.
pub fn type_of<S, How, T: Field<How>>(_field: fn(&S) -> &Attr<T>) -> Type {
    T::ty()
}

/// The Rust type of the IDs in the field that a closure picks.
pub fn id_type_of<S, How, T: Field<How>>(_field: fn(&S) -> &Attr<T>) -> Option<TypeId> {
    T::id_type()
}

/// One field of the typed form of `object`.
pub fn decode<How, T: Field<How>>(member: Option<&Member>, object: &Value) -> Attr<T> {
    let Some(member) = member else {
        return Attr::Unset;
    };
    let value = object.get(member.name);
    let is_unknown = if member.is_block {
        *value == Value::Unknown || value.items().contains(&Value::Unknown)
    } else {
        !value.is_known()
    };
    match &member.presence {
        _ if is_unknown => Attr::Unknown,
        Presence::Default(default) if member.is_unset(value) => T::decode(default).into(),
        _ if member.is_unset(value) => Attr::Unset,
        _ => T::decode(value).into(),
    }
}

/// Adds the untyped form of one field to an object's members.
#[inline(never)]
pub fn write<How, T: Field<How>>(
    members: &mut Vec<(String, Value)>,
    name: &str,
    attr: &Attr<T>,
    unset: Unset,
) {
    let value = match attr {
        Attr::Unset if unset == Unset::LeftOut => return,
        Attr::Unset => Value::Null,
        Attr::Unknown => Value::Unknown,
        Attr::Set(value) => value.encode(unset),
    };
    members.push((name.to_owned(), value));
}

#[cfg(test)]
mod tests {
    use crate::{Attr, Model};

    #[derive(Clone, Default, Model)]
    struct Whole {
        /// Left out.
        #[input]
        left_out: Attr<bool>,
        /// Kept.
        #[input]
        kept: Attr<i64>,
    }

    #[derive(Clone, Default, Model)]
    struct Narrow {
        #[flatten(except = is_left_out)]
        whole: Whole,
        /// Its own.
        #[input]
        own: Attr<String>,
    }

    fn is_left_out(name: &str) -> bool {
        name == "left_out"
    }

    #[test]
    fn an_excepted_member_is_in_neither_the_schema_nor_the_value() {
        let narrow = Narrow {
            whole: Whole {
                left_out: true.into(),
                kept: 7.into(),
            },
            own: "x".into(),
        };
        let names: Vec<_> = Narrow::schema().members.iter().map(|m| m.name).collect();
        assert_eq!(names, ["kept", "own"]);
        let Narrow { whole, own } = Narrow::from_value(&narrow.to_value());
        assert_eq!((whole.left_out, whole.kept), (Attr::Unset, 7.into()));
        assert_eq!(own.text(), "x");
    }

    #[derive(Clone, Default, Model)]
    struct Outer {
        /// Objects.
        #[input]
        inner: Attr<Vec<Whole>>,
        /// Text.
        #[input]
        text: Attr<String>,
    }

    #[test]
    fn the_sparse_form_leaves_out_only_what_is_unset() {
        let whole = Whole {
            left_out: Attr::Unset,
            kept: Attr::Unknown,
        };
        let outer = Outer {
            inner: vec![whole].into(),
            text: Attr::Unset,
        };
        assert_eq!(
            outer.to_sparse_value().to_string(),
            "{ inner = [{ kept = (known after apply) }] }"
        );
        assert_eq!(
            outer.to_value().to_string(),
            "{ inner = [{ kept = (known after apply), left_out = null }], text = null }"
        );
    }
}
