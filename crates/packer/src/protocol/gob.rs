//! Writing Go's gob format, for the few values that Packer may want in it. Nothing is read.

use serde_json::Value;

use super::spec::{Member, Shape, Type};

type Bytes = Vec<u8>;

const CTY: &str = "github.com/zclconf/go-cty/cty.";

// The types that gob knows by itself.
const BOOL: i64 = 1;
const INT: i64 = 2;
const UINT: i64 = 3;
const STRING: i64 = 6;
const INTERFACE: i64 = 8;
// Those that a stream defines before it uses them. Any number from 65 on will do.
const OPAQUE: i64 = 65;
const MAP: i64 = 66;
const LIST: i64 = 67;
const OPAQUE_MAP: i64 = 68;
const FIRST_STRUCT: i64 = 69;

/// A struct's name and fields. The fields go by name, so those that are never set can be left out.
type Struct = (&'static str, &'static [(&'static str, i64)]);

const ATTR_SPEC: Struct = ("AttrSpec", &[("Name", STRING), ("Type", OPAQUE)]);
const BLOCK_SPEC: Struct = ("BlockSpec", &[("TypeName", STRING), ("Nested", INTERFACE)]);
const CTY_TYPE: Struct = ("gobType", &[("Version", INT), ("Impl", INTERFACE)]);
const PRIMITIVE: Struct = ("primitiveType", &[("Kind", UINT)]);
const COLLECTION: Struct = ("collection", &[("ElementTypeT", OPAQUE)]);
const OBJECT: Struct = ("typeObject", &[("AttrTypes", OPAQUE_MAP)]);
const CTY_VALUE: Struct = ("gobValue", &[("Ty", OPAQUE), ("V", INTERFACE)]);
const COMMAND_FINISHED: Struct = ("CommandFinished", &[("ExitStatus", INT)]);

pub fn exit_status(status: i64) -> Bytes {
    let value = typed(FIRST_STRUCT, record([int(status)]));
    [define(FIRST_STRUCT, COMMAND_FINISHED), message(value)].concat()
}

pub fn spec(members: &[Member]) -> Bytes {
    stream(&[ATTR_SPEC, BLOCK_SPEC], object_spec(members))
}

/// A cty object with these members, which are all arguments.
pub fn object(members: &[(&str, &Type)], value: &Value) -> Bytes {
    let types = map(members.iter().map(|(name, kind)| (*name, cty_type(kind))));
    let kind = wrapped_type("typeObject", OBJECT, types);
    let values = members
        .iter()
        .map(|(name, _)| (*name, dynamic(&value[name])));
    let values = interface("map[string]interface {}", typed(MAP, map(values)));
    let inner = stream(&[CTY_VALUE], typed(FIRST_STRUCT, record([kind, values])));
    stream(&[], typed(OPAQUE, counted(inner)))
}

fn object_spec(members: &[Member]) -> Typed {
    let entry = |member: &Member| {
        let name = counted(&member.name);
        let block = |go_name, nested| {
            let nested = interface(
                "github.com/hashicorp/hcl/v2/hcldec.ObjectSpec",
                object_spec(nested),
            );
            let fields = record([name.clone(), nested]);
            interface(go_name, typed(FIRST_STRUCT + 1, fields))
        };
        match &member.shape {
            Shape::Argument(kind) => interface(
                "*hcldec.AttrSpec",
                typed(FIRST_STRUCT, record([name.clone(), cty_type(kind)])),
            ),
            Shape::Block(nested) => block("*hcldec.BlockSpec", nested),
            Shape::Blocks(nested) => block("*hcldec.BlockListSpec", nested),
        }
    };
    let entries = members.iter().map(|it| (it.name.as_str(), entry(it)));
    typed(MAP, map(entries))
}

fn cty_type(kind: &Type) -> Bytes {
    let primitive = |letter: u8| wrapped_type("primitiveType", PRIMITIVE, uint(letter.into()));
    match kind {
        Type::String => primitive(b'S'),
        Type::Integer | Type::Number => primitive(b'N'),
        Type::Bool => primitive(b'B'),
        Type::List(element) => wrapped_type("typeList", COLLECTION, cty_type(element)),
        Type::Map(element) => wrapped_type("typeMap", COLLECTION, cty_type(element)),
    }
}

/// A cty type is a stream of its own, around a struct of one field.
fn wrapped_type(go_name: &str, declaration: Struct, field: Bytes) -> Bytes {
    let inner = typed(FIRST_STRUCT + 1, record([field]));
    let fields = record([int(0), interface(&format!("{CTY}{go_name}"), inner)]);
    counted(stream(
        &[CTY_TYPE, declaration],
        typed(FIRST_STRUCT, fields),
    ))
}

/// What a cty value holds inside.
fn dynamic(value: &Value) -> Bytes {
    let (go_name, value) = match value {
        Value::Null => return uint(0),
        Value::Bool(flag) => ("bool", typed(BOOL, uint((*flag).into()))),
        Value::String(text) => ("string", typed(STRING, counted(text))),
        Value::Number(number) => {
            let float = big_float(number.as_f64().unwrap_or_default());
            ("math/big.Float", typed(OPAQUE, counted(float)))
        }
        Value::Array(items) => (
            "[]interface {}",
            typed(LIST, list(items.iter().map(dynamic))),
        ),
        Value::Object(pairs) => {
            let entries = pairs.iter().map(|(key, it)| (key.as_str(), dynamic(it)));
            ("map[string]interface {}", typed(MAP, map(entries)))
        }
    };
    interface(go_name, value)
}

/// Go's `big.Float`: a version, flags, the precision, and unless it is 0 an exponent and a mantissa.
fn big_float(number: f64) -> Bytes {
    const EXACT: u8 = 1 << 3;
    const FINITE: u8 = 1 << 1;
    let precision = u64::BITS.to_be_bytes();
    if !number.is_normal() {
        return [&[1, EXACT][..], &precision].concat();
    }
    let (bits, flags) = (number.to_bits(), EXACT | FINITE | u8::from(number < 0.0));
    let exponent = ((bits >> 52 & 0x7ff) as i32 - 1022).to_be_bytes();
    let mantissa = (bits << 11 | 1 << 63).to_be_bytes();
    [&[1, flags][..], &precision, &exponent, &mantissa].concat()
}

/// A value as it stands alone, with the number of its type.
struct Typed(i64, Bytes);

fn typed(id: i64, value: Bytes) -> Typed {
    // What is not a struct counts as the only field of one.
    let start: &[u8] = if id < FIRST_STRUCT { &[0] } else { &[] };
    Typed(id, [start, &value].concat())
}

fn interface(go_name: &str, Typed(id, value): Typed) -> Bytes {
    [counted(go_name), int(id), counted(value)].concat()
}

fn stream(structs: &[Struct], value: Typed) -> Bytes {
    // The fields of gob's `wireType`.
    let (slice, map, opaque) = (1, 3, 4);
    let mut messages = vec![
        definition(OPAQUE, opaque, "opaque", &[]),
        definition(MAP, map, "map", &[int(STRING), int(INTERFACE)]),
        definition(LIST, slice, "list", &[int(INTERFACE)]),
        definition(OPAQUE_MAP, map, "types", &[int(STRING), int(OPAQUE)]),
    ];
    messages.extend(
        (FIRST_STRUCT..)
            .zip(structs)
            .map(|(id, it)| define(id, *it)),
    );
    messages.push(message(value));
    messages.concat()
}

fn message(Typed(id, value): Typed) -> Bytes {
    counted([int(id), value].concat())
}

fn define(id: i64, (name, fields): Struct) -> Bytes {
    let fields = fields
        .iter()
        .map(|(name, id)| record([counted(name), int(*id)]));
    definition(id, 2, name, &[list(fields)])
}

fn definition(id: i64, kind: u8, name: &str, details: &[Bytes]) -> Bytes {
    let common = record([counted(name), int(id)]);
    let description = record([common].into_iter().chain(details.iter().cloned()));
    counted([int(-id), vec![kind + 1], description, vec![0]].concat())
}

/// A struct with all of its fields. Each starts with its distance from the one before.
fn record(fields: impl IntoIterator<Item = Bytes>) -> Bytes {
    let fields = fields.into_iter().flat_map(|field| [vec![1], field]);
    fields.flatten().chain([0]).collect()
}

fn map<'a>(entries: impl ExactSizeIterator<Item = (&'a str, Bytes)>) -> Bytes {
    list(entries.map(|(key, value)| [counted(key), value].concat()))
}

fn list(items: impl ExactSizeIterator<Item = Bytes>) -> Bytes {
    let length = uint(items.len() as u64);
    length.into_iter().chain(items.flatten()).collect()
}

fn counted(bytes: impl AsRef<[u8]>) -> Bytes {
    [&uint(bytes.as_ref().len() as u64), bytes.as_ref()].concat()
}

fn int(number: i64) -> Bytes {
    uint((number << 1 ^ number >> 63).cast_unsigned())
}

fn uint(number: u64) -> Bytes {
    let bytes = number.to_be_bytes();
    let digits = &bytes[(number.leading_zeros() as usize / 8).min(7)..];
    match number {
        ..128 => digits.to_vec(),
        _ => [&[(digits.len() as u8).wrapping_neg()], digits].concat(),
    }
}
