//! What criteria can see of an object, whatever its kind.

use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use opennebula_client::{ClusterId, Kind, Object, Owner, Template, Vector};
use tfplugin::Value;

use crate::framework::{Pairs, checks, marker};

/// An object that a lookup may pick.
#[derive(Clone, Default)]
pub struct Candidate {
    pub id: u32,
    /// What its resource imports it by.
    pub import_id: String,
    /// The object that it is a part of.
    pub parent: Option<u32>,
    pub name: String,
    pub owner: Option<Owner>,
    pub clusters: Vec<ClusterId>,
    /// The names of its state, the most telling first.
    pub states: Vec<String>,
    /// The attributes in its template, without secrets.
    pub tags: Pairs,
    /// When it was made, in seconds since 1970.
    pub created: Option<i64>,
    pub spans: Vec<Span>,
    pub gateways: Vec<String>,
    /// The outputs that are its kind's own.
    pub facts: Value,
    pub ownership: Ownership,
}

/// Whose an object is to manage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ownership {
    /// Its kind's resource can adopt it.
    #[default]
    Free,
    /// OpenNebula made it by itself.
    BuiltIn,
    /// It belongs to another resource, as a service's VM does, or to none that we have.
    Foreign,
}

impl Candidate {
    pub fn of<K: Kind>(object: &Object<K>) -> Self {
        let in_one = object.parsed("CLUSTER_ID");
        Self {
            id: object.id.get(),
            import_id: object.id.to_string(),
            name: object.name.clone(),
            owner: object.owner.clone(),
            clusters: object.ids("CLUSTERS").into_iter().chain(in_one).collect(),
            tags: tags(&object.editable()),
            created: object.parsed("REGTIME").or_else(|| object.parsed("STIME")),
            ..Self::default()
        }
    }

    /// Something inside `self`, which is called `name` there.
    pub fn part(&self, import_id: String, name: &str) -> Self {
        Self {
            id: self.id,
            import_id,
            parent: Some(self.id),
            name: format!("{} {name}", self.name).trim_end().to_owned(),
            ..Self::default()
        }
    }

    /// Gives it that standing if `applies`.
    pub fn ownership_if(mut self, applies: bool, ownership: Ownership) -> Self {
        if applies {
            self.ownership = ownership;
        }
        self
    }

    pub fn tag(&self, key: &str) -> Option<&str> {
        self.tags.get(&key.to_uppercase()).map(String::as_str)
    }

    pub fn labels(&self) -> impl Iterator<Item = &str> {
        let labels = self.tag("LABELS").unwrap_or_default().split(',');
        labels.map(str::trim).filter(|label| !label.is_empty())
    }
}

fn tags(template: &Template) -> Pairs {
    let mut tags = Pairs::new();
    for (key, value) in template.singles() {
        if key != marker::KEY && !checks::is_secret(key, value) {
            // Of a repeated key, the server uses the first.
            tags.entry(key.to_owned())
                .or_insert_with(|| value.to_owned());
        }
    }
    tags
}

/// `ID 7: "web", owner ann`, and its state and ranges if it has any.
impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ID {}: {:?}", self.import_id, self.name)?;
        if let Some(owner) = &self.owner {
            write!(f, ", owner {}", owner.uname)?;
        }
        if let Some(state) = self.states.first() {
            write!(f, ", {state}")?;
        }
        if !self.spans.is_empty() {
            write!(f, ", addresses {}", crate::framework::listed(&self.spans))?;
        }
        Ok(())
    }
}

/// Consecutive addresses of one IP version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub first: IpAddr,
    pub last: IpAddr,
}

impl Span {
    /// The addresses of an `AR` vector. A pool listing does not say where a range ends.
    pub fn all_of(range: &Vector) -> Vec<Self> {
        let beyond = range.parsed::<u64>("SIZE").unwrap_or(1).saturating_sub(1);
        let span = |key: &str| {
            let first: IpAddr = range.parsed(key)?;
            let last = match first {
                // These addresses are derived from MACs, and can be anywhere in their /64.
                IpAddr::V6(_) if key.ends_with("PREFIX") => IpNet::new(first, 64).ok()?.broadcast(),
                IpAddr::V6(ip) => IpAddr::V6(ip.to_bits().saturating_add(beyond.into()).into()),
                IpAddr::V4(ip) => {
                    IpAddr::V4(ip.to_bits().saturating_add(beyond.try_into().ok()?).into())
                }
            };
            Some(Self { first, last })
        };
        ["IP", "IP6", "GLOBAL_PREFIX", "ULA_PREFIX"]
            .into_iter()
            .filter_map(span)
            .collect()
    }

    pub fn version(&self) -> i64 {
        if self.first.is_ipv4() { 4 } else { 6 }
    }

    pub fn is_inside(&self, block: &IpNet) -> bool {
        block.contains(&self.first) && block.contains(&self.last)
    }

    /// The smallest block that holds it, but no smaller than a usual subnet.
    pub fn block(&self) -> Option<IpNet> {
        let usual = if self.first.is_ipv4() { 24 } else { 64 };
        let start = IpNet::new(self.first, usual).ok()?.trunc();
        std::iter::successors(Some(start), IpNet::supernet).find(|block| self.is_inside(block))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.first, self.last)
    }
}
