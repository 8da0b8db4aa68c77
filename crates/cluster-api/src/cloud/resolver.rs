//! From references to objects. The controllers and `check` share it, so they cannot disagree.

use opennebula_client::{Client, Kind, Object, Owner, Template, Vector, kind};
use opennebula_runtime::filter::Candidate;
use serde::Serialize;

use super::explain::explain;
use super::{declared, is_own};
use crate::api::{AddressRange, Criteria, ONEClusterSpec, Reference};
use crate::problem::{Doing, Problem, Result};

/// Stands for the ID of an object that a cluster declares, and has not made yet.
const UNMADE: u32 = i32::MAX as u32;

/// What one field of a spec came to.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub field: String,
    #[serde(flatten)]
    pub outcome: Outcome,
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Outcome {
    Found {
        kind: &'static str,
        name: String,
        /// None for what the cluster is going to make.
        id: Option<u32>,
    },
    Failed {
        error: String,
    },
    Note {
        note: String,
    },
}

impl Finding {
    pub fn failed(field: &str, error: impl ToString) -> Self {
        let (field, error) = (field.to_owned(), error.to_string());
        let outcome = Outcome::Failed { error };
        Self { field, outcome }
    }

    pub fn note(note: String) -> Self {
        let (field, outcome) = (String::new(), Outcome::Note { note });
        Self { field, outcome }
    }

    pub fn error(&self) -> Option<&str> {
        match &self.outcome {
            Outcome::Found { .. } | Outcome::Note { .. } => None,
            Outcome::Failed { error } => Some(error),
        }
    }
}

/// A kind that a reference can name.
pub trait Findable: Kind {
    fn candidate(object: &Object<Self>) -> Candidate {
        Candidate::of(object)
    }

    /// The names and contents of those that a cluster makes.
    fn declared(_: &ONEClusterSpec) -> Vec<(&str, &str)> {
        Vec::new()
    }
}

impl Findable for kind::Cluster {}
impl Findable for kind::SecurityGroup {}
impl Findable for kind::VmGroup {}

impl Findable for kind::Network {
    fn candidate(network: &Object<Self>) -> Candidate {
        Candidate::network(network)
    }
}

impl Findable for kind::Image {
    fn candidate(image: &Object<Self>) -> Candidate {
        Candidate::image(image)
    }

    fn declared(spec: &ONEClusterSpec) -> Vec<(&str, &str)> {
        let images = declared::images(spec);
        images
            .map(|it| (&*it.image_name, &*it.image_content))
            .collect()
    }
}

impl Findable for kind::VmTemplate {
    fn candidate(template: &Object<Self>) -> Candidate {
        Candidate::vm_template(template)
    }

    fn declared(spec: &ONEClusterSpec) -> Vec<(&str, &str)> {
        let templates = declared::templates(spec);
        templates
            .map(|it| (&*it.template_name, &*it.template_content))
            .collect()
    }
}

/// Goes on after a reference has failed, so that a user learns of all mistakes at once.
pub struct Resolver<'a> {
    client: &'a Client,
    foreseen: Option<&'a ONEClusterSpec>,
    pub findings: Vec<Finding>,
}

impl<'a> Resolver<'a> {
    pub fn new(client: &'a Client) -> Self {
        Self {
            client,
            foreseen: None,
            findings: Vec::new(),
        }
    }

    /// Also finds the images and templates that this cluster has yet to make.
    pub fn foreseeing(mut self, cluster: &'a ONEClusterSpec) -> Self {
        self.foreseen = Some(cluster);
        self
    }

    /// The one object, or None with a finding that says why not. An error is one of the cloud's.
    pub async fn one<K: Findable, F: Criteria>(
        &mut self,
        field: &str,
        reference: &Reference<F>,
    ) -> Result<Option<Object<K>>> {
        let pool = self.client.pool::<K>().await;
        let pool = pool.doing(format_args!("list the {}s", K::NOUN))?;
        let unmade = self.unmade(&pool);
        let objects = Vec::from_iter(pool.iter().chain(&unmade));
        let mut candidates = Vec::from_iter(objects.iter().copied().map(K::candidate));
        for candidate in &mut candidates[pool.len()..] {
            candidate.full_id = "to come".to_owned();
            candidate.created = Some(i64::MAX);
            candidate.owner = Some(self.owner().await?);
        }
        let index = self.choose(field, K::NOUN, reference, &candidates);
        Ok(index.map(|index| objects[index].clone()))
    }

