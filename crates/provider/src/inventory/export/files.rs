//! The files of an export: one for each kind, and the imports apart so that they can be deleted.

use std::collections::BTreeMap;

use tfplugin::{Member, Schema, Value};

use super::Adopted;
use super::addresses::Addresses;
use super::hcl::{Block, Expression};
use crate::inventory::PREFIX;
use crate::inventory::secrets::is_secret_in_json;
use serde_json::Value as Json;

pub fn write(objects: &[Adopted], addresses: Addresses) -> BTreeMap<String, String> {
    let mut writer = Writer {
        addresses,
        files: BTreeMap::new(),
        secrets: 0,
    };
    for (place, object) in objects.iter().enumerate() {
        let (resource, name) = (object.lookup_kind.resource, writer.addresses.name(place));
        let kind = resource.trim_start_matches(PREFIX);
        let (header, path) = (
            format!("resource {resource:?} {name:?}"),
            format!("{kind}_{name}"),
        );
        let block = writer.block(place, header, &path, object.schema, &object.config);
        writer.add(kind, block);
        let import = Block::new("import")
            .with("to", Expression::Code(writer.addresses.of(place)))
            .with("id", Expression::text(&object.entry.full_id));
        writer.add("imports", import);
    }
    if !objects.is_empty() {
        writer.add("versions", requirements());
    }
    let text =
        |blocks: Vec<Block>| Vec::from_iter(blocks.iter().map(|block| block.render(""))).join("\n");
    writer
        .files
        .into_iter()
        .map(|(name, blocks)| (name, text(blocks)))
        .collect()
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
}

impl Writer {
    fn add(&mut self, file: &str, block: Block) {
        self.files
            .entry(format!("{file}.tf"))
            .or_default()
            .push(block);
    }

    /// `path` is unique in the export, and names the variables of the block's secrets.
    fn block(
        &mut self,
        place: usize,
        header: String,
        path: &str,
        schema: &Schema,
        config: &Value,
    ) -> Block {
        let mut block = Block::new(header);
        for member in &schema.members {
            let (name, value) = (member.name, config.get(member.name));
            if let Some(schema) = member.block_schema() {
                for (index, inner) in value.items().iter().enumerate() {
                    let path = format!("{path}_{name}_{index}");
                    block
                        .blocks
                        .push(self.block(place, name.to_owned(), &path, schema, inner));
                }
            } else if member.is_sensitive && member.is_needed {
                block = block.with(
                    name,
                    self.variable(&format!("{path}_{name}"), member.description, true),
                );
            } else if !member.is_sensitive && !value.is_null() {
                let expression = match as_json(member, value) {
                    Some(json) => {
                        Expression::Call("jsonencode", self.json(path, name, &json).into())
                    }
                    None => self.expression(place, member, value),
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
            Json::String(text) => Expression::text(text),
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

    fn expression(&mut self, place: usize, member: &Member, value: &Value) -> Expression {
        if let Some(reference) = self.addresses.reference(place, member, value) {
            return Expression::Code(reference);
        }
        match value {
            Value::String(text) => Expression::text(text),
            Value::List(items) => Expression::List(
                items
                    .iter()
                    .map(|item| self.expression(place, member, item))
                    .collect(),
            ),
            Value::Map(pairs) => {
                let pair = |(key, value): (&String, _)| {
                    (key.clone(), self.expression(place, member, value))
                };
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
