//! A spec in protobuf.

use std::collections::BTreeMap;

use prost::Message;

use super::spec::{Member, Shape, Type};

/// Exactly one field is set, here and in [`CtyType`].
#[derive(PartialEq, Message)]
struct Spec {
    #[prost(message, optional, tag = "1")]
    object: Option<Object>,
    #[prost(message, optional, tag = "2")]
    argument: Option<Argument>,
    #[prost(message, optional, boxed, tag = "3")]
    block: Option<Box<Block>>,
    #[prost(message, optional, boxed, tag = "4")]
    blocks: Option<Box<Blocks>>,
}

#[derive(PartialEq, Message)]
struct Object {
    #[prost(btree_map = "string, message", tag = "1")]
    members: BTreeMap<String, Spec>,
}

#[derive(PartialEq, Message)]
struct Argument {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, required, tag = "2")]
    kind: CtyType,
}

#[derive(PartialEq, Message)]
struct Block {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, required, tag = "3")]
    nested: Spec,
}

#[derive(PartialEq, Message)]
struct Blocks {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, required, tag = "2")]
    nested: Spec,
}

#[derive(PartialEq, Message)]
struct CtyType {
    #[prost(message, optional, tag = "1")]
    primitive: Option<Primitive>,
    #[prost(message, optional, boxed, tag = "2")]
    list: Option<Box<Collection>>,
    #[prost(message, optional, boxed, tag = "3")]
    map: Option<Box<Collection>>,
}

#[derive(PartialEq, Message)]
struct Primitive {
    #[prost(string, tag = "1")]
    name: String,
}

#[derive(PartialEq, Message)]
struct Collection {
    #[prost(message, required, tag = "1")]
    element: CtyType,
}

pub fn spec(members: &[Member]) -> Vec<u8> {
    object(members).encode_to_vec()
}

fn object(members: &[Member]) -> Spec {
    let members = members.iter().map(|it| (it.name.clone(), member(it)));
    Spec {
        object: Some(Object {
            members: members.collect(),
        }),
        ..Spec::default()
    }
}

fn member(member: &Member) -> Spec {
    let (name, mut spec) = (member.name.clone(), Spec::default());
    match &member.shape {
        Shape::Argument(kind) => {
            let kind = cty_type(kind);
            spec.argument = Some(Argument { name, kind });
        }
        Shape::Block(members) => {
            let nested = object(members);
            spec.block = Some(Block { name, nested }.into());
        }
        Shape::Blocks(members) => {
            let nested = object(members);
            spec.blocks = Some(Blocks { name, nested }.into());
        }
    }
    spec
}

fn cty_type(kind: &Type) -> CtyType {
    let primitive = |name: &str| Some(Primitive { name: name.into() });
    let collection = |element| {
        let element = cty_type(element);
        Some(Box::new(Collection { element }))
    };
    let mut cty = CtyType::default();
    match kind {
        Type::String => cty.primitive = primitive("cty.String"),
        Type::Integer | Type::Number => cty.primitive = primitive("cty.Number"),
        Type::Bool => cty.primitive = primitive("cty.Bool"),
        Type::List(element) => cty.list = collection(element),
        Type::Map(element) => cty.map = collection(element),
    }
    cty
}
