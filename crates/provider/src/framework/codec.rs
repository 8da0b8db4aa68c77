//! Between declarations and OpenNebula's templates, by each member's `key`.
//!
//! A flag is `YES` or `NO`, a list is joined by commas, and a map or block is a vector.
//! A key such as `NETWORK_MODE=auto` makes a flag stand for that one value, and the key `*`
//! gives a map whose pairs are a vector's other attributes.

use opennebula_client::{Template, Vector};
use opennebula_runtime::text::is_yes;
use tfplugin::{Member, Model, Number, Presence, Schema, Type, Value};

const OTHERS: &str = "*";

/// The members that have a name on the server, each with that name.
pub fn keyed(schema: &Schema) -> impl Iterator<Item = (&'static str, &Member)> {
    schema
        .members
        .iter()
        .filter_map(|member| Some((split_key(member)?.0, member)))
        .filter(|(key, _)| *key != OTHERS)
}

/// A member's name on the server, and the one value that it stands for if it is such a flag.
fn split_key(member: &Member) -> Option<(&'static str, Option<&'static str>)> {
    let key = member.key?;
    // This runs for each member of each block, and only flags need the search.
    let flag = match member.ty {
        Type::Bool => key.split_once('='),
        _ => None,
    };
    Some(flag.map_or((key, None), |(key, value)| (key, Some(value))))
}

/// Those of them that a configuration sets.
pub fn arguments(schema: &Schema) -> impl Iterator<Item = (&'static str, &Member)> {
    keyed(schema).filter(|(_, member)| member.presence != Presence::Output)
}

/// The map that takes a vector's other attributes.
pub fn others(schema: &Schema) -> Option<&Member> {
    schema
        .members
        .iter()
        .find(|member| member.key == Some(OTHERS))
}

/// Whether `key` is among a vector's other attributes.
pub fn is_other(schema: &Schema, key: &str) -> bool {
    !arguments(schema).any(|(taken, _)| taken.eq_ignore_ascii_case(key))
}

/// The arguments that are set, as the server takes them.
pub fn encode<M: Model>(model: &M) -> Template {
    let (mut template, object) = (Template::new(), model.to_sparse_value());
    for (key, member) in arguments(M::schema()) {
        let value = object.get(member.name);
        let vectors: Vec<Vector> = match (member.block_schema(), &member.ty) {
            (Some(schema), _) => value
                .items()
                .iter()
                .map(|block| vector(key, schema, block))
                .collect(),
            (None, Type::Map(_)) => {
                let mut vector = Vector::new(key);
                vector.extend(
                    value
                        .entries()
                        .filter_map(|(key, value)| Some((key, value.as_str()?))),
                );
                vec![vector]
            }
            _ => {
                template.extend(text(member, value).map(|text| (key, text)));
                continue;
            }
        };
        template.extend(vectors.into_iter().filter(|vector| !vector.is_empty()));
    }
    template
}

/// One block's arguments, as a vector called `name`.
pub fn encode_vector<M: Model>(name: &str, model: &M) -> Vector {
    vector(name, M::schema(), &model.to_sparse_value())
}

/// One block's outputs, which say what the server held.
pub fn outputs<M: Model>(name: &str, model: &M) -> Vector {
    let (mut vector, block) = (Vector::new(name), model.to_sparse_value());
    let outputs = keyed(M::schema()).filter(|(_, member)| member.presence == Presence::Output);
    vector.extend(
        outputs.filter_map(|(key, member)| Some((key, text(member, block.get(member.name))?))),
    );
    vector
}

fn vector(name: &str, schema: &Schema, block: &Value) -> Vector {
    let mut vector = Vector::new(name);
    let others = others(schema)
        .into_iter()
        .flat_map(|member| block.get(member.name).entries());
    vector.extend(others.filter_map(|(key, value)| Some((key, value.as_str()?))));
    vector.extend(
        arguments(schema)
            .filter_map(|(key, member)| Some((key, text(member, block.get(member.name))?))),
    );
    vector
}

/// One value as the server takes it; none if it is unset or unknown.
pub fn text(member: &Member, value: &Value) -> Option<String> {
    match (value, flag_value(member)) {
        // It says what the server assumes.
        (Value::Bool(true), _) if member.presence == Presence::Default(true.into()) => None,
        (Value::Bool(true), Some(value)) => Some(value.to_owned()),
        (Value::Bool(false), Some(_)) => None,
        (Value::Bool(flag), None) => Some(if *flag { "YES" } else { "NO" }.to_owned()),
        (Value::Number(number), _) => Some(number.to_string()),
        (Value::String(text), _) => Some(text.clone()),
        (Value::List(items), _) => Some(
            items
                .iter()
                .filter_map(|item| text(member, item))
                .collect::<Vec<_>>()
                .join(separator(member)),
        ),
        _ => None,
    }
}

