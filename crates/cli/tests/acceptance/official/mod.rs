//! Our declarations against the interface of the official provider, 1.5.0, in `schema.json`.
//!
//! Whatever a configuration could say there, it can say here with the same meaning. We may add.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};
use tfplugin::{Member, Presence, Schema, Type, Value};

/// Each difference that is meant, as the test prints it, with its reason.
const INTENDED: &[(&str, &str)] = &[
    (
        "data.opennebula_virtual_network_address_range.id is optional",
        "Other criteria can pick the range.",
    ),
    (
        "provider.insecure has another default",
        "Unset, it is read from the environment, and is false only after that.",
    ),
    (
        "opennebula_image.datastore_id is optional",
        "`source_disk` implies one. A plan to create any other image demands it.",
    ),
    ("opennebula_marketplace.s3.access_key_id is optional", S3),
    ("opennebula_marketplace.s3.bucket is optional", S3),
    ("opennebula_marketplace.s3.region is optional", S3),
    (
        "opennebula_marketplace.s3.secret_access_key is optional",
        S3,
    ),
];

const S3: &str = "A generated configuration leaves a set block with a secret empty. A plan to create a marketplace demands it.";

pub fn schema() -> Json {
    serde_json::from_str(include_str!("schema.json")).unwrap()
}

#[test]
fn our_schema_keeps_the_official_interface() {
    let official = schema();
    let plugin = opennebula_provider::plugin();
    let mut found = Differences::default();
    found.block("provider", plugin.provider_schema(), &official["provider"]);
    for (name, theirs) in official["resources"].as_object().unwrap() {
        found.whole(name, plugin.resource_schema(name).ok(), theirs);
    }
    for (name, theirs) in official["data_sources"].as_object().unwrap() {
        let ours = plugin.data_source_schema(name).ok();
        found.whole(&format!("data.{name}"), ours, theirs);
    }
    let intended: BTreeSet<_> = INTENDED.iter().map(|(d, _)| d.to_string()).collect();
    let new: Vec<_> = found.0.difference(&intended).collect();
    assert!(new.is_empty(), "differences: {new:#?}");
    let gone: Vec<_> = intended.difference(&found.0).collect();
    assert!(gone.is_empty(), "no longer different: {gone:#?}");
}

#[derive(Default)]
struct Differences(BTreeSet<String>);

impl Differences {
    fn demand(&mut self, holds: bool, path: &str, complaint: &str) {
        if !holds {
            self.0.insert(format!("{path} {complaint}"));
        }
    }

    /// A resource or a data source.
    fn whole(&mut self, path: &str, ours: Option<&Schema>, theirs: &Json) {
        match ours {
            Some(ours) => self.block(path, ours, &theirs["block"]),
            None => self.demand(false, path, "is missing"),
        }
    }

    fn block(&mut self, path: &str, ours: &Schema, theirs: &Json) {
        for (group, is_block) in [("attributes", false), ("blocks", true)] {
            for (name, theirs) in theirs[group].as_object().unwrap() {
                let path = format!("{path}.{name}");
                match ours.member(name).filter(|ours| ours.is_block == is_block) {
                    Some(ours) if is_block => self.nested(&path, ours, theirs),
                    Some(ours) => self.attribute(&path, ours, theirs),
                    None => self.demand(false, &path, &format!("is not among our {group}")),
                }
            }
        }
        for ours in &ours.members {
            let is_theirs = |group: &str| theirs[group].get(ours.name).is_some();
            let is_new = !is_theirs("attributes") && !is_theirs("blocks");
            let holds = !is_new || ours.presence != Presence::Required;
            self.demand(holds, path, &format!("newly requires {}", ours.name));
        }
    }

    fn nested(&mut self, path: &str, ours: &Member, theirs: &Json) {
        let nesting = match ours.ty {
            Type::List(_) => "list",
            Type::Set(_) => "set",
            _ => "single",
        };
        self.demand(theirs["nesting"] == nesting, path, "nests otherwise");
        let limit = |name: &str| theirs[name].as_u64().map(|limit| limit as usize);
        let limits = (limit("min_items").unwrap_or(0), limit("max_items"));
        let holds = limits == (ours.min_items, ours.max_items);
        self.demand(holds, path, "has other limits");
        self.block(path, ours.block_schema().unwrap(), &theirs["block"]);
    }

    fn attribute(&mut self, path: &str, ours: &Member, theirs: &Json) {
        self.ty(path, &ours.ty, &theirs["type"]);
        let is_required = ours.presence == Presence::Required;
        let holds = is_required == (theirs["required"] == true);
        self.demand(
            holds,
            path,
            if is_required {
                "is required"
            } else {
                "is optional"
            },
        );
        // The SDK makes a resource's `id` optional, and ignores what it is set to.
        let is_settable =
            theirs["optional"] == true && !(ours.name == "id" && theirs["computed"] == true);
        let holds = !is_settable || ours.presence != Presence::Output;
        self.demand(holds, path, "cannot be set");

        let default = theirs.get("default").map_or(Value::Null, value);
        let holds = match &ours.presence {
            Presence::Default(ours) => {
                *ours == default || default.is_null() && *ours == false.into()
            }
            _ => ours.is_unset(&default),
        };
        self.demand(holds, path, "has another default");
        self.demand(
            theirs["env"] == json!(ours.env),
            path,
            "has another variable",
        );

        let allowed = &theirs["allowed"];
        let folds = allowed["case_insensitive"] != true || ours.ignores_case;
        self.demand(folds, path, "minds case");
        let Some(values) = allowed["values"].as_array() else {
            return self.demand(ours.one_of.is_empty(), path, "takes only listed values");
        };
        for text in values.iter().filter_map(Json::as_str) {
            let same = |ours_text: &&str| {
                *ours_text == text || ours.ignores_case && ours_text.eq_ignore_ascii_case(text)
            };
            let holds = ours.one_of.is_empty() || ours.one_of.iter().any(same);
            self.demand(holds, path, &format!("refuses {text}"));
        }
    }

    fn ty(&mut self, path: &str, ours: &Type, theirs: &Json) {
        let name = match ours {
            Type::Bool => "bool",
            Type::Number | Type::Integer | Type::Id => "number",
            Type::String => "string",
            Type::List(_) => "list",
            Type::Set(_) => "set",
            Type::Map(_) => "map",
            Type::Object(_) => "object",
            Type::Any => "dynamic",
        };
        if theirs.get(0).unwrap_or(theirs) != name {
            return self.demand(false, path, &format!("is a {name}"));
        }
        match ours {
            Type::List(element) | Type::Set(element) | Type::Map(element) => {
                self.ty(path, element, &theirs[1]);
            }
            Type::Object(schema) => {
                for (name, theirs) in theirs[1].as_object().unwrap() {
                    let path = format!("{path}.{name}");
                    match schema.member(name) {
                        Some(ours) => self.ty(&path, &ours.ty, theirs),
                        None => self.demand(false, &path, "is not among our attributes"),
                    }
                }
            }
            _ => {}
        }
    }
}

fn value(json: &Json) -> Value {
    match json {
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => number.as_f64().unwrap().into(),
        other => other.as_str().unwrap().into(),
    }
}
