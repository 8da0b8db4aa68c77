//! What a role adds to its VM template: inputs, network IDs and values of its parents' VMs.

use serde_json::{Value, json};

use super::documents::one_or_many;
use super::json::{Lists, Object, field, integer, merge, objects_mut, text};
use super::reply::{Outcome, Reply};
use super::service::Service;
use super::{Dialect, Flow};

const TEXT_CONTENTS: &str = "vm_template_contents";

/// The names that follow each `$`.
fn variables(contents: &str) -> impl Iterator<Item = &str> {
    let names = contents.split('$').skip(1).filter_map(|rest| {
        rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .next()
    });
    names.filter(|name| !name.is_empty())
}

/// Replaces by plain text, so `$net` also rewrites the start of a later `$net2`, as in 6.10.
fn fill_variables(role: &mut Object, value_of: impl Fn(&str) -> Option<String>) {
    let Some(Value::String(contents)) = role.get_mut(TEXT_CONTENTS) else {
        return;
    };
    for name in variables(&contents.clone()) {
        if let Some(value) = value_of(name) {
            *contents = contents.replace(&format!("${name}"), &value);
        }
    }
}

/// 6.10 writes the inputs into each role when the service is made.
pub(super) fn fill_custom_attributes(body: &mut Object) {
    let shared = field(body, "custom_attrs_values").clone();
    for role in objects_mut(body, "roles") {
        let own = field(role, "custom_attrs_values").clone();
        fill_variables(role, |name| own.get(name).or(shared.get(name)).map(text));
        if let Value::Object(inputs) = field(role, "user_inputs_values") {
            let lines = inputs
                .iter()
                .map(|(key, value)| format!("\n{key}=\"{}\"", text(value)));
            let contents: String = [text(field(role, TEXT_CONTENTS))]
                .into_iter()
                .chain(lines)
                .collect();
            role.insert(TEXT_CONTENTS.into(), contents.into());
        }
    }
}

fn network_ids(service: &Service) -> Object {
    let mut ids = Object::new();
    for (name, network) in service.networks() {
        ids.entry(name).or_insert(network["id"].clone());
    }
    ids
}

/// 6.10 writes the networks' IDs into each role as soon as they are made.
pub(super) fn fill_network_ids(service: &mut Service) {
    let ids = network_ids(service);
    for role in &mut service.roles {
        fill_variables(&mut role.0, |name| ids.get(name).map(text));
    }
}

/// 7.x fills in networks and inputs just before it deploys.
pub(super) fn fill_objects(service: &mut Service) -> Outcome<()> {
    let ids = network_ids(service);
    let shared = service
        .get("user_inputs_values")
        .as_object()
        .cloned()
        .unwrap_or_default();
    let unusable = || Reply::refused("Error generating VM template contents");
    for role in &mut service.roles {
        let mut contents = role
            .get("template_contents")
            .as_object()
            .cloned()
            .unwrap_or_default();
        if field(&contents, "NIC")
            .as_object()
            .is_some_and(|nic| !nic.is_empty())
        {
            return Err(unusable());
        }
        for network in objects_mut(&mut contents, "NIC").filter_map(|nic| nic.get_mut("NETWORK_ID"))
        {
            if let Some(id) = variables(&text(network))
                .next()
                .and_then(|name| ids.get(name))
            {
                *network = id.clone();
            }
        }
        let mut inputs = shared.clone();
        if let Value::Object(own) = role.get("user_inputs_values") {
            merge(&mut inputs, own, Lists::Join);
        }
        for (key, value) in inputs {
            // A CONTEXT that came from the 6.x form is a list, which cannot take inputs.
            let context = contents
                .entry("CONTEXT")
                .or_insert(json!({}))
                .as_object_mut()
                .ok_or_else(unusable)?;
            context.insert(key.clone(), format!("${key}").into());
            contents.insert(key, value);
        }
        role.set("template_contents", contents);
    }
    Ok(())
}

