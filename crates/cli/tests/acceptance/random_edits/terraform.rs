//! Plays Terraform's part for one VM, in process, and holds the provider to Terraform's rules.

use fastrand::Rng;
use serde_json::{Value as Json, json};
use tfplugin::{Change, Diagnostics, Outcome, Plugin, Schema, Severity, Type, Value};

use super::config::Kind;
use super::oracle::{Verdict, demand};

const VM: &str = "opennebula_virtual_machine";

pub struct Terraform {
    pub state: Json,
    private: Vec<u8>,
    plugin: Plugin,
    settings: Value,
    rng: Rng,
}

/// What the provider said in one run.
#[derive(Default)]
pub struct Said {
    pub plan_warnings: Vec<String>,
    pub errors: Vec<String>,
    pub had_unknowns: bool,
}

impl Terraform {
    pub fn new(settings: &Json, rng: Rng) -> Self {
        let plugin = opennebula_provider::plugin();
        Self {
            state: Json::Null,
            private: Vec::new(),
            settings: object(plugin.provider_schema(), settings),
            plugin,
            rng,
        }
    }

    /// Refreshes, plans, plans again and applies. A breach of Terraform's rules is a fault.
    pub async fn apply(&mut self, config: &Json, said: &mut Said) -> Verdict {
        let change = self.refresh(config).await?;
        let mut early = change.clone();
        if self.rng.u8(..5) == 0 {
            early.config = self.with_unknowns(config);
            said.had_unknowns = !early.config.is_known();
        }
        let first = self.plan(&early).await?;
        said.plan_warnings = texts(&first.diagnostics, Severity::Warning);
        if first.state == change.prior {
            (self.state, self.private) = (to_json(&change.prior), change.private);
            return Ok(());
        }
        let second = self.plan(&change).await?;
        keeps_known(&first.state, &second.state, "the second plan's ")?;
        if said.had_unknowns {
            (said.plan_warnings).extend(texts(&second.diagnostics, Severity::Warning));
        }
        if second.state == change.prior {
            (self.state, self.private) = (to_json(&change.prior), change.private);
            return Ok(());
        }
        let change = Change {
            private: second.private,
            ..change
        };
        let result = self.plugin.apply(VM, &change, &second.state).await;
        said.errors = texts(&result.diagnostics, Severity::Error);
        (self.state, self.private) = (to_json(&result.state), result.private);
        demand!(result.state.is_known(), "the result has unknown values");
        match said.errors.is_empty() {
            true => keeps_known(&second.state, &result.state, "the result's "),
            false => Ok(()),
        }
    }

    pub async fn check_empty_plan(&self, config: &Json) -> Verdict {
        let change = self.refresh(config).await?;
        let planned = self.plan(&change).await?.state;
        keeps_known(&change.prior, &planned, "the next plan is not empty: ")
    }

    /// Starts a run, with a provider that remembers nothing of the last one.
    async fn refresh(&self, config: &Json) -> Verdict<Change> {
        without_errors(&self.plugin.configure(&self.settings).await, "configure")?;
        let config = object(self.schema(), config);
        without_errors(&self.plugin.validate_resource(VM, &config), "validate")?;
        let mut read = Outcome::default();
        if !self.state.is_null() {
            let prior = self.plugin.upgrade(VM, self.state.to_string().as_bytes());
            read = self.plugin.read(VM, &prior.unwrap(), &self.private).await;
            without_errors(&read.diagnostics, "refresh")?;
        }
        Ok(Change {
            prior: read.state,
            private: read.private,
            config,
        })
    }

    async fn plan(&self, change: &Change) -> Verdict<Outcome> {
        let plan = self.plugin.plan(VM, change).await;
        without_errors(&plan.diagnostics, "plan")?;
        let replaces = !plan.replace.is_empty() && !change.prior.is_null();
        demand!(!replaces, "{:?} would replace the VM", plan.replace);
        obeys(self.schema(), &change.config, &change.prior, &plan.state)?;
        Ok(plan)
    }

