//! The files of an export: one for each kind, and the imports apart so that they can be deleted.

use std::collections::BTreeMap;

use tfplugin::{Member, Schema, Value};

use super::addresses::Addresses;
use super::hcl::{Block, Expression};
use super::references::{self, Target};
use super::{Adopted, LeftOut};
use crate::inventory::PREFIX;
use crate::inventory::secrets::is_secret_in_json;
use serde_json::Value as Json;

/// The resources whose creation can lease an address.
const LEASING: [&str; 6] = [
    "service",
    "virtual_machine",
    "virtual_machine_nic",
    "virtual_network",
    "virtual_router_instance",
    "virtual_router_nic",
];

/// The text of each file, and what its comments say that it cannot express.
pub(super) fn write(
    objects: &[Adopted],
    addresses: Addresses,
) -> (BTreeMap<String, String>, Vec<LeftOut>) {
    let mut writer = Writer {
        addresses,
        files: BTreeMap::new(),
        secrets: 0,
        place: 0,
        resource: "",
        config: Value::Null,
        gaps: Vec::new(),
    };
    let blocks: Vec<_> = (objects.iter().enumerate())
        .map(|(place, object)| writer.resource(place, object))
        .collect();
    let mut gaps = Vec::new();
    for (place, (object, mut block)) in objects.iter().zip(blocks).enumerate() {
        let (kind, address) = (
            object.lookup_kind.resource.trim_start_matches(PREFIX),
            writer.addresses.of(place),
        );
        let is_reservation = !object.config.get("reservation_vnet").is_null();
        let ranges = match LEASING.contains(&kind) && (kind != "virtual_network" || is_reservation)
        {
            true => writer.addresses.ranges_needed_by(place),
            false => Vec::from_iter(writer.addresses.range_before(place)),
        };
        if !ranges.is_empty() {
            let ranges = ranges.into_iter().map(Expression::Code).collect();
            block = block.with("depends_on", Expression::List(ranges));
        }
        gaps.extend(block.comments.iter().map(|reason| LeftOut {
            what: address.clone(),
            reason: reason.clone(),
        }));
        writer.add(kind, block);
        writer.add("imports", import(address, &object.import_id));
    }
    if !objects.is_empty() {
        writer.add("versions", requirements());
    }
    let text =
        |blocks: Vec<Block>| Vec::from_iter(blocks.iter().map(|block| block.render(""))).join("\n");
    let files = writer.files.into_iter();
    (
        files.map(|(name, blocks)| (name, text(blocks))).collect(),
        gaps,
    )
}

pub fn import(address: String, id: &str) -> Block {
    Block::new("import")
        .with("to", Expression::Code(address))
        .with("id", Expression::text(id))
}

fn requirements() -> Block {
    let version = concat!(
        "~> ",
        env!("CARGO_PKG_VERSION_MAJOR"),
        ".",
        env!("CARGO_PKG_VERSION_MINOR")
    );
    let provider = [("source", "OpenNebula/opennebula"), ("version", version)];
    let provider = provider.map(|(name, text)| (name.to_owned(), Expression::text(text)));
    let mut terraform =
        Block::new("terraform").with("required_version", Expression::text(">= 1.5"));
    terraform.blocks.push(
        Block::new("required_providers").with("opennebula", Expression::Object(provider.into())),
    );
    terraform
}

struct Writer {
    addresses: Addresses,
    files: BTreeMap<String, Vec<Block>>,
    /// How many secrets have been found inside JSON.
    secrets: usize,
    /// The object that is being written, its resource and configuration, and what cannot be said of it.
    place: usize,
    resource: &'static str,
    config: Value,
    gaps: Vec<String>,
}

impl Writer {
    fn add(&mut self, file: &str, block: Block) {
        self.files
            .entry(format!("{file}.tf"))
            .or_default()
            .push(block);
    }

    fn resource(&mut self, place: usize, object: &Adopted) -> Block {
        let (resource, name) = (object.lookup_kind.resource, self.addresses.name(place));
        let header = format!("resource {resource:?} {name:?}");
        let path = format!("{}_{name}", resource.trim_start_matches(PREFIX));
        (self.place, self.resource, self.gaps) = (place, resource, object.unwritten.clone());
        self.config = object.config.clone();
        let block = self.block(header, &path, object.schema, &object.config);
        Block {
            comments: std::mem::take(&mut self.gaps),
            ..block
        }
    }

    fn reference(&mut self, target: &Target) -> Option<String> {
        match self.addresses.reference(self.place, target) {
            Ok(reference) => Some(reference),
            Err(gap) => {
                self.gaps.extend(gap.filter(|gap| !self.gaps.contains(gap)));
                None
            }
        }
    }

