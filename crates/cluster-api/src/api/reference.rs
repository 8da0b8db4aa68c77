//! How a manifest names something in OpenNebula: by name, by ID or by a filter.

use std::collections::BTreeMap;

use opennebula_runtime::filter::{Criterion, Filter};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

type Tags = BTreeMap<String, String>;

/// One object in OpenNebula.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "[has(self.name), has(self.id), has(self.filter)].exists_one(given, given)",
    "message": "give exactly one of name, id and filter",
}]))]
pub struct Reference<F> {
    /// Its whole name.
    #[schemars(length(min = 1, max = 128))]
    pub name: Option<String>,
    /// Its ID.
    pub id: Option<u32>,
    /// Criteria that must all hold, for exactly one object.
    pub filter: Option<F>,
}

impl<F: Criteria> Reference<F> {
    pub fn named(name: &str) -> Self {
        Self {
            name: Some(name.to_owned()),
            id: None,
            filter: None,
        }
    }

    pub fn with_id(id: u32) -> Self {
        Self {
            name: None,
            id: Some(id),
            filter: None,
        }
    }

    /// The runtime's form of it, or why a criterion makes no sense.
    pub fn to_filter(&self) -> Result<Filter, String> {
        let mut criteria = Vec::new();
        criteria.extend(self.name.clone().map(Criterion::Name));
        criteria.extend(self.id.map(Criterion::Id));
        if let Some(filter) = &self.filter {
            filter.add_to(&mut criteria)?;
        }
        let most_recent = self.filter.as_ref().is_some_and(F::takes_most_recent);
        Ok(Filter::new(criteria).most_recent(most_recent))
    }
}

/// The criteria that one kind of object offers.
pub trait Criteria: Clone + JsonSchema {
    fn add_to(&self, criteria: &mut Vec<Criterion>) -> Result<(), String>;

    fn takes_most_recent(&self) -> bool {
        false
    }