    /// The ID of the one range of `network`.
    pub fn range(
        &mut self,
        field: &str,
        network: &Object<kind::Network>,
        range: &AddressRange,
    ) -> Option<u32> {
        let reference = Reference {
            name: None,
            id: range.id,
            filter: range.filter.clone(),
        };
        let candidates = Candidate::address_ranges(network);
        let index = self.choose(field, "address range", &reference, &candidates)?;
        Some(candidates[index].id)
    }

    /// The image that a template's disk names, if the user can see it.
    pub async fn image_of(&self, disk: &Vector) -> Result<Option<Object<kind::Image>>> {
        let pool = self.client.pool::<kind::Image>().await;
        let user = disk.get("IMAGE_UNAME").unwrap_or(self.client.username());
        let has_it = |owner: &Owner| match disk.parsed("IMAGE_UID") {
            Some(uid) => owner.uid == uid,
            None => owner.uname == user,
        };
        let is_it = |it: &&Object<kind::Image>| match disk.parsed("IMAGE_ID") {
            Some(id) => it.id == id,
            None => disk.get("IMAGE") == Some(&it.name) && it.owner.as_ref().is_some_and(has_it),
        };
        Ok(pool.doing("list the images")?.iter().find(is_it).cloned())
    }

    pub fn refuse(&mut self, field: &str, error: impl ToString) {
        self.findings.push(Finding::failed(field, error));
    }

    /// Fails with every explanation, if there is any.
    pub fn finish(self) -> Result<()> {
        let explain = |it: &Finding| Some(format!("{}: {}", it.field, it.error()?));
        let failures = Vec::from_iter(self.findings.iter().filter_map(explain));
        match failures.is_empty() {
            true => Ok(()),
            false => Err(Problem::failed("ReferenceFailed", failures.join("\n\n"))),
        }
    }

    fn choose<F: Criteria>(
        &mut self,
        field: &str,
        noun: &'static str,
        reference: &Reference<F>,
        candidates: &[Candidate],
    ) -> Option<usize> {
        let chosen = reference.to_filter().and_then(|filter| {
            let only = filter.one(noun, candidates);
            only.map_err(|failure| explain::<F>(&failure, self.client.username()))
        });
        let chosen = chosen.map_err(|error| self.refuse(field, error)).ok()?;
        let outcome = Outcome::Found {
            kind: noun,
            name: chosen.name.clone(),
            id: if chosen.id == UNMADE {
                None
            } else {
                Some(chosen.id)
            },
        };
        let field = field.to_owned();
        self.findings.push(Finding { field, outcome });
        candidates.iter().position(|it| std::ptr::eq(it, chosen))
    }

    /// Who will own what the cluster makes.
    async fn owner(&self) -> Result<Owner> {
        let user = self.client.whoami().await.doing("read the user")?;
        Ok(Owner {
            uid: user.id,
            gid: user.parsed("GID").unwrap_or(0.into()),
            gname: user.parsed("GNAME").unwrap_or_default(),
            uname: user.name,
        })
    }

    fn unmade<K: Findable>(&self, pool: &[Object<K>]) -> Vec<Object<K>> {
        let mut unmade = Vec::new();
        for (name, content) in self.foreseen.map(K::declared).unwrap_or_default() {
            let serves = |it: &Object<K>| {
                it.name == name && (K::NOUN == kind::Image::NOUN || is_own(self.client, it))
            };
            if !pool.iter().any(serves) {
                unmade.extend(as_object(name, content));
            }
        }
        unmade
    }
}

/// What the server would describe. Content that does not parse is reported with its own field.
fn as_object<K: Kind>(name: &str, content: &str) -> Option<Object<K>> {
    let xml = format!("<{0}><ID>{UNMADE}</ID><STATE>1</STATE></{0}>", K::ELEMENT);
    let mut object = Object::from_xml(&xml).ok()?;
    object.name = name.to_owned();
    object.template = Template::from_text(content).ok()?;
    Some(object)
}
