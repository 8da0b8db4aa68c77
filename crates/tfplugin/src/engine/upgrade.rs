//! Fits stored state to today's schema, whichever version wrote it.

use serde_json::Value as Json;

use crate::{Member, Number, Presence, Schema, Type, Value};

/// Drops members that no longer exist, gives new ones their default, and converts retyped ones.
pub(crate) fn fit(schema: &Schema, stored: &Json) -> Value {
    schema.object(|member| {
        match stored
            .get(member.name)
            .map(|json| convert(&member.ty, json))
        {
            _ if member.is_write_only => Value::Null,
            Some(Value::Null) | None => missing(member),
            Some(value) => value,
        }
    })
}

/// Makes empty each null collection among the arguments. The legacy SDK stores null for a
/// configured `[]`, and Terraform lets no plan keep that.
///
/// It is for a refresh. [`fit`] runs again at apply, and must not change what was planned from.
pub(crate) fn without_null_collections(schema: &Schema, state: &Value) -> Value {
    schema.object(|member| {
        let is_collection = matches!(member.ty, Type::List(_) | Type::Set(_) | Type::Map(_));
        let is_plain = member.presence == Presence::Optional && member.deprecated.is_none();
        match (state.get(member.name), member.block_schema()) {
            (Value::Null, None) if is_collection && is_plain => member.blank(),
            (Value::List(blocks), Some(schema)) => {
                let fill = |block| without_null_collections(schema, block);
                Value::List(blocks.iter().map(fill).collect())
            }
            (value, _) => value.clone(),
        }
    })
}

fn missing(member: &Member) -> Value {
    let has_default = matches!(member.presence, Presence::Default(_));
    if member.is_block || has_default {
        member.blank()
    } else {
        Value::Null
    }
}

fn convert(ty: &Type, json: &Json) -> Value {
    match (ty, json) {
        (Type::Object(schema), Json::Object(_)) => fit(schema, json),
        (Type::Map(element), Json::Object(map)) => Value::Map(
            map.iter()
                .map(|(key, json)| (key.clone(), convert(element, json)))
                .collect(),
        ),
        (Type::List(element) | Type::Set(element), Json::Array(items)) => Value::List(
            items
                .iter()
                .map(|json| convert(element, json))
                .filter(|item| !item.is_null())
                .collect(),
        ),
        (_, Json::String(text)) => scalar(ty, text),
        (_, Json::Bool(_) | Json::Number(_)) => scalar(ty, &json.to_string()),
        _ => Value::Null,
    }
}

fn scalar(ty: &Type, text: &str) -> Value {
    match ty {
        Type::String => text.into(),
        Type::Bool => text.parse().map_or(Value::Null, Value::Bool),
        Type::Number | Type::Integer | Type::Id => match (text.parse::<i64>(), text.parse::<f64>())
        {
            (Ok(int), _) => int.into(),
            (_, Ok(float)) if float.is_finite() => Value::Number(Number::Decimal(text.to_owned())),
            _ => Value::Null,
        },
        _ => Value::Null,
    }
}