    /// Whether it has a field of this name.
    fn offers(field: &str) -> bool {
        let schema = schemars::schema_for!(Self);
        schema.pointer(&format!("/properties/{field}")).is_some()
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BasicFilter {
    /// Its whole name.
    name: Option<String>,
    /// A regular expression that matches somewhere in its name.
    #[schemars(length(max = 1024))]
    name_regex: Option<String>,
    /// Labels that it has, all of them.
    labels: Vec<String>,
    /// Attributes that it has, all of them. Keys match in any case. Secrets are never seen.
    tags: Tags,
    /// Attributes of which it has at least one.
    tags_any: Tags,
    /// Attributes of which it has none.
    tags_none: Tags,
}

impl Criteria for BasicFilter {
    fn add_to(&self, criteria: &mut Vec<Criterion>) -> Result<(), String> {
        criteria.extend(self.name.clone().map(Criterion::Name));
        if let Some(pattern) = &self.name_regex {
            let pattern = pattern.parse();
            let invalid = |error| format!("nameRegex is not a regular expression: {error}");
            criteria.push(Criterion::NameRegex(pattern.map_err(invalid)?));
        }
        if !self.labels.is_empty() {
            criteria.push(Criterion::Labels(self.labels.clone()));
        }
        let mut add = |tags: &Tags, criterion: fn(Tags) -> Criterion| {
            if !tags.is_empty() {
                criteria.push(criterion(tags.clone()));
            }
        };
        add(&self.tags, Criterion::Tags);
        add(&self.tags_any, Criterion::TagsAny);
        add(&self.tags_none, Criterion::TagsNone);
        Ok(())
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct OwnedFilter {
    #[serde(flatten)]
    basic: BasicFilter,
    /// The name of the user who owns it.
    owner: Option<String>,
    /// The name of the group that it belongs to.
    group: Option<String>,
}

impl Criteria for OwnedFilter {
    fn add_to(&self, criteria: &mut Vec<Criterion>) -> Result<(), String> {
        self.basic.add_to(criteria)?;
        criteria.extend(self.owner.clone().map(Criterion::Owner));
        criteria.extend(self.group.clone().map(Criterion::Group));
        Ok(())
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AddressFilter {
    /// A block of addresses, such as 10.0.2.0/24, that holds the whole of a range.
    #[schemars(length(max = 49), extend("x-kubernetes-validations" = [{
        "rule": "isCIDR(self)",
        "message": "must be a block of addresses, such as 10.0.2.0/24",
    }]))]
    cidr: Option<String>,
    /// An IP version that it has addresses of.
    #[schemars(extend("enum" = [4, 6]))]
    ip_version: Option<i64>,
    /// A gateway that it gives to guests.
    gateway: Option<String>,
}

impl Criteria for AddressFilter {
    fn add_to(&self, criteria: &mut Vec<Criterion>) -> Result<(), String> {
        if let Some(block) = &self.cidr {
            let invalid =
                |_| format!("{block:?} is not a block of addresses, such as 10.0.2.0/24.");
            criteria.push(Criterion::Cidr(block.parse().map_err(invalid)?));
        }
        criteria.extend(self.ip_version.map(Criterion::IpVersion));
        criteria.extend(self.gateway.clone().map(Criterion::Gateway));
        Ok(())
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NetworkFilter {
    #[serde(flatten)]
    owned: OwnedFilter,
    #[serde(flatten)]
    addresses: AddressFilter,
    /// An OpenNebula cluster that it is in.
    #[serde(rename = "clusterID")]
    cluster_id: Option<u32>,
    /// The name of its state, such as READY.
    state_name: Option<String>,
}

impl Criteria for NetworkFilter {
    fn add_to(&self, criteria: &mut Vec<Criterion>) -> Result<(), String> {
        self.owned.add_to(criteria)?;
        criteria.extend(self.cluster_id.map(|id| Criterion::Cluster(id.into())));
        criteria.extend(self.state_name.clone().map(Criterion::State));
        self.addresses.add_to(criteria)
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ImageFilter {
    #[serde(flatten)]
    owned: OwnedFilter,
    /// The name of its state, such as READY.
    state_name: Option<String>,
    /// Of several matches, takes the one that was made last.
    #[serde(default)]
    most_recent: bool,
}

impl Criteria for ImageFilter {
    fn add_to(&self, criteria: &mut Vec<Criterion>) -> Result<(), String> {
        self.owned.add_to(criteria)?;
        criteria.extend(self.state_name.clone().map(Criterion::State));
        Ok(())
    }

    fn takes_most_recent(&self) -> bool {
        self.most_recent
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TemplateFilter {
    #[serde(flatten)]
    owned: OwnedFilter,
    /// Its share of the host's CPUs.
    #[schemars(range(min = 0.01))]
    cpu: Option<f64>,
    /// Its number of virtual CPUs.
    #[schemars(range(min = 1))]
    vcpu: Option<u32>,
    /// Its memory in MB.
    #[schemars(range(min = 1))]
    memory: Option<u32>,
    /// Demands that it sets a CPU share.
    #[serde(default, rename = "hasCPU")]
    has_cpu: bool,
    /// Demands that it sets a number of virtual CPUs.
    #[serde(default, rename = "hasVCPU")]
    has_vcpu: bool,
    /// Demands that it sets a memory size.
    #[serde(default)]
    has_memory: bool,
    /// Of several matches, takes the one that was made last.
    #[serde(default)]
    most_recent: bool,
}

impl Criteria for TemplateFilter {
    fn add_to(&self, criteria: &mut Vec<Criterion>) -> Result<(), String> {
        self.owned.add_to(criteria)?;
        criteria.extend(self.cpu.map(Criterion::Cpu));
        criteria.extend(self.vcpu.map(i64::from).map(Criterion::Vcpu));
        criteria.extend(self.memory.map(i64::from).map(Criterion::Memory));
        for (is_demanded, criterion) in [
            (self.has_cpu, Criterion::HasCpu),
            (self.has_vcpu, Criterion::HasVcpu),
            (self.has_memory, Criterion::HasMemory),
        ] {
            if is_demanded {
                criteria.push(criterion);
            }
        }
        Ok(())
    }

    fn takes_most_recent(&self) -> bool {
        self.most_recent
    }
}

/// A VM template, and the field that named it.
pub fn template_reference(
    name: &Option<String>,
    reference: &Option<Reference<TemplateFilter>>,
) -> Option<(&'static str, Reference<TemplateFilter>)> {
    match (name, reference) {
        (Some(name), _) => Some(("templateName", Reference::named(name))),
        (None, Some(reference)) => Some(("template", reference.clone())),
        (None, None) => None,
    }
}
