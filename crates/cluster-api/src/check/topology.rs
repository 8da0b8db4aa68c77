//! The templates of a ClusterClass, as its patches leave them for each Cluster.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::manifests::{Manifest, Manifests};

/// The only action of Go's templates that is understood here: `{{ .variable.field }}`.
static ACTION: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\{\{\s*\.([\w.]+)\s*\}\}").ok());

/// A place where a Cluster uses one of its class's templates.
struct Part<'a> {
    reference: &'a Value,
    /// The key by which a patch's `matchResources` selects it.
    role: &'static str,
    /// The Cluster's entry for it.
    entry: &'a Value,
}

/// The manifest itself, or for a template of a ClusterClass each form that a Cluster gives it.
pub fn forms(manifest: &Manifest, all: &Manifests) -> Vec<Manifest> {
    let (mut forms, mut is_patched) = (Vec::<Manifest>::new(), false);
    let classes = all.iter().filter(|it| it.kind() == "ClusterClass");
    for class in classes.filter(|it| manifest.is_meant_for_us() && it.is_beside(manifest)) {
        let is_of_class = |it: &&Manifest| {
            it.kind() == "Cluster"
                && it.value["spec"]["topology"]["classRef"]["name"] == class.name()
        };
        let class = &class.value["spec"];
        is_patched |= class.get("patches").is_some() && is_used_by(class, manifest);
        for cluster in all.iter().filter(is_of_class) {
            for part in parts(class, &cluster.value["spec"]["topology"]) {
                if !is_named_by(part.reference, manifest) {
                    continue;
                }
                let mut form = manifest.clone();
                match patched(&manifest.value, class, cluster, &part) {
                    Ok(value) => form.value = value,
                    Err(reason) => form.untried = Some(reason),
                }
                // It goes where its Cluster is, which need not be where the class is.
                if let Some(namespace) = cluster.namespace() {
                    set(
                        &mut form.value,
                        "replace",
                        "/metadata/namespace",
                        json!(namespace),
                    );
                }
                form.cluster = Some(cluster.name().to_owned());
                if !forms.contains(&form) {
                    forms.push(form);
                }
            }
        }
    }
    if forms.is_empty() {
        let reason = "a ClusterClass patches it, and no Cluster in the files uses it";
        forms.push(Manifest {
            untried: if is_patched {
                Some(reason.to_owned())
            } else {
                None
            },
            ..manifest.clone()
        });
    }
    forms
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn is_named_by(reference: &Value, template: &Manifest) -> bool {
    reference["kind"] == template.kind() && reference["name"] == template.name()
}

fn is_used_by(class: &Value, template: &Manifest) -> bool {
    let workers = items(&class["workers"]["machineDeployments"]).map(|it| &it["infrastructure"]);
    let others = [
        &class["infrastructure"],
        &class["controlPlane"]["machineInfrastructure"],
    ];
    let mut all = workers.chain(others);
    all.any(|it| is_named_by(&it["templateRef"], template))
}

fn parts<'a>(class: &'a Value, topology: &'a Value) -> Vec<Part<'a>> {
    let part = |of: &'a Value, role, entry| Part {
        reference: &of["templateRef"],
        role,
        entry,
    };
    let control_plane = &class["controlPlane"]["machineInfrastructure"];
    let mut parts = vec![
        part(
            &class["infrastructure"],
            "infrastructureCluster",
            &Value::Null,
        ),
        part(control_plane, "controlPlane", &topology["controlPlane"]),
    ];
    for entry in items(&topology["workers"]["machineDeployments"]) {
        let mut kinds = items(&class["workers"]["machineDeployments"]);
        if let Some(kind) = kinds.find(|it| it["class"] == entry["class"]) {
            parts.push(part(
                &kind["infrastructure"],
                "machineDeploymentClass",
                entry,
            ));
        }
    }
    parts
}