    fn schema(&self) -> &Schema {
        self.plugin.resource_schema(VM).unwrap()
    }

    /// As if some of the blocks' arguments came from resources that are yet to be applied.
    fn with_unknowns(&mut self, config: &Json) -> Value {
        let mut config = object(self.schema(), config);
        for kind in Kind::ALL {
            let mut blocks = config.get(kind.name()).items().to_vec();
            for block in &mut blocks {
                for key in kind.settings().iter().chain([&kind.source_key()]) {
                    if !block.get(key).is_null() && self.rng.u8(..4) == 0 {
                        block.set(key, Value::Unknown);
                    }
                }
            }
            config.set(kind.name(), Value::List(blocks));
        }
        config
    }
}

fn texts(diagnostics: &Diagnostics, severity: Severity) -> Vec<String> {
    let chosen = diagnostics.iter().filter(|d| d.severity == severity);
    chosen.map(ToString::to_string).collect()
}

fn without_errors(diagnostics: &Diagnostics, step: &str) -> Verdict {
    let errors = texts(diagnostics, Severity::Error);
    demand!(errors.is_empty(), "{step} failed: {errors:?}");
    Ok(())
}

/// A plan has the configuration's blocks, and for each argument its value or the prior one.
fn obeys(schema: &Schema, config: &Value, prior: &Value, planned: &Value) -> Verdict {
    for member in &schema.members {
        let name = member.name;
        let [config, prior, planned] = [config, prior, planned].map(|value| value.get(name));
        if let Some(schema) = member.block_schema() {
            let count = planned.items().len();
            demand!(
                count == config.items().len(),
                "it planned {count} of {name}"
            );
            for (index, config) in config.items().iter().enumerate() {
                obeys(schema, config, prior.item(index), planned.item(index))?;
            }
            continue;
        }
        let is_valid = match config {
            Value::Null => member.is_computed || planned.is_null(),
            _ => planned == config || (planned == prior && !prior.is_null()),
        };
        demand!(is_valid, "it planned {planned} for {name} = {config}");
    }
    Ok(())
}

fn keeps_known(early: &Value, late: &Value, path: &str) -> Verdict {
    match (early, late) {
        (Value::Unknown, _) => Ok(()),
        (Value::List(a), Value::List(b)) if a.len() == b.len() => (a.iter().zip(b).enumerate())
            .try_for_each(|(index, (a, b))| keeps_known(a, b, &format!("{path}{index}."))),
        (Value::Map(a), Value::Map(b)) if a.keys().eq(b.keys()) => (a.iter())
            .filter(|(key, a)| **a != b[*key])
            .try_for_each(|(key, a)| keeps_known(a, &b[key], &format!("{path}{key}."))),
        _ if early == late => Ok(()),
        _ => Err(format!("{path} went from {early} to {late}")),
    }
}

/// A configuration as Terraform sends it, with every member.
fn object(schema: &Schema, config: &Json) -> Value {
    let members = schema.members.iter().map(|member| {
        let given = &config[member.name];
        let value = match (member.block_schema(), &member.ty) {
            (Some(schema), Type::List(_) | Type::Set(_)) => {
                let blocks = given.as_array().into_iter().flatten();
                Value::List(blocks.map(|block| object(schema, block)).collect())
            }
            _ => from_json(given),
        };
        (member.name.to_owned(), value)
    });
    Value::Map(members.collect())
}

fn from_json(json: &Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => number.as_f64().unwrap().into(),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => Value::List(items.iter().map(from_json).collect()),
        Json::Object(map) => {
            Value::Map(map.iter().map(|(k, v)| (k.clone(), from_json(v))).collect())
        }
    }
}

fn to_json(value: &Value) -> Json {
    match value {
        Value::Null | Value::Unknown => Json::Null,
        Value::Bool(flag) => json!(flag),
        Value::Number(number) => number.as_i64().map_or(json!(number.as_f64()), Json::from),
        Value::String(text) => json!(text),
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Map(map) => map.iter().map(|(k, v)| (k.clone(), to_json(v))).collect(),
    }
}
