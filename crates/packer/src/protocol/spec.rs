//! The arguments and blocks of a component, taken from the declaration of its struct.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::{gob, protobuf};

/// How Packer wants specs, and a data source's result. One plugin that is too old for protobuf makes
/// it use gob with all of them.
#[derive(Clone, Copy)]
pub enum Encoding {
    Protobuf,
    Gob,
}

pub struct Member {
    pub name: String,
    pub description: String,
    pub shape: Shape,
}

pub enum Shape {
    Argument(Type),
    Block(Vec<Member>),
    /// A block that may be repeated.
    Blocks(Vec<Member>),
}

pub enum Type {
    String,
    /// Whole and not negative. To Packer it is a number like any other.
    Integer,
    Number,
    Bool,
    List(Box<Type>),
    Map(Box<Type>),
}

impl Encoding {
    pub fn spec(self, members: &[Member]) -> Vec<u8> {
        match self {
            Self::Protobuf => protobuf::spec(members),
            Self::Gob => gob::spec(members),
        }
    }
}

pub fn members_of<T: JsonSchema>() -> Vec<Member> {
    let settings = SchemaSettings::default().with(|it| it.inline_subschemas = true);
    members(settings.into_generator().root_schema_for::<T>().as_value())
}

fn members(object: &Value) -> Vec<Member> {
    let member = |(name, schema): (&String, &Value)| Member {
        name: name.clone(),
        description: (schema["description"].as_str().unwrap_or_default()).replace('\n', " "),
        shape: if schema["properties"].is_object() {
            Shape::Block(members(schema))
        } else if schema["items"]["properties"].is_object() {
            Shape::Blocks(members(&schema["items"]))
        } else {
            Shape::Argument(type_of(schema))
        },
    };
    let properties = object["properties"].as_object().into_iter().flatten();
    properties.map(member).collect()
}

fn type_of(schema: &Value) -> Type {
    // That of an option is a list, with "null" last.
    match schema["type"].as_str().or(schema["type"][0].as_str()) {
        Some("integer") => Type::Integer,
        Some("number") => Type::Number,
        Some("boolean") => Type::Bool,
        Some("array") => Type::List(type_of(&schema["items"]).into()),
        Some("object") => Type::Map(type_of(&schema["additionalProperties"]).into()),
        _ => Type::String,
    }
}