/// Fails with the reason why only Cluster API could tell.
fn patched(
    template: &Value,
    class: &Value,
    cluster: &Manifest,
    part: &Part<'_>,
) -> Result<Value, String> {
    let (mut template, variables) = (template.clone(), variables(class, cluster, part));
    for patch in items(&class["patches"]) {
        let name = &patch["name"];
        let beyond = || format!("only Cluster API can work out the patch {name}");
        if patch.get("external").is_some() {
            return Err(beyond());
        }
        let definitions = items(&patch["definitions"]);
        for definition in definitions.filter(|it| selects(&it["selector"], part)) {
            if let Some(condition) = patch["enabledIf"].as_str()
                && render(condition, &variables).ok_or_else(beyond)? != true
            {
                continue;
            }
            for step in items(&definition["jsonPatches"]) {
                apply(&mut template, step, &variables).ok_or_else(beyond)?;
            }
        }
    }
    Ok(template)
}

fn selects(selector: &Value, part: &Part<'_>) -> bool {
    let wanted = &selector["matchResources"][part.role];
    let class = part.entry["class"].as_str().unwrap_or_default();
    let is_class = |name: &str| {
        name == class
            || name.strip_prefix('*').is_some_and(|it| class.ends_with(it))
            || name
                .strip_suffix('*')
                .is_some_and(|it| class.starts_with(it))
    };
    let mut names = items(&wanted["names"]).filter_map(Value::as_str);
    selector["kind"] == part.reference["kind"] && (*wanted == true || names.any(is_class))
}

/// The class's defaults, under the Cluster's values, under those of the part.
fn variables(class: &Value, cluster: &Manifest, part: &Part<'_>) -> Value {
    let mut all = json!({"builtin": {"cluster": {"name": cluster.name()}}});
    if let Some(namespace) = cluster.namespace() {
        all["builtin"]["cluster"]["namespace"] = namespace.into();
    }
    for (list, pointer) in [
        (&class["variables"], "/schema/openAPIV3Schema/default"),
        (&cluster.value["spec"]["topology"]["variables"], "/value"),
        (&part.entry["variables"]["overrides"], "/value"),
    ] {
        for variable in items(list) {
            if let Some((name, value)) = variable["name"].as_str().zip(variable.pointer(pointer)) {
                all[name] = value.clone();
            }
        }
    }
    all
}

fn look_up<'a>(path: &str, variables: &'a Value) -> Option<&'a Value> {
    path.split('.').try_fold(variables, Value::get)
}

fn render(template: &str, variables: &Value) -> Option<Value> {
    let mut text = template.to_owned();
    for action in ACTION.as_ref()?.captures_iter(template) {
        let value = match look_up(&action[1], variables)? {
            Value::String(text) => text.clone(),
            Value::Array(_) | Value::Object(_) => return None,
            plain => plain.to_string(),
        };
        text = text.replace(&action[0], &value);
    }
    match text.contains("{{") {
        true => None,
        false => serde_saphyr::from_str(&text).ok(),
    }
}

fn apply(template: &mut Value, step: &Value, variables: &Value) -> Option<()> {
    let source = &step["valueFrom"];
    let value = match (source["variable"].as_str(), source["template"].as_str()) {
        (Some(path), _) => look_up(path, variables)?.clone(),
        (_, Some(text)) => render(text, variables)?,
        _ => step["value"].clone(),
    };
    set(
        template,
        step["op"].as_str()?,
        step["path"].as_str()?,
        value,
    )
}

/// One operation of a JSON patch. Cluster API lets a patch add to a list only at its ends.
fn set(object: &mut Value, operation: &str, path: &str, value: Value) -> Option<()> {
    let (parent, key) = path.rsplit_once('/')?;
    let key = key.replace("~1", "/").replace("~0", "~");
    match (object.pointer_mut(parent)?, operation, key.as_str()) {
        (Value::Object(fields), "add" | "replace", _) => drop(fields.insert(key, value)),
        (Value::Object(fields), "remove", _) => drop(fields.shift_remove(&key)),
        (Value::Array(list), "add", "0") => list.insert(0, value),
        (Value::Array(list), "add", "-") => list.push(value),
        _ => return None,
    }
    Some(())
}
