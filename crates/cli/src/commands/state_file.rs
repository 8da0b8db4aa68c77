//! A state as Terraform and OpenTofu store it, with each value that we have no use for left as it is.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::value::RawValue;

const LARGEST: u64 = 1 << 30;
const VERSION: &str = "4";

/// A JSON object. Parsing its values would round other providers' numbers.
pub type Members = BTreeMap<String, Box<RawValue>>;

pub struct StateFile {
    /// All of it but the resources.
    pub rest: Members,
    pub resources: Vec<Resource>,
}

pub struct Resource {
    /// All of it but the instances.
    pub rest: Members,
    pub instances: Vec<Members>,
}

impl StateFile {
    /// Reads a file, or standard input for `-`. None if that is empty, as it is before a first apply has ended.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let read = || {
            let source: Box<dyn Read> = match path == "-" {
                true => Box::new(io::stdin()),
                false => {
                    let file = File::open(path)?;
                    ensure!(file.metadata()?.len() <= LARGEST, "it is larger than 1 GiB");
                    Box::new(file)
                }
            };
            let mut bytes = Vec::new();
            source.take(LARGEST + 1).read_to_end(&mut bytes)?;
            ensure!(bytes.len() as u64 <= LARGEST, "it is larger than 1 GiB");
            // PowerShell's `>` writes UTF-16.
            let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
            ensure!(!is_damaged, "it is not text in UTF-8 or UTF-16");
            Self::parse(&text)
        };
        read().with_context(|| match path == "-" {
            true => "cannot read a state from standard input".to_owned(),
            false => format!("cannot read the state {}", path.display()),
        })
    }

    pub fn parse(text: &str) -> Result<Option<Self>> {
        if text.trim().is_empty() {
            return Ok(None);
        }
        let mut rest: Members = serde_json::from_str(text).context("it is not a state's JSON")?;
        let pull = "Give what `terraform state pull` or `tofu state pull` prints";
        match rest.get("version").map(|version| version.get()) {
            _ if rest.contains_key("encrypted_data") => bail!("it is encrypted. {pull}"),
            _ if rest.contains_key("backend") => bail!("it only names a backend. {pull}"),
            Some(VERSION) => {}
            Some(_) => bail!("it is not in version {VERSION} of the format. {pull}"),
            None => bail!("it is not a state. {pull}"),
        }
        let resource = |mut rest: Members| {
            let instances = take(&mut rest, "instances")?;
            Ok(Resource { rest, instances })
        };
        let resources = take(&mut rest, "resources")?.into_iter().map(resource);
        let resources = resources.collect::<Result<_>>()?;
        Ok(Some(Self { rest, resources }))
    }

    pub fn into_text(mut self) -> Result<String> {
        let mut resources = Vec::new();
        for mut resource in self.resources {
            let instances = serde_json::value::to_raw_value(&resource.instances)?;
            resource.rest.insert("instances".to_owned(), instances);
            resources.push(resource.rest);
        }
        let resources = serde_json::value::to_raw_value(&resources)?;
        self.rest.insert("resources".to_owned(), resources);
        Ok(serde_json::to_string(&self.rest)?)
    }
}

impl Resource {
    /// Its type, if it is a resource of this provider's and no data source.
    pub fn our_type(&self) -> Option<String> {
        let text = |name| serde_json::from_str::<String>(self.rest.get(name)?.get()).ok();
        text("type").filter(|it| {
            it.starts_with("opennebula_") && text("mode").as_deref() == Some("managed")
        })
    }
}

fn take(members: &mut Members, name: &str) -> Result<Vec<Members>> {
    let Some(list) = members.remove(name) else {
        return Ok(Vec::new());
    };
    let list: Option<_> =
        serde_json::from_str(list.get()).with_context(|| format!("its {name} are damaged"))?;
    Ok(list.unwrap_or_default())
}