fn template_text(object: &Object) -> String {
    let mut lines = Vec::new();
    for (key, values) in object {
        let values = if values.is_null() {
            std::slice::from_ref(values)
        } else {
            one_or_many(values)
        };
        lines.extend(values.iter().map(|value| match value {
            // An empty element of the VM template reads as an empty object.
            Value::Object(vector) if !vector.is_empty() => format!(
                "{key} = [\n{}\n]",
                template_text(vector).replace('\n', ",\n")
            ),
            Value::Object(_) => format!("{key} = \"\""),
            single => format!("{key} = \"{}\"", text(single).replace('"', "\\\"")),
        }));
    }
    lines.join("\n")
}

/// The first value, at any depth, under a path of element names.
fn find_path(element: &Value, path: &[&str]) -> Option<String> {
    let direct = path.iter().try_fold(element, |element, name| {
        one_or_many(element.get(name)?).first()
    });
    direct
        .and_then(Value::as_str)
        .map(String::from)
        .or_else(|| {
            element
                .as_object()?
                .values()
                .flat_map(one_or_many)
                .find_map(|child| find_path(child, path))
        })
}

impl Flow<'_> {
    /// The text that is merged into the VM template when a role is instantiated.
    pub(super) fn extra_template(&mut self, service: &Service, role: usize) -> Outcome<String> {
        let body = &service.roles[role];
        let template = integer(body.get(self.dialect().template_key()));
        let own = match self.dialect() {
            Dialect::Six => {
                let contents = text(body.get(TEXT_CONTENTS));
                let appended = contents
                    .lines()
                    .find_map(|line| line.trim().strip_prefix("APPEND="))
                    .map(|keys| keys.trim_matches('"'));
                let mut kept = if appended.is_some() {
                    self.vm_template(template)?
                } else {
                    Object::new()
                };
                kept.retain(|key, _| {
                    appended.is_some_and(|keys| keys.split(',').any(|wanted| wanted == key))
                });
                format!("{}\n{contents}", template_text(&kept))
            }
            Dialect::Seven => match body
                .get("template_contents")
                .as_object()
                .filter(|contents| !contents.is_empty())
            {
                Some(contents) => {
                    let mut whole = self.vm_template(template)?;
                    merge(&mut whole, contents, Lists::Replace);
                    template_text(&whole)
                }
                None => String::new(),
            },
        };
        let extra = format!(
            "{own}\nSERVICE_ID = \"{}\"\nROLE_NAME = \"{}\"\n",
            service.id,
            body.name()
        );
        Ok(self.fill_parent_values(service, role, &extra))
    }

    fn vm_template(&mut self, id: i64) -> Outcome<Object> {
        let template = self.read("one.template.info", json!([id]))?;
        Ok(template["TEMPLATE"]
            .as_object()
            .cloned()
            .unwrap_or_default())
    }

    /// `${db.template.context.eth0_ip}` is read from a VM of the parent `db`. Any other `${…}` is erased.
    fn fill_parent_values(&mut self, service: &Service, role: usize, mut rest: &str) -> String {
        let mut filled = String::new();
        while let Some((before, (reference, after))) = rest
            .split_once("${")
            .and_then(|(before, open)| Some((before, open.split_once('}')?)))
        {
            let (name, path) = reference.split_once('.').unwrap_or((reference, ""));
            let path = path.to_uppercase();
            let path: Vec<_> = path.split('.').collect();
            let parent = service
                .roles
                .iter()
                .find(|parent| parent.name() == name && service.roles[role].has_parent(parent));
            let mut vms = parent.into_iter().flat_map(|parent| parent.vms());
            let value =
                vms.find_map(|vm| find_path(&self.read("one.vm.info", json!([vm])).ok()?, &path));
            filled.extend([before, &value.unwrap_or_default()]);
            rest = after;
        }
        filled + rest
    }
}
