//! From what Packer sends to a component's own struct.
//!
//! Packer has checked an HCL block against the spec. A legacy JSON template arrives as it was written.

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::placeholders::expand;
use super::problems::Problems;
use super::rpc;
use super::spec::{Member, Shape, Type};

/// What the command line says about a build.
#[derive(Clone, Default)]
pub struct Flags {
    pub force: bool,
    pub debug: bool,
    pub on_error: String,
}

/// `configs` is a list of maps, of which the later ones win.
pub fn decode<T: DeserializeOwned>(
    configs: &rmpv::Value,
    members: &[Member],
) -> Result<(T, Flags)> {
    let (mut core, mut own) = (Map::new(), Map::new());
    for config in configs.as_array().into_iter().flatten() {
        let config = match config.as_slice() {
            Some(json) => (serde_json::from_slice::<Map<_, _>>(json).ok())
                .and_then(|mut typed| typed.remove("value"))
                .context("Packer sent a configuration in an unknown form")?,
            None => to_json(config),
        };
        for (name, value) in config.as_object().into_iter().flatten() {
            let map = match name.starts_with("packer_") {
                true => &mut core,
                false => &mut own,
            };
            map.insert(name.clone(), value.clone());
        }
    }
    let text = |name| core.get(name).and_then(as_text).unwrap_or_default();
    let flags = Flags {
        force: text("packer_force") == "true",
        debug: text("packer_debug") == "true",
        on_error: text("packer_on_error"),
    };
    let mut reader = Reader {
        core: &core,
        problems: Problems::default(),
    };
    let config = reader.block("", &Value::Object(own), members);
    Ok((serde_json::from_value(reader.problems.or(config)?)?, flags))
}

fn to_json(value: &rmpv::Value) -> Value {
    use rmpv::Value::{Array, Binary, Boolean, Map, String};
    match value {
        Boolean(flag) => (*flag).into(),
        String(_) | Binary(_) => rpc::text(value).into(),
        Array(items) => items.iter().map(to_json).collect(),
        Map(pairs) => (pairs.iter().map(|(key, it)| (rpc::text(key), to_json(it)))).collect(),
        _ => value.as_f64().into(),
    }
}

fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(flag) => Some(flag.to_string()),
        Value::Number(number) => number.as_f64().map(|it| it.to_string()),
        _ => None,
    }
}

struct Reader<'a> {
    core: &'a Map<String, Value>,
    problems: Problems,
}

impl Reader<'_> {
    fn block(&mut self, path: &str, value: &Value, members: &[Member]) -> Value {
        let Some(given) = value.as_object() else {
            return self.wrong(path, "a block");
        };
        let mut block = Map::new();
        for (name, value) in given.iter().filter(|(_, value)| !value.is_null()) {
            let path = match path {
                "" => name.clone(),
                _ => format!("{path}.{name}"),
            };
            let shape = members.iter().find(|it| it.name == *name);
            let value = match (shape.map(|it| &it.shape), value) {
                (Some(Shape::Argument(kind)), _) => self.argument(&path, value, kind),
                (Some(Shape::Block(members)), _) => self.block(&path, value, members),
                (Some(Shape::Blocks(members)), Value::Array(blocks)) => (0..)
                    .zip(blocks)
                    .map(|(index, it)| self.block(&format!("{path}[{index}]"), it, members))
                    .collect(),
                (Some(Shape::Blocks(_)), _) => self.wrong(&path, "a list of blocks"),
                (None, _) => {
                    self.problems.add(&path, "there is no such argument");
                    continue;
                }
            };
            block.insert(name.clone(), value);
        }
        block.into()
    }

    /// Like Packer's own plugins, it takes `"2"` for 2 and the other way round.
    fn argument(&mut self, path: &str, value: &Value, kind: &Type) -> Value {
        let text = as_text(value).map(|text| expand(&text, self.core));
        let number = || text.as_ref()?.trim().parse::<f64>().ok();
        let (converted, wanted) = match (kind, value) {
            (Type::String, _) => (text.clone().map(Value::from), "a string"),
            (Type::Integer, _) => (
                number().and_then(|it| it.to_string().parse::<u32>().ok().map(Value::from)),
                "a whole number from 0 to 4294967295",
            ),
            (Type::Number, _) => (
                number().filter(|it| it.is_finite()).map(Value::from),
                "a number",
            ),
            (Type::Bool, _) => (
                text.as_ref()
                    .and_then(|it| it.parse::<bool>().ok().map(Value::from)),
                "true or false",
            ),
            (Type::List(element), Value::Array(items)) => {
                let item = |(index, it)| self.argument(&format!("{path}[{index}]"), it, element);
                return items.iter().enumerate().map(item).collect();
            }
            (Type::Map(element), Value::Object(pairs)) => {
                let entry = |(key, it): (&String, _)| {
                    let value = self.argument(&format!("{path}.{key}"), it, element);
                    (key.clone(), value)
                };
                let pairs = pairs.iter().filter(|(_, it)| !it.is_null());
                return pairs.map(entry).collect();
            }
            (Type::List(_), _) => (None, "a list"),
            (Type::Map(_), _) => (None, "a map"),
        };
        converted.unwrap_or_else(|| self.wrong(path, wanted))
    }

    fn wrong(&mut self, path: &str, wanted: &str) -> Value {
        self.problems.add(path, format!("it must be {wanted}"));
        Value::Null
    }
}
