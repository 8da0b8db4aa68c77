//! Holding a manifest to its CRD, as the API server would.

use regex::Regex;
use serde_json::{Value, json};

use crate::api::{GROUP, crd};
use crate::cloud::resolver::Finding;

/// How alike, from 0 to 1, a field's name must be to be suggested.
const NEAR: f64 = 0.5;
const TOP_FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];
/// One part of a name in the DNS.
const LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";

/// All that is wrong with it. Values are not quoted, since any may be secret.
pub fn validate(manifest: &Value, crd: &Value) -> Vec<Finding> {
    let mut failures = Vec::new();
    let version = format!("{GROUP}/v1beta1");
    if manifest["apiVersion"] != version.as_str() {
        failures.push(Finding::failed("apiVersion", format!("must be {version}")));
    }
    let fields = manifest.as_object().into_iter().flat_map(|it| it.keys());
    for field in fields.filter(|field| !TOP_FIELDS.contains(&field.as_str())) {
        failures.push(Finding::failed(field, unknown(field, TOP_FIELDS)));
    }
    check_metadata(&manifest["metadata"], &mut failures);
    let schema = crd.pointer(crd::SCHEMA).unwrap_or(&Value::Null);
    let (schema, spec) = (&schema["properties"]["spec"], &manifest["spec"]);
    let mut shape = Vec::new();
    check_shape("spec", spec, schema, &mut shape);
    // Rules assume the shape.
    if shape.is_empty()
        && let Err(errors) = kube_cel::Validator::new().validate(schema, spec, None)
    {
        for error in errors.into_vec() {
            let field = format!("spec.{}", error.field_path);
            shape.push(Finding::failed(field.trim_end_matches('.'), error.message));
        }
    }
    failures.extend(shape);
    failures
}

pub fn unknown_kind(kind: &str, crds: &[Value]) -> Finding {
    let known = crds.iter().map(|crd| &crd["spec"]["names"]["kind"]);
    Finding::failed("kind", unknown(kind, known.filter_map(Value::as_str)))
}

/// No CRD describes it, so these are the API server's own rules.
fn check_metadata(metadata: &Value, failures: &mut Vec<Finding>) {
    if metadata["name"].is_null() && metadata["generateName"].is_null() {
        failures.push(Finding::failed("metadata.name", "is required"));
    }
    let name =
        |most: u32, pattern| json!({"type": "string", "maxLength": most, "pattern": pattern});
    let texts = json!({"type": "object", "additionalProperties": {"type": "string"}});
    for (field, schema) in [
        ("name", name(253, format!(r"^{LABEL}(\.{LABEL})*$"))),
        ("namespace", name(63, format!("^({LABEL})?$"))),
        ("labels", texts.clone()),
        ("annotations", texts),
    ] {
        if let Some(value) = metadata.get(field) {
            check_shape(&format!("metadata.{field}"), value, &schema, failures);
        }
    }
}

fn check_shape(path: &str, value: &Value, schema: &Value, failures: &mut Vec<Finding>) {
    if let Some(error) = own_error(value, schema) {
        return failures.push(Finding::failed(path, error));
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        check_shape(
            &format!("{path}[{index}]"),
            item,
            &schema["items"],
            failures,
        );
    }
    let required = schema["required"].as_array().into_iter().flatten();
    for field in required.filter_map(Value::as_str) {
        if value.get(field).is_none() {
            failures.push(Finding::failed(&format!("{path}.{field}"), "is required"));
        }
    }
    for (field, value) in value.as_object().into_iter().flatten() {
        let path = format!("{path}.{field}");
        match schema["properties"]
            .get(field)
            .or(schema.get("additionalProperties"))
        {
            Some(schema) => check_shape(&path, value, schema, failures),
            None => {
                let known = schema["properties"].as_object().into_iter().flatten();
                let error = unknown(field, known.map(|(name, _)| name.as_str()));
                failures.push(Finding::failed(&path, error));
            }
        }
    }
}

/// What is wrong with the value itself, whatever is inside it.
fn own_error(value: &Value, schema: &Value) -> Option<String> {
    let (is_right, wanted) = match schema["type"].as_str()? {
        "object" => (value.is_object(), "a mapping"),
        "array" => (value.is_array(), "a list"),
        "string" => (
            value.is_string(),
            "text, in quotes if it looks like something else",
        ),
        "boolean" => (value.is_boolean(), "true or false"),
        "integer" => (value.is_i64() || value.is_u64(), "a whole number"),
        _ => (value.is_number(), "a number"),
    };
    if !is_right {
        return Some(format!("must be {wanted}"));
    }
    let (size, bounds, what) = match value {
        Value::Number(number) => (number.as_f64()?, ["minimum", "maximum"], "it"),
        Value::String(text) => (
            text.chars().count() as f64,
            ["minLength", "maxLength"],
            "its length",
        ),
        Value::Array(items) => (items.len() as f64, ["minItems", "maxItems"], "its length"),
        _ => return None,
    };
    match bounds.map(|bound| schema[bound].as_f64()) {
        [Some(least), _] if size < least => {
            return Some(format!("{what} must be at least {least}"));
        }
        [_, Some(most)] if size > most => return Some(format!("{what} must be at most {most}")),
        _ => {}
    }
    if schema["enum"]
        .as_array()
        .is_some_and(|choices| !choices.contains(value))
    {
        return Some(format!("must be one of {}", schema["enum"]));
    }
    let pattern = Regex::new(schema["pattern"].as_str()?).ok()?;
    if pattern.is_match(value.as_str()?) {
        return None;
    }
    Some(format!("must match {pattern}"))
}

fn unknown<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let likeness = |name: &str| {
        strsim::normalized_damerau_levenshtein(&given.to_lowercase(), &name.to_lowercase())
    };
    let known = known.into_iter();
    match known.max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(nearest) > NEAR => format!("is unknown. Did you mean {nearest}?"),
        _ => "is unknown".to_owned(),
    }
}
