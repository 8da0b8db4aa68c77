//! Values in MessagePack and JSON.
//!
//! Terraform sends a number as an integer or a float only if that is exact, and as a string
//! otherwise. Only the type tells such a string from text.

use rmp::encode::{self as write, ByteBuf};
use rmp::{Marker, decode as read};
use serde_json::Value as Json;

use crate::{Number, Schema, Type, Value};

/// An object of `schema`, or null or unknown. `None` if the bytes do not fit it.
pub(crate) fn from_msgpack(schema: &Schema, bytes: &[u8]) -> Option<Value> {
    decode_all(Shape::Object(schema), bytes)
}

/// The same without its null members and those of its blocks, which are most of a configuration.
/// An attribute's value stays whole, since a plan hands it back to Terraform.
pub(crate) fn sparse_from_msgpack(schema: &Schema, bytes: &[u8]) -> Option<Value> {
    decode_all(Shape::SparseBlock(schema), bytes)
}

/// One value of any type.
pub(crate) fn value_from_msgpack(ty: &Type, bytes: &[u8]) -> Option<Value> {
    decode_all(Shape::of(ty), bytes)
}

/// A value whose declared type is [`Type::Any`] travels beside its own type.
pub(crate) fn to_msgpack_with_type(type_json: &[u8], value: &Value) -> Vec<u8> {
    let mut bytes = ByteBuf::new();
    _ = write::write_array_len(&mut bytes, 2);
    _ = write::write_bin(&mut bytes, type_json);
    encode(value, &mut bytes);
    bytes.into_vec()
}

/// An object of `schema` from JSON, which has no unknown values.
pub(crate) fn from_json(schema: &Schema, bytes: &[u8]) -> Option<Value> {
    convert(Shape::Object(schema), serde_json::from_slice(bytes).ok()?)
}

pub(crate) fn to_msgpack(value: &Value) -> Vec<u8> {
    let mut bytes = ByteBuf::new();
    encode(value, &mut bytes);
    bytes.into_vec()
}

