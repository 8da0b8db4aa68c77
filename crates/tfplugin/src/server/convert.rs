//! Schemas, values and diagnostics as the protocol's messages.

use serde_json::{Value as Json, json};

use super::codec;
use super::proto::{self, nested_block::Nesting, path::step::To};
use crate::{
    Diagnostic, Diagnostics, Member, Path, Presence, Result, Schema, Severity, Step, Type, Value,
};

pub(super) fn decode(schema: &Schema, encoded: Option<proto::Encoded>) -> Result<Value> {
    decode_with(codec::from_msgpack, schema, encoded)
}

/// For a resource's configuration, which never goes back to Terraform as it is.
pub(super) fn decode_sparse(schema: &Schema, encoded: Option<proto::Encoded>) -> Result<Value> {
    decode_with(codec::sparse_from_msgpack, schema, encoded)
}

fn decode_with(
    from_msgpack: fn(&Schema, &[u8]) -> Option<Value>,
    schema: &Schema,
    encoded: Option<proto::Encoded>,
) -> Result<Value> {
    let proto::Encoded { msgpack, json } = encoded.unwrap_or_default();
    let value = match (msgpack.is_empty(), json.is_empty()) {
        (false, _) => from_msgpack(schema, &msgpack),
        (true, false) => codec::from_json(schema, &json),
        (true, true) => Some(Value::Null),
    };
    value.ok_or_else(|| {
        Diagnostic::error(
            "Cannot decode a value from Terraform",
            "It does not fit the provider's schema. If the provider was replaced since the plan \
             was made, plan again.",
        )
    })
}

pub(super) fn encode(value: &Value) -> Option<proto::Encoded> {
    Some(proto::Encoded {
        msgpack: codec::to_msgpack(value),
        json: Vec::new(),
    })
}

pub(super) fn diagnostics(diagnostics: Diagnostics) -> Vec<proto::Diagnostic> {
    let convert = |diagnostic: Diagnostic| proto::Diagnostic {
        severity: match diagnostic.severity {
            Severity::Error => proto::diagnostic::Severity::Error,
            Severity::Warning => proto::diagnostic::Severity::Warning,
        }
        .into(),
        path: if !diagnostic.path.steps().is_empty() {
            Some(path(&diagnostic.path))
        } else {
            None
        },
        summary: diagnostic.summary,
        detail: diagnostic.detail,
    };
    diagnostics.into_iter().map(convert).collect()
}

pub(super) fn path(path: &Path) -> proto::Path {
    let convert = |step: &Step| proto::path::Step {
        to: Some(match step {
            Step::Attribute(name) => To::Attribute(name.clone()),
            Step::Index(index) => To::Index(*index as i64),
            Step::Key(key) => To::Key(key.clone()),
        }),
    };
    proto::Path {
        steps: path.steps().iter().map(convert).collect(),
    }
}

pub(super) fn schema(schema: &Schema) -> proto::Schema {
    proto::Schema {
        block: Some(block(schema)),
    }
}

fn block(schema: &Schema) -> proto::Block {
    let mut block = proto::Block {
        description: schema.description.to_owned(),
        markup: proto::Markup::Markdown.into(),
        ..proto::Block::default()
    };
    for member in &schema.members {
        match member.block_schema() {
            Some(schema) => block.blocks.push(nested_block(member, schema)),
            None => block.attributes.push(attribute(member)),
        }
    }
    block
}

fn nested_block(member: &Member, schema: &Schema) -> proto::NestedBlock {
    let limits = (member.min_items, member.max_items.unwrap_or(0));
    let (nesting, (min_items, max_items)) = match member.ty {
        Type::List(_) => (Nesting::List, limits),
        Type::Set(_) => (Nesting::Set, limits),
        Type::Map(_) => (Nesting::Map, (0, 0)),
        // Terraform wants a single block's limits to be equal: 1 if it is required, or else 0.
        _ => (Nesting::Single, (member.min_items, member.min_items)),
    };
    proto::NestedBlock {
        name: member.name.to_owned(),
        block: Some(proto::Block {
            description: member.description.to_owned(),
            deprecated: member.deprecated.is_some(),
            ..block(schema)
        }),
        nesting: nesting.into(),
        min_items: min_items as i64,
        max_items: max_items as i64,
    }
}

