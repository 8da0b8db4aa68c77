//! One argument's change: the instance's arguments before it and after it.

use serde_json::{Value, json};
use tfplugin::{Member, OnChange, Presence, Schema, Type};

use crate::fixtures::{Fixture, Sample};

#[derive(Clone)]
pub struct Trial {
    /// The names of its blocks and then its own.
    pub path: Vec<&'static str>,
    /// The declaration at each step of the path.
    pub members: Vec<Member>,
    pub sample: Sample,
    pub before: Value,
    pub after: Value,
    /// Whether it is a second trial of its argument, since the first starts with that set.
    pub is_from_unset: bool,
}

/// Optional arguments without which the rest of their samples would not be valid.
const NEEDED: &[&str] = &[
    "call",
    "ceph",
    "context",
    "cpu",
    "days",
    "http",
    "image",
    "image_id",
    "ip",
    "ip4",
    "ip6",
    "lcm_state",
    "lxc",
    "memory",
    "name",
    "network",
    "network_id",
    "network_name",
    "one",
    "outer_vlan_id",
    "password",
    "pending",
    "prefix_length",
    "repeat",
    "rule.size",
    "s3",
    "s3.access_key_id",
    "s3.bucket",
    "s3.region",
    "s3.secret_access_key",
    "pci.short_address",
    "pci.vendor",
    "state",
    "topology.sockets",
    "volatile_type",
];

impl Trial {
    pub fn label(&self) -> String {
        let suffix = if self.is_from_unset { "-unset" } else { "" };
        self.path.join("-") + suffix
    }

    /// The same trial from a start without its argument, if this one has it and need not.
    fn starting_unset(&self) -> Option<Self> {
        let ((name, blocks), member) = (self.path.split_last()?, self.members.last()?);
        let is_needed = member.presence == Presence::Required
            || NEEDED.contains(name)
            || NEEDED.contains(&self.path.join(".").as_str());
        if is_needed || self.value_in(&self.before).is_null() {
            return None;
        }
        let mut trial = Self {
            is_from_unset: true,
            ..self.clone()
        };
        siblings(&mut trial.before, blocks)
            .as_object_mut()?
            .remove(*name);
        Some(trial)
    }

    pub fn address(&self, resource: &str) -> String {
        format!("{resource}.{}", self.label())
    }

    /// The argument's value among an instance's attributes.
    pub fn value_in<'a>(&self, instance: &'a Value) -> &'a Value {
        let block = |value: &'a Value| value.get(0).unwrap_or(value);
        (self.path.iter()).fold(instance, |value, name| &block(value)[name])
    }

    pub fn replaces(&self) -> bool {
        (self.members.last()).is_some_and(|member| member.on_change == OnChange::Replace)
    }

    pub fn is_imported(&self) -> bool {
        let is_left_out = |member: &Member| member.is_sensitive || member.deprecated.is_some();
        !self.sample.is_left_out_of_import && !self.members.iter().any(is_left_out)
    }
}

/// A trial for every argument and block that changes in place, at any depth, and for each
/// that replaces the resource if the fixture has a sample for it.
pub fn plan(schema: &Schema, fixture: &Fixture) -> Vec<Trial> {
    let mut arguments = fixture.base.clone();
    // A sample that keeps a VM pending should fail the test well before the default limit.
    if let Some(timeouts) = schema.member("timeouts").and_then(Member::block_schema) {
        arguments["timeouts"] = timeouts.members.iter().map(|m| (m.name, "2m")).collect();
    }
    let base = Trial {
        path: Vec::new(),
        members: Vec::new(),
        sample: Sample::default(),
        before: arguments.clone(),
        after: arguments,
        is_from_unset: false,
    };
    let (mut trials, mut unsampled) = (Vec::new(), Vec::new());
    walk(schema, fixture, &base, &mut trials, &mut unsampled);
    assert!(
        unsampled.is_empty(),
        "the fixture needs samples for {unsampled:?}"
    );
    let is_unused = |path: &&String| !trials.iter().any(|trial| trial.path.join(".") == **path);
    let unused: Vec<_> = fixture.samples.keys().filter(is_unused).collect();
    assert!(unused.is_empty(), "nothing at {unused:?} changes in place");
    trials.extend(Vec::from_iter(
        trials.iter().filter_map(Trial::starting_unset),
    ));
    for (number, trial) in (1..).zip(&mut trials) {
        for value in [&mut trial.before, &mut trial.after] {
            let text = value.to_string().replace("{n}", &number.to_string());
            *value = text.parse().unwrap();
        }
    }
    trials
}

fn walk(
    schema: &Schema,
    fixture: &Fixture,
    parent: &Trial,
    trials: &mut Vec<Trial>,
    unsampled: &mut Vec<String>,
) {
    for member in &schema.members {
        let is_in_place = !matches!(member.on_change, OnChange::Replace | OnChange::Nothing);
        let path = [&parent.path[..], &[member.name]].concat();
        let dotted = path.join(".");
        if fixture.left_out.contains(&dotted.as_str()) {
            continue;
        }
        let is_sampled_replacement =
            member.on_change == OnChange::Replace && fixture.samples.contains_key(&dotted);
        if !(is_in_place || is_sampled_replacement) || member.presence == Presence::Output {
            continue;
        }
        let mut before = parent.after.clone();
        let current = &siblings(&mut before, &parent.path)[member.name];
        let sample = (fixture.samples.get(&dotted).cloned())
            .or_else(|| Sample::common(&dotted))
            .or_else(|| invent(member, current).map(Sample::new));
        let Some(sample) = sample else {
            unsampled.push(dotted);
            continue;
        };
        let block = siblings(&mut before, &parent.path).as_object_mut().unwrap();
        for (name, value) in sample.given.as_object().into_iter().flatten() {
            match value {
                Value::Null => block.remove(name),
                _ => block.insert(name.clone(), value.clone()),
            };
        }
        let mut after = before.clone();
        siblings(&mut after, &parent.path)[member.name] = sample.value.clone();
        let trial = Trial {
            members: [&parent.members[..], std::slice::from_ref(member)].concat(),
            path,
            sample,
            before,
            after,
            is_from_unset: false,
        };
        if let Some(schema) = member.block_schema() {
            walk(schema, fixture, &trial, trials, unsampled);
        }
        trials.push(trial);
    }
}

/// The first block at `path`.
fn siblings<'a>(instance: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter()
        .fold(instance, |value, name| &mut value[name][0])
}

/// A value that differs from the current one, where the declaration is enough to think of one.
fn invent(member: &Member, current: &Value) -> Option<Value> {
    let default = match &member.presence {
        Presence::Default(default) => default.clone(),
        _ => tfplugin::Value::Null,
    };
    match &member.ty {
        Type::String if member.one_of.is_empty() => Some("sample".into()),
        Type::String => {
            let is_new = |text: &&&str| current != **text && default.as_str() != Some(text);
            member.one_of.iter().find(is_new).map(|text| json!(text))
        }
        Type::Bool => Some(json!(!current.as_bool().unwrap_or(default == true.into()))),
        Type::Integer | Type::Number => {
            let default = default.as_number().and_then(|number| number.as_i64());
            let start = current.as_i64().or(default).or(member.at_least);
            Some(json!(start.unwrap_or(1) + 1))
        }
        Type::Map(element) if matches!(**element, Type::String) => {
            Some(json!({ "SAMPLE": "sample" }))
        }
        _ => None,
    }
}