/// As much of a type as the encodings tell apart.
#[derive(Clone, Copy)]
enum Shape<'a> {
    Bool,
    Number,
    String,
    Sequence(&'a Type),
    Map(&'a Type),
    Object(&'a Schema),
    /// An object whose null members are left out.
    SparseBlock(&'a Schema),
    SparseBlocks(&'a Schema),
    Any,
}

impl<'a> Shape<'a> {
    fn of(ty: &'a Type) -> Self {
        match ty {
            Type::Bool => Self::Bool,
            Type::Number | Type::Integer | Type::Id => Self::Number,
            Type::String => Self::String,
            Type::List(element) | Type::Set(element) => Self::Sequence(element),
            Type::Map(element) => Self::Map(element),
            Type::Object(schema) => Self::Object(schema),
            Type::Any => Self::Any,
        }
    }

    fn entry(self, key: &str) -> Option<Self> {
        match self {
            Self::Map(element) => Some(Self::of(element)),
            Self::Object(schema) => Some(Self::of(&schema.member(key)?.ty)),
            Self::SparseBlock(schema) => {
                let member = schema.member(key)?;
                Some(match (member.block_schema(), Self::of(&member.ty)) {
                    (Some(schema), Self::Object(_)) => Self::SparseBlock(schema),
                    (Some(schema), Self::Sequence(_)) => Self::SparseBlocks(schema),
                    (_, shape) => shape,
                })
            }
            _ => None,
        }
    }
}

fn decode_all(shape: Shape<'_>, mut bytes: &[u8]) -> Option<Value> {
    let value = decode(shape, &mut bytes)?;
    if bytes.is_empty() { Some(value) } else { None }
}

fn decode(shape: Shape<'_>, bytes: &mut &[u8]) -> Option<Value> {
    use Marker::*;
    Some(match (Marker::from_u8(*bytes.first()?), shape) {
        (Null, _) => read::read_nil(bytes).ok().map(|()| Value::Null)?,
        // An extension may say more about the value, such as that it will not be null.
        (FixExt1 | FixExt2 | FixExt4 | FixExt8 | FixExt16 | Ext8 | Ext16 | Ext32, _) => {
            let length = read::read_ext_meta(bytes).ok()?.size;
            bytes.split_off(..length as usize)?;
            Value::Unknown
        }
        // Its type is skipped, so a number that came as a string stays one.
        (FixArray(2), Shape::Any)
            if matches!(Marker::from_u8(*bytes.get(1)?), Bin8 | Bin16 | Bin32) =>
        {
            read::read_array_len(bytes).ok()?;
            let length = read::read_bin_len(bytes).ok()?;
            bytes.split_off(..length as usize)?;
            decode(shape, bytes)?
        }
        (True | False, Shape::Any) => decode(Shape::Bool, bytes)?,
        (FixStr(_) | Str8 | Str16 | Str32, Shape::Any) => decode(Shape::String, bytes)?,
        (FixArray(_) | Array16 | Array32, Shape::Any) => {
            decode(Shape::Sequence(&Type::Any), bytes)?
        }
        (FixMap(_) | Map16 | Map32, Shape::Any) => decode(Shape::Map(&Type::Any), bytes)?,
        (_, Shape::Any) => decode(Shape::Number, bytes)?,
        (_, Shape::Bool) => read::read_bool(bytes).ok()?.into(),
        (_, Shape::String) => text(bytes)?.into(),
        (F32, Shape::Number) => Value::Number(Number::Float(read::read_f32(bytes).ok()?.into())),
        (F64, Shape::Number) => Value::Number(Number::Float(read::read_f64(bytes).ok()?)),
        (FixStr(_) | Str8 | Str16 | Str32, Shape::Number) => digits(text(bytes)?),
        (_, Shape::Number) => {
            let int: i128 = read::read_int(bytes).ok()?;
            i64::try_from(int).map_or_else(|_| digits(&int.to_string()), Value::from)
        }
        (_, Shape::Sequence(element)) => sequence(Shape::of(element), bytes)?,
        (_, Shape::SparseBlocks(schema)) => sequence(Shape::SparseBlock(schema), bytes)?,
        (_, Shape::Map(_) | Shape::Object(_) | Shape::SparseBlock(_)) => {
            let mut entries = Vec::new();
            for _ in 0..read::read_map_len(bytes).ok()? {
                let key = text(bytes)?;
                match (shape, bytes.strip_prefix(&[Null.to_u8()])) {
                    (Shape::SparseBlock(_), Some(rest)) => *bytes = rest,
                    _ => entries.push((key.to_owned(), decode(shape.entry(key)?, bytes)?)),
                }
            }
            Value::object(entries)
        }
    })
}

fn sequence(element: Shape<'_>, bytes: &mut &[u8]) -> Option<Value> {
    let length = read::read_array_len(bytes).ok()?;
    let items = (0..length).map(|_| decode(element, bytes));
    Some(Value::List(items.collect::<Option<_>>()?))
}

fn text<'a>(bytes: &mut &'a [u8]) -> Option<&'a str> {
    let length = read::read_str_len(bytes).ok()?;
    str::from_utf8(bytes.split_off(..length as usize)?).ok()
}

fn digits(text: &str) -> Value {
    let decimal = |_| Number::Decimal(text.to_owned());
    Value::Number(text.parse().map_or_else(decimal, Number::Int))
}

fn convert(shape: Shape<'_>, json: Json) -> Option<Value> {
    Some(match (json, shape) {
        (Json::Null, _) => Value::Null,
        (Json::Bool(flag), Shape::Bool) => flag.into(),
        (Json::Number(number), Shape::Number) => digits(&number.to_string()),
        (Json::String(text), Shape::String) => text.into(),
        (Json::Array(items), Shape::Sequence(element)) => {
            let items = items.into_iter().map(|i| convert(Shape::of(element), i));
            Value::List(items.collect::<Option<_>>()?)
        }
        (Json::Object(entries), Shape::Map(_) | Shape::Object(_)) => {
            let entries = entries.into_iter().map(|(key, json)| {
                let value = convert(shape.entry(&key)?, json)?;
                Some((key, value))
            });
            Value::object(entries.collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

fn encode(value: &Value, out: &mut ByteBuf) {
    // Writing to memory cannot fail, and the limit on a message keeps lengths within 32 bits.
    match value {
        Value::Null => _ = write::write_nil(out),
        Value::Unknown => out.as_mut_vec().extend([Marker::FixExt1.to_u8(), 0, 0]),
        Value::Bool(flag) => _ = write::write_bool(out, *flag),
        Value::Number(Number::Int(int)) => _ = write::write_sint(out, *int),
        Value::Number(Number::Float(float)) => _ = write::write_f64(out, *float),
        Value::Number(Number::Decimal(text)) | Value::String(text) => {
            _ = write::write_str(out, text);
        }
        Value::List(items) => {
            _ = write::write_array_len(out, items.len() as u32);
            items.iter().for_each(|item| encode(item, out));
        }
        Value::Map(entries) => {
            _ = write::write_map_len(out, entries.len() as u32);
            for (key, value) in entries {
                _ = write::write_str(out, key);
                encode(value, out);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Member;

    fn schema(ty: Type) -> Schema {
        Schema {
            description: "",
            members: vec![Member::new("a", "", ty)],
        }
    }

    /// `{ a = ... }`
    fn object(member: &[u8]) -> Vec<u8> {
        [b"\x81\xa1a", member].concat()
    }

    #[test]
    fn values_come_back_byte_for_byte() {
        let numbers = || Box::new(Type::Number);
        let cases: [(Type, &[u8]); 11] = [
            (Type::Id, b"\x00"),
            (Type::Id, b"\xff"),
            (Type::Integer, b"\xcf\x7f\xff\xff\xff\xff\xff\xff\xff"),
            (Type::Number, b"\xcb\x3f\xe0\0\0\0\0\0\0"),
            (Type::Number, b"\xa30.1"),
            (Type::Number, b"\xb90.33333333333333333333333"),
            (Type::String, b"\xa3007"),
            (Type::Bool, b"\xc3"),
            (Type::Bool, b"\xc0"),
            (Type::Set(numbers()), b"\x92\x01\xd4\0\0"),
            (Type::Map(numbers()), b"\x81\xa1k\xa30.2"),
        ];
        for (ty, member) in cases {
            let bytes = object(member);
            let value = from_msgpack(&schema(ty), &bytes).unwrap();
            assert_eq!(to_msgpack(&value), bytes, "{value}");
        }
    }

    #[test]
    fn the_type_tells_digits_from_text() {
        let decoded = |ty| from_msgpack(&schema(ty), &object(b"\xa30.1")).unwrap();
        assert_eq!(decoded(Type::Number).get("a"), &Value::from(0.1));
        assert_eq!(decoded(Type::String).get("a"), &Value::from("0.1"));
    }

    #[test]
    fn a_refined_unknown_is_unknown() {
        let value = from_msgpack(&schema(Type::String), &object(b"\xc7\x03\x0c\x81\x01\xc2"));
        assert_eq!(value.unwrap().get("a"), &Value::Unknown);
    }

    #[test]
    fn bytes_that_do_not_fit_are_refused() {
        let schema = schema(Type::List(Box::new(Type::String)));
        for member in [
            &b""[..],
            b"\x91\x01",
            b"\x91\xa5ab",
            b"\xdd\xff\xff\xff\xff",
            b"\x90\x00",
        ] {
            assert_eq!(from_msgpack(&schema, &object(member)), None, "{member:?}");
        }
        assert_eq!(from_msgpack(&schema, b"\x81\xa1b\xc0"), None);
    }

    #[test]
    fn the_sparse_form_keeps_the_nulls_within_an_attribute() {
        let inner: &Schema = Box::leak(Box::new(schema(Type::String)));
        let objects = || Type::List(Box::new(Type::Object(inner)));
        let outer = Schema {
            description: "",
            members: vec![
                Member::new("attribute", "", objects()),
                Member::new("blocks", "", objects()).block(),
                Member::new("map", "", Type::Map(Box::new(Type::String))),
                Member::new("one", "", Type::Object(inner)).block(),
                Member::new("unknown", "", Type::String),
                Member::new("unset", "", Type::String),
            ],
        };
        let blank = || inner.object(|_| Value::Null);
        let bytes = to_msgpack(&outer.object(|member| match member.name {
            "attribute" | "blocks" => Value::List(vec![blank()]),
            "map" | "one" => blank(),
            "unknown" => Value::Unknown,
            _ => Value::Null,
        }));
        assert_eq!(
            sparse_from_msgpack(&outer, &bytes).unwrap().to_string(),
            "{ attribute = [{ a = null }], blocks = [{  }], map = { a = null }, one = {  }, \
             unknown = (known after apply) }"
        );
    }

    #[test]
    fn json_gives_the_same_values() {
        let schema = schema(Type::List(Box::new(Type::Number)));
        let value = from_json(&schema, br#"{"a": [1, 0.1, null]}"#).unwrap();
        assert_eq!(to_msgpack(&value), object(b"\x93\x01\xa30.1\xc0"));
        assert_eq!(from_json(&schema, br#"{"a": true}"#), None);
    }
}
