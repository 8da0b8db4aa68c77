//! A data source's schema and values, derived from its resource's.

use tfplugin::{Member, OnChange, Presence, Schema, Type, Value};

/// What records a resource's own history, and so says nothing of an object that is only looked at.
const BOOKKEEPING: [&str; 13] = [
    "default_tags",
    "marker",
    "source_disk",
    "tags_all",
    "template_disk",
    "template_nic",
    "template_nic_alias",
    "template_section_names",
    "template_tags",
    "timeouts",
    "unmanaged_disk",
    "unmanaged_nic",
    "unmanaged_nic_alias",
];

/// The members of a resource that describe its object, as outputs.
pub fn outputs(resource: &Schema) -> impl Iterator<Item = Member> {
    let describes = |member: &&Member| {
        let steers = member.on_change == OnChange::Nothing && member.presence != Presence::Output;
        !steers
            && !member.is_sensitive
            && member.deprecated.is_none()
            && !BOOKKEEPING.contains(&member.name)
    };
    resource.members.iter().filter(describes).map(output)
}

fn output(member: &Member) -> Member {
    Member::new(member.name, member.description, output_type(&member.ty)).output()
}

fn output_type(ty: &Type) -> Type {
    match ty {
        Type::List(element) => Type::List(output_type(element).into()),
        Type::Set(element) => Type::Set(output_type(element).into()),
        Type::Map(element) => Type::Map(output_type(element).into()),
        Type::Object(schema) => object(outputs(schema).collect()),
        scalar => scalar.clone(),
    }
}

/// A type's schema lasts as long as the process, and each is built once.
pub fn object(members: Vec<Member>) -> Type {
    let description = "";
    Type::Object(Box::leak(Box::new(Schema {
        description,
        members,
    })))
}

/// `members`, then those of `others` whose names are still free.
pub fn joined(mut members: Vec<Member>, others: impl IntoIterator<Item = Member>) -> Vec<Member> {
    for other in others {
        if members.iter().all(|member| member.name != other.name) {
            members.push(other);
        }
    }
    members
}

/// Each member from the first of `layers` that has it, and at any depth only what is declared.
pub fn project(members: &[Member], layers: &[&Value]) -> Value {
    let value = |member: &Member| {
        let mut values = layers.iter().map(|layer| layer.get(member.name));
        let value = values.find(|value| !value.is_null());
        value.map_or_else(|| member.blank(), |value| fitted(&member.ty, value))
    };
    Value::Map(
        members
            .iter()
            .map(|member| (member.name.to_owned(), value(member)))
            .collect(),
    )
}

fn fitted(ty: &Type, value: &Value) -> Value {
    match (ty, value) {
        (Type::Object(schema), _) => project(&schema.members, &[value]),
        (Type::List(element) | Type::Set(element), Value::List(items)) => {
            Value::List(items.iter().map(|item| fitted(element, item)).collect())
        }
        _ => value.clone(),
    }
}