fn attribute(member: &Member) -> proto::Attribute {
    proto::Attribute {
        name: member.name.to_owned(),
        type_json: type_json(&member.ty),
        description: member.description.to_owned(),
        markup: proto::Markup::Markdown.into(),
        required: member.presence == Presence::Required,
        optional: !matches!(member.presence, Presence::Required | Presence::Output),
        computed: member.is_computed || member.presence == Presence::Output,
        sensitive: member.is_sensitive,
        deprecated: member.deprecated.is_some(),
        write_only: member.is_write_only,
    }
}

fn type_json(ty: &Type) -> Vec<u8> {
    let mut json = String::new();
    write_type(ty, &mut json);
    json.into_bytes()
}

/// Written directly, since trees of JSON for the data sources' large types would slow each start.
/// Members' names are identifiers, and need no escapes.
fn write_type(ty: &Type, json: &mut String) {
    let mut collection = |kind: &str, element: &Type| {
        json.extend(["[\"", kind, "\","]);
        write_type(element, json);
        json.push(']');
    };
    match ty {
        Type::List(element) => collection("list", element),
        Type::Set(element) => collection("set", element),
        Type::Map(element) => collection("map", element),
        Type::Bool => *json += "\"bool\"",
        Type::Number | Type::Integer | Type::Id => *json += "\"number\"",
        Type::String => *json += "\"string\"",
        Type::Any => *json += "\"dynamic\"",
        Type::Object(schema) => {
            *json += "[\"object\",{";
            for (index, member) in schema.members.iter().enumerate() {
                json.extend([if index == 0 { "\"" } else { ",\"" }, member.name, "\":"]);
                write_type(&member.ty, json);
            }
            *json += "}]";
        }
    }
}

/// The narrowest type that `value` has.
fn type_json_of(value: &Value) -> Json {
    match value {
        Value::Bool(_) => json!("bool"),
        Value::Number(_) => json!("number"),
        Value::String(_) | Value::Null | Value::Unknown => json!("string"),
        Value::List(items) => json!(["tuple", items.iter().map(type_json_of).collect::<Json>()]),
        Value::Map(entries) => {
            let members = entries.iter().map(|(name, v)| (name, type_json_of(v)));
            json!(["object", members.collect::<Json>()])
        }
    }
}

/// The schema of an action or a list, whose configuration the provider never fills in.
pub(super) fn input_schema(inputs: &Schema) -> proto::Schema {
    let members = inputs.members.iter().cloned().map(Member::uncomputed);
    schema(&Schema {
        members: members.collect(),
        ..*inputs
    })
}

pub(super) fn identity(identity: &Value) -> Option<proto::Identity> {
    let value = encode(identity);
    if !identity.is_null() {
        Some(proto::Identity { value })
    } else {
        None
    }
}

pub(super) fn identity_schema(identity: &Schema) -> proto::IdentitySchema {
    let attribute = |member: &Member| proto::identity_schema::Attribute {
        name: member.name.to_owned(),
        type_json: type_json(&member.ty),
        required: true,
        description: member.description.to_owned(),
    };
    proto::IdentitySchema {
        attributes: identity.members.iter().map(attribute).collect(),
    }
}

pub(super) fn function(schema: &Schema) -> proto::Function {
    let type_of = |member: &Member| type_json(&member.ty);
    let parameter = |member: &Member| proto::function::Parameter {
        name: member.name.to_owned(),
        type_json: type_of(member),
        description: member.description.to_owned(),
        markup: proto::Markup::Markdown.into(),
    };
    proto::Function {
        parameters: schema.parameters().map(parameter).collect(),
        returned: (schema.result().map(type_of))
            .map(|type_json| proto::function::Returned { type_json }),
        summary: schema.description.lines().take(1).collect(),
        description: schema.description.to_owned(),
        markup: proto::Markup::Markdown.into(),
    }
}

/// What the function declared by `schema` returned.
pub(super) fn result(schema: &Schema, value: &Value) -> proto::Encoded {
    let msgpack = match schema.result().map(|result| &result.ty) {
        Some(Type::Any) => {
            codec::to_msgpack_with_type(type_json_of(value).to_string().as_bytes(), value)
        }
        _ => codec::to_msgpack(value),
    };
    proto::Encoded {
        msgpack,
        json: Vec::new(),
    }
}

pub(super) fn findings(found: Result<Diagnostics>) -> proto::DiagnosticsReply {
    proto::DiagnosticsReply {
        diagnostics: diagnostics(found.unwrap_or_else(|error| vec![error])),
    }
}