    /// Text, with a reference for each ID in it.
    fn text(&mut self, name: &str, text: &str) -> Expression {
        let found = references::in_text(self.resource, name, text).into_iter();
        let found = found.filter_map(|(place, target)| Some((place, self.reference(&target)?)));
        Expression::text_with(text, &Vec::from_iter(found))
    }

    /// `path` is unique in the export, and names the variables of the block's secrets.
    fn block(&mut self, header: String, path: &str, schema: &Schema, config: &Value) -> Block {
        let mut block = Block::new(header);
        for member in &schema.members {
            let (name, value) = (member.name, config.get(member.name));
            if let Some(schema) = member.block_schema() {
                for (index, inner) in value.items().iter().enumerate() {
                    let path = format!("{path}_{name}_{index}");
                    block
                        .blocks
                        .push(self.block(name.to_owned(), &path, schema, inner));
                }
            } else if member.is_sensitive
                && (member.is_needed || (self.resource, name) == ("opennebula_user", "password"))
            {
                block = block.with(
                    name,
                    self.variable(&format!("{path}_{name}"), member.description, true),
                );
            } else if !member.is_sensitive && !value.is_null() {
                let expression = match as_json(member, value) {
                    Some(json) => {
                        Expression::Call("jsonencode", self.json(path, name, &json).into())
                    }
                    None => self.expression(member, value),
                };
                block = block.with(name, expression);
            }
        }
        // The name comes first, and maps, which take many lines, come last.
        let rank = |(name, value): &(String, Expression)| {
            (
                name != "name",
                matches!(value, Expression::Object(_) | Expression::Call(..)),
            )
        };
        block.attributes.sort_by_key(rank);
        block
    }

    /// A secret, which the user gives. One that is optional stays as it is on the server while it is null.
    fn variable(&mut self, name: &str, description: &str, is_optional: bool) -> Expression {
        let mut variable = Block::new(format!("variable {name:?}"))
            .with("description", Expression::text(description))
            .with("type", Expression::Code("string".to_owned()));
        if is_optional {
            variable = variable.with("default", Expression::Code("null".to_owned()));
        }
        self.add(
            "variables",
            variable.with("sensitive", Expression::Code("true".to_owned())),
        );
        Expression::Code(format!("var.{name}"))
    }

    /// The JSON under `key`, with a variable for each secret. It is sent whole, so none can be left out.
    fn json(&mut self, path: &str, key: &str, json: &Json) -> Expression {
        let id = json.as_i64().or_else(|| json.as_str()?.parse().ok());
        let target = id.and_then(|id| references::in_json(key, id));
        if let Some(reference) = target.and_then(|target| self.reference(&target)) {
            return match json.is_number() {
                true => Expression::Call("tonumber", Expression::Code(reference).into()),
                false => Expression::Code(reference),
            };
        }
        match json {
            Json::String(text) if is_secret_in_json(key, text) => {
                self.secrets += 1;
                let description =
                    format!("The value of {key}, as OpenNebula has it. Any other is a change.");
                self.variable(
                    &format!("{path}_secret_{}", self.secrets),
                    &description,
                    false,
                )
            }
            Json::String(text) => self.text(key, text),
            Json::Array(items) => Expression::List(
                items
                    .iter()
                    .map(|item| self.json(path, key, item))
                    .collect(),
            ),
            Json::Object(pairs) => Expression::Object(
                pairs
                    .iter()
                    .map(|(key, value)| (key.clone(), self.json(path, key, value)))
                    .collect(),
            ),
            scalar => Expression::Code(scalar.to_string()),
        }
    }

    fn expression(&mut self, member: &Member, value: &Value) -> Expression {
        let target = references::in_value(member, value, &self.config);
        if let Some(reference) = target.and_then(|target| self.reference(&target)) {
            return Expression::Code(reference);
        }
        match value {
            Value::String(text) => self.text(member.name, text),
            Value::List(items) => Expression::List(
                items
                    .iter()
                    .map(|item| self.expression(member, item))
                    .collect(),
            ),
            Value::Map(pairs) => {
                let pair =
                    |(key, value): (&String, _)| (key.clone(), self.expression(member, value));
                Expression::Object(pairs.iter().map(pair).collect())
            }
            scalar => Expression::Code(scalar.to_string()),
        }
    }
}

/// The value of an argument that is compared as JSON and not as text.
fn as_json(member: &Member, value: &Value) -> Option<Json> {
    let text = value.as_str()?;
    let json = serde_json::from_str(text).ok().filter(Json::is_object)?;
    let is_json = member.is_same_text(text, &format!("{{ {}", text.trim_start().get(1..)?));
    if is_json { Some(json) } else { None }
}
