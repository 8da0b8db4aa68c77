//! From a template and the caller's values to a new service.

use serde_json::{Value, json};

use super::documents::DocumentType;
use super::json::{Lists, Object, elements, field, given, merge, objects_mut, rename_key, text};
use super::reply::{Outcome, Reply};
use super::{Dialect, Flow, contents};

impl Flow<'_> {
    pub(super) fn instantiate(&mut self, template: i64, mut extra: Object) -> Outcome {
        let dialect = self.dialect();
        let mut body = self.document(DocumentType::Template, template)?.body();
        if dialect == Dialect::Seven {
            rename_key(&mut extra, "custom_attrs_values", "user_inputs_values");
            objects_mut(&mut extra, "roles")
                .for_each(|role| rename_key(role, "custom_attrs_values", "user_inputs_values"));
        }
        check_inputs(dialect, &body, &extra)?;
        complete_networks(&body, &mut extra)?;
        match dialect {
            Dialect::Six => merge(&mut body, &extra, Lists::Pair),
            Dialect::Seven => merge_by_name(&mut body, extra),
        }
        dialect
            .check_service(&mut body)
            .map_err(|reply| Reply::refused(reply.text))?;

        body.insert("state".into(), 0.into());
        body.insert("start_time".into(), self.now().into());
        for role in objects_mut(&mut body, "roles") {
            role.entry("state").or_insert(0.into());
        }
        if dialect == Dialect::Six {
            contents::fill_custom_attributes(&mut body);
        }
        let id = self.create_document(DocumentType::Service, body)?;
        // The answer shows the service as it was before anything was made for it. If making its
        // networks fails, the service stays behind and the answer does not name it.
        let pending = self.document(DocumentType::Service, id)?;
        self.deploy_networks(id)?;
        Ok(pending.reply(201))
    }
}

fn check_inputs(dialect: Dialect, body: &Object, extra: &Object) -> Outcome<()> {
    let (declared, supplied) = dialect.input_names();
    let (title, plural, singular) = match dialect {
        Dialect::Six => ("custom attributes", "custom attributes", "custom attribute"),
        Dialect::Seven => ("User Inputs", "user inputs", "User Input"),
    };
    let check = |inputs: &Value, values: &Value| match inputs
        .as_object()
        .filter(|inputs| !inputs.is_empty())
    {
        Some(_) if values.is_null() => Err(Reply::invalid(format!(
            "The Service template specifies {title} but no values have been found"
        ))),
        Some(inputs) if inputs.keys().any(|key| values.get(key).is_none()) => Err(Reply::invalid(
            format!("Verify that every {singular} have its corresponding value defined"),
        )),
        _ => Ok(()),
    };
    check(field(body, declared), field(extra, supplied))?;
    for role in elements(field(body, "roles"))
        .iter()
        .filter(|role| !role[declared].is_null())
    {
        let roles = field(extra, "roles");
        if roles.is_null() {
            let name = text(&role["name"]);
            return Err(Reply::invalid(format!(
                "The Service template specifies {plural} for the role {name} but no values have been found"
            )));
        }
        if elements(roles).is_empty() {
            return Err(Reply::invalid(format!(
                "The role {plural} are empty or do not have a valid format"
            )));
        }
        if let Some(values) = elements(roles)
            .iter()
            .find(|other| other["name"] == role["name"])
        {
            check(&role[declared], &values[supplied])?;
        }
    }
    Ok(())
}

/// Without values each network gets its declared default, which loses what follows the ID.
fn complete_networks(body: &Object, extra: &mut Object) -> Outcome<()> {
    let declared = field(body, "networks").as_object();
    if let Some(declared) = declared
        && !given(field(extra, "networks_values"))
    {
        let default = |(name, declaration): (&String, &Value)| {
            let mut parts = declaration
                .as_str()?
                .split('|')
                .nth(4)
                .filter(|default| !default.is_empty())?
                .trim()
                .split(':');
            let (selector, id) = (parts.next()?, parts.next());
            Some(json!({name: {selector: id}}))
        };
        let defaults: Option<Value> = declared.iter().map(default).collect();
        extra.insert(
            "networks_values".into(),
            defaults.ok_or_else(|| Reply::invalid("Wrong networks format"))?,
        );
    }
    let values = elements(field(extra, "networks_values"));
    if !values.iter().all(Value::is_object) {
        return Err(Reply::invalid("Wrong networks_values format"));
    }
    if declared
        .into_iter()
        .flat_map(Object::keys)
        .any(|name| values.iter().all(|element| element.get(name).is_none()))
    {
        return Err(Reply::invalid(
            "Every network key must have its value defined at networks_value",
        ));
    }
    let networks = objects_mut(extra, "networks_values")
        .flat_map(Object::values_mut)
        .filter_map(Value::as_object_mut);
    for setting in networks.flat_map(Object::values_mut) {
        if let Value::String(setting) = setting {
            *setting = setting.replace("\\\"", "");
        }
    }
    Ok(())
}

/// 7.x matches roles by name, and elements of `networks_values` by their first key alone.
fn merge_by_name(body: &mut Object, mut extra: Object) {
    let supplied = elements(field(&extra, "networks_values")).to_vec();
    if !supplied.is_empty() {
        extra.shift_remove("networks_values");
        let mut networks = elements(field(body, "networks_values")).to_vec();
        for element in supplied {
            let Some(name) = element
                .as_object()
                .and_then(|element| element.keys().next())
            else {
                continue;
            };
            match networks
                .iter()
                .position(|earlier| earlier.get(name).is_some())
            {
                Some(position) => networks[position] = element,
                None => networks.push(element),
            }
        }
        body.insert("networks_values".into(), networks.into());
    }
    let changes = extra.shift_remove("roles").unwrap_or_default();
    for role in objects_mut(body, "roles") {
        if let Some(Value::Object(change)) = elements(&changes)
            .iter()
            .find(|change| change["name"] == *field(role, "name"))
        {
            merge(role, change, Lists::Join);
        }
    }
    merge(body, &extra, Lists::Join);
}
