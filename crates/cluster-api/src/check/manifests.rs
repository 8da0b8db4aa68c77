//! Reading manifests, and finding one's way among them as a cluster would.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::topology;
use crate::api::core::CLUSTER_NAME_LABEL;
use crate::api::{Endpoint, GROUP};
use crate::problem::{self, Problem};

const MOST_BYTES: u64 = 16 << 20;
/// What the parser tells programmers about a key that is given twice.
const ADVICE: &str = ", set DuplicateKeyPolicy in Options if acceptable";

#[derive(Clone, PartialEq)]
pub struct Manifest {
    pub file: String,
    pub value: Value,
    /// For a template of a ClusterClass, the Cluster that it has been patched for.
    pub cluster: Option<String>,
    /// Why its references cannot be tried.
    pub untried: Option<String>,
}

impl Manifest {
    pub fn kind(&self) -> &str {
        self.value["kind"].as_str().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.value["metadata"]["name"].as_str().unwrap_or_default()
    }

    pub fn namespace(&self) -> Option<&str> {
        self.value["metadata"]["namespace"].as_str()
    }

    /// Other providers share our group, and have their own prefixes.
    pub fn is_meant_for_us(&self) -> bool {
        let version = self.value["apiVersion"].as_str().unwrap_or_default();
        version.starts_with(GROUP) && self.kind().to_uppercase().starts_with("ONE")
    }

    /// Its spec, or for a template the spec that it gives.
    pub fn spec<Spec: DeserializeOwned>(&self) -> problem::Result<Spec> {
        let spec = match self.kind().ends_with("Template") {
            true => &self.value["spec"]["template"]["spec"],
            false => &self.value["spec"],
        };
        Spec::deserialize(spec).map_err(|error| Problem::failed("InvalidSpec", error))
    }

    /// The content of one of a Secret's keys.
    pub fn secret_value(&self, key: &str) -> Option<Vec<u8>> {
        if let Some(text) = self.value["stringData"][key].as_str() {
            return Some(text.into());
        }
        let encoded = self.value["data"][key].as_str()?.replace(['\r', '\n'], "");
        BASE64_STANDARD.decode(encoded).ok()
    }

    /// One without a namespace goes wherever it is applied.
    pub fn is_beside(&self, other: &Self) -> bool {
        self.namespace()
            .zip(other.namespace())
            .is_none_or(|(a, b)| a == b)
    }
}

pub struct Manifests(Vec<Manifest>);

impl Manifests {
    pub fn read(files: &[PathBuf]) -> Result<Self> {
        let mut manifests = Vec::new();
        for path in files {
            let file = path.display().to_string();
            let values = read_file(path).with_context(|| format!("cannot read {file}"))?;
            manifests.extend(values.into_iter().map(|value| Manifest {
                file: file.clone(),
                value,
                cluster: None,
                untried: None,
            }));
        }
        let written = Self(manifests);
        let forms = written.iter().flat_map(|it| topology::forms(it, &written));
        Ok(Self(forms.collect()))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Manifest> {
        self.0.iter()
    }

    pub fn find(&self, kind: &str, neighbor: &Manifest, name: &str) -> Option<&Manifest> {
        let is_it =
            |it: &&Manifest| it.kind() == kind && it.name() == name && it.is_beside(neighbor);
        self.0.iter().rfind(is_it)
    }

    /// The endpoint of the Cluster that refers to this ONECluster.
    pub fn endpoint_for(&self, cluster: &Manifest) -> Option<Endpoint> {
        let refers = |it: &&Manifest| {
            let name = &it.value["spec"]["infrastructureRef"]["name"];
            let is_its = name == cluster.name() || cluster.cluster.as_deref() == Some(it.name());
            it.kind() == "Cluster" && it.is_beside(cluster) && is_its
        };
        Endpoint::deserialize(&self.iter().find(refers)?.value["spec"]["controlPlaneEndpoint"]).ok()
    }

    /// The ONECluster that a machine's label leads to, or else the only one in its file or in all.
    /// A template for one counts too.
    pub fn cluster_of(&self, machine: &Manifest) -> Option<&Manifest> {
        if let Some(name) = machine.value["metadata"]["labels"][CLUSTER_NAME_LABEL].as_str() {
            let cluster = self.find("Cluster", machine, name);
            let reference = cluster.and_then(|it| it.value.pointer("/spec/infrastructureRef/name"));
            let name = reference.and_then(Value::as_str).unwrap_or(name);
            if let Some(cluster) = self.find("ONECluster", machine, name) {
                return Some(cluster);
            }
        }
        let is_near = |it: &&Manifest| it.kind().starts_with("ONECluster") && it.is_beside(machine);
        let mut near = Vec::from_iter(self.iter().filter(is_near));
        if machine.cluster.is_some() {
            near.retain(|it| it.cluster == machine.cluster);
        }
        if near.len() > 1 {
            near.retain(|it| it.file == machine.file);
        }
        match near[..] {
            [only] => Some(only),
            _ => None,
        }
    }
}

fn read_file(path: &Path) -> Result<Vec<Value>> {
    let source: Box<dyn Read> = match path == "-" {
        true => Box::new(io::stdin()),
        false => Box::new(File::open(path)?),
    };
    let mut bytes = Vec::new();
    source.take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MOST_BYTES, "it is larger than 16 MiB");
    // A snippet could show a line of a Secret.
    let options = serde_saphyr::options! { with_snippet: false };
    let mut objects = Vec::new();
    for document in serde_saphyr::read_with_options(&mut &bytes[..], options) {
        let document = document.map_err(|error| anyhow!(error.to_string().replace(ADVICE, "")))?;
        collect(document, &mut objects)?;
    }
    Ok(objects)
}

fn collect(mut document: Value, objects: &mut Vec<Value>) -> Result<()> {
    drop_nulls(&mut document);
    match document["kind"].as_str() {
        None if document.is_null() => {}
        None => bail!(
            "object {} has no kind. A manifest has a line such as `kind: Secret`, with a plain space in it",
            objects.len() + 1
        ),
        Some(kind) if kind.ends_with("List") && document["items"].is_array() => {
            for item in document["items"].as_array_mut().into_iter().flatten() {
                collect(item.take(), objects)?;
            }
        }
        Some(_) => objects.push(document),
    }
    Ok(())
}

/// As the API server does.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
