//! Functions between OpenNebula's template syntax and Terraform's values.

use std::collections::BTreeMap;

use opennebula_client::{Attribute, Template, Vector};
use tfplugin::{Attr, Diagnostic, Function, Model, Number, Result, Value};

/// Parses OpenNebula's template syntax, or its XML form, into an object.
///
/// Keys become upper case, as on the server. `KEY = value` gives a string, or a list of strings if
/// the key is repeated. `NAME = [ ... ]` always gives a list of objects, even for one.
#[derive(Clone, Default, Model)]
pub struct Decode {
    /// The template.
    #[input]
    text: Attr<String>,
    /// Its attributes.
    #[output]
    attributes: Attr<Value>,
}

impl Function for Decode {
    const NAME: &'static str = "template_decode";

    fn call(&mut self) -> Result<()> {
        let template = self.text.text().parse::<Template>();
        let template = template.map_err(|error| Diagnostic::invalid("text", error.to_string()))?;
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for attribute in &template {
            let value = match attribute {
                Attribute::Single(_, value) => value.as_str().into(),
                Attribute::Vector(vector) => {
                    let pairs = vector.iter().map(|(key, value)| (key.into(), value.into()));
                    Value::Map(pairs.collect())
                }
            };
            let values = by_name.entry(attribute.name().to_owned()).or_default();
            values.push(value);
        }
        let unwrapped = |(name, values): (String, Vec<Value>)| match &values[..] {
            [single @ Value::String(_)] => (name, single.clone()),
            _ => (name, Value::List(values)),
        };
        self.attributes = Value::Map(by_name.into_iter().map(unwrapped).collect()).into();
        Ok(())
    }
}

/// Prints an object in OpenNebula's template syntax, with its quotes escaped.
///
/// An object inside it gives `NAME = [ ... ]`, and a list repeats its key. `true` and `false` give
/// `YES` and `NO`, and null gives nothing. What the syntax cannot carry is an error.
#[derive(Clone, Default, Model)]
pub struct Encode {
    /// An object or a map of the attributes.
    #[input]
    attributes: Attr<Value>,
    /// The template, with its keys in upper case.
    #[output]
    text: Attr<String>,
}

impl Function for Encode {
    const NAME: &'static str = "template_encode";

    fn call(&mut self) -> Result<()> {
        let text = template(&self.attributes.value().unwrap_or_default())
            .and_then(|template| template.to_text().map_err(|error| error.to_string()));
        self.text = Attr::Set(text.map_err(|reason| Diagnostic::invalid("attributes", reason))?);
        Ok(())
    }
}

type Checked<T> = std::result::Result<T, String>;

fn template(attributes: &Value) -> Checked<Template> {
    let attributes = attributes.as_map().ok_or("it must be an object or a map")?;
    let mut template = Template::new();
    for (name, value) in attributes {
        let values = match value {
            Value::List(values) => values,
            value => std::slice::from_ref(value),
        };
        for value in values {
            match value {
                Value::Map(pairs) => template.push(vector(name, pairs)?),
                value => template.extend(scalar(name, value)?.map(|text| (name, text))),
            }
        }
    }
    Ok(template)
}

fn vector(name: &str, pairs: &BTreeMap<String, Value>) -> Checked<Vector> {
    let mut vector = Vector::new(name);
    for (key, value) in pairs {
        if vector.get(key).is_some() {
            return Err(format!("{name} has {key} twice, in different cases"));
        }
        vector.extend(scalar(&format!("{name}.{key}"), value)?.map(|text| (key, text)));
    }
    Ok(vector)
}

fn scalar(path: &str, value: &Value) -> Checked<Option<String>> {
    Ok(Some(match value {
        Value::Null | Value::Unknown => return Ok(None),
        Value::Bool(flag) => if *flag { "YES" } else { "NO" }.to_owned(),
        Value::String(text) | Value::Number(Number::Decimal(text)) => text.clone(),
        Value::Number(number) => number.to_string(),
        Value::List(_) | Value::Map(_) => {
            return Err(format!("{path} is nested deeper than a template can be"));
        }
    }))
}