/// Drivers read a few lists as words.
fn separator(member: &Member) -> &'static str {
    match member.key {
        Some("BRIDGE_LIST" | "CEPH_HOST") => " ",
        _ => ",",
    }
}

fn flag_value(member: &Member) -> Option<&'static str> {
    split_key(member)?.1
}

/// `model` with each keyed member as `template` has it.
pub fn decode<M: Model>(model: &M, template: &Template) -> M {
    overlay(model, |key, member, expected| {
        match (member.block_schema(), &member.ty) {
            (Some(schema), _) => {
                let blocks = template.vectors(key).enumerate().map(|(index, vector)| {
                    // A block may have members that the server does not know.
                    let mut block =
                        Value::Map(expected.item(index).as_map().cloned().unwrap_or_default());
                    keyed(schema).for_each(|(key, member)| {
                        block.set(member.name, parse(member, vector.get(key)))
                    });
                    if let Some(member) = others(schema) {
                        let is_free = |key: &str| {
                            !keyed(schema).any(|(taken, _)| taken == key)
                                && crate::framework::checks::tag_key(key).is_ok()
                        };
                        let pairs = vector.iter().filter(|(key, _)| is_free(key));
                        block.set(
                            member.name,
                            Value::Map(
                                pairs
                                    .map(|(key, value)| (key.to_owned(), value.into()))
                                    .collect(),
                            ),
                        );
                    }
                    block
                });
                let mut blocks: Vec<_> = blocks.collect();
                for (index, block) in expected.items().iter().enumerate() {
                    // A block with nothing in it has no vector on the server.
                    if index > blocks.len() || !vector(key, schema, block).is_empty() {
                        continue;
                    }
                    match blocks.get_mut(index) {
                        // That one is then the server's own, or a template's.
                        Some(held) if member.max_items == Some(1) => {
                            let members = schema.members.iter();
                            let required = members.filter(|it| it.presence == Presence::Required);
                            required.for_each(|member| held.set(member.name, Value::Null));
                        }
                        _ => blocks.insert(index, block.clone()),
                    }
                }
                blocks.truncate(member.max_items.unwrap_or(usize::MAX));
                Value::List(blocks)
            }
            (None, Type::Map(_)) => {
                let pairs = template.vector(key).into_iter().flat_map(Vector::iter);
                Value::Map(
                    pairs
                        .map(|(key, value)| (key.to_owned(), value.into()))
                        .collect(),
                )
            }
            _ => parse(member, template.get(key)),
        }
    })
}

/// A block with each keyed member as `vector` has it.
pub fn decode_vector<M: Model>(vector: &Vector) -> M {
    overlay(&M::default(), |key, member, _| {
        parse(member, vector.get(key))
    })
}

/// `model` with each keyed member replaced by what `value_of` makes of its key and present value.
pub fn overlay<M: Model>(model: &M, mut value_of: impl FnMut(&str, &Member, &Value) -> Value) -> M {
    let object = model.to_sparse_value();
    M::from_value(&overlay_object(M::schema(), &object, &mut value_of))
}

/// The same for an untyped object.
pub fn overlay_object(
    schema: &Schema,
    object: &Value,
    value_of: &mut dyn FnMut(&str, &Member, &Value) -> Value,
) -> Value {
    let mut changes = Vec::new();
    for (key, member) in keyed(schema) {
        let old = object.get(member.name);
        let new = value_of(key, member, old);
        if new != *old {
            changes.push((member.name.to_owned(), new));
        }
    }
    // Merging all at once is much cheaper than setting each.
    let mut members = object.as_map().cloned().unwrap_or_default();
    members.append(&mut changes.into_iter().collect());
    Value::Map(members)
}

/// One value as the server gave it; null if it is missing or does not fit the type.
pub fn parse(member: &Member, text: Option<&str>) -> Value {
    text.map_or(Value::Null, |text| typed(member, &member.ty, text))
}

fn typed(member: &Member, ty: &Type, text: &str) -> Value {
    match ty {
        Type::String => text.into(),
        Type::Bool => match flag_value(member) {
            Some(value) => text.eq_ignore_ascii_case(value).into(),
            None => is_yes(text).into(),
        },
        Type::Integer | Type::Id => text
            .trim()
            .parse()
            .map_or(Value::Null, |int| Value::Number(Number::Int(int))),
        Type::Number => text
            .trim()
            .parse()
            .ok()
            .filter(|float: &f64| float.is_finite())
            .map_or(Value::Null, Value::from),
        Type::List(element) | Type::Set(element) => {
            let items = text
                .split(separator(member))
                .map(str::trim)
                .filter(|item| !item.is_empty());
            Value::List(items.map(|item| typed(member, element, item)).collect())
        }
        Type::Map(_) | Type::Object(_) | Type::Any => Value::Null,
    }
}
