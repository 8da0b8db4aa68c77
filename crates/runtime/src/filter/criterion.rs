//! The criteria, and what each demands.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use opennebula_client::{ClusterId, GroupId, NetworkId};
use regex::Regex;

use super::candidate::Candidate;
use crate::secret::{WITHHELD, is_secret};
use crate::text::{same_ip, same_text};

type Tags = BTreeMap<String, String>;

/// A longer value is no help in a suggestion.
const LONGEST_SUGGESTED_VALUE: usize = 40;

/// One demand on an object. It prints as a user would write it: `name = "web"`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Criterion {
    /// Its ID.
    Id(u32),
    /// Its whole name.
    Name(String),
    /// A pattern that matches somewhere in its name.
    NameRegex(Regex),
    /// The name of the user who owns it.
    Owner(String),
    /// The name of the group that it belongs to.
    Group(String),
    /// A cluster that it is in.
    Cluster(ClusterId),
    /// The name of its state, in any case.
    State(String),
    /// Labels that it has, all of them.
    Labels(Vec<String>),
    /// Attributes that it has, all of them. Keys match in any case.
    Tags(Tags),
    /// Attributes of which it has at least one.
    TagsAny(Tags),
    /// Attributes of which it has none.
    TagsNone(Tags),
    /// A block of addresses that holds the whole of one of its ranges.
    Cidr(IpNet),
    /// An IP version that it has addresses of: 4 or 6.
    IpVersion(i64),
    /// A gateway that it gives to guests.
    Gateway(String),
    /// The network that it is a part of.
    Network(NetworkId),
    /// Its share of the host's CPUs.
    Cpu(f64),
    /// Its number of virtual CPUs.
    Vcpu(i64),
    /// Its memory in MB.
    Memory(i64),
    /// It sets a CPU share.
    HasCpu,
    /// It sets a number of virtual CPUs.
    HasVcpu,
    /// It sets a memory size.
    HasMemory,
    /// Its primary group.
    PrimaryGroup(GroupId),
    /// Groups that it is in, all of them.
    Groups(Vec<GroupId>),
    /// An address that a VM has leased.
    IpAddress(IpAddr),
}

impl Criterion {
    /// What users call it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Id(_) => "id",
            Self::Name(_) => "name",
            Self::NameRegex(_) => "name_regex",
            Self::Owner(_) => "owner",
            Self::Group(_) => "group",
            Self::Cluster(_) => "cluster_id",
            Self::State(_) => "state_name",
            Self::Labels(_) => "labels",
            Self::Tags(_) => "tags",
            Self::TagsAny(_) => "tags_any",
            Self::TagsNone(_) => "tags_none",
            Self::Cidr(_) => "cidr",
            Self::IpVersion(_) => "ip_version",
            Self::Gateway(_) => "gateway",
            Self::Network(_) => "virtual_network_id",
            Self::Cpu(_) => "cpu",
            Self::Vcpu(_) => "vcpu",
            Self::Memory(_) => "memory",
            Self::HasCpu => "has_cpu",
            Self::HasVcpu => "has_vcpu",
            Self::HasMemory => "has_memory",
            Self::PrimaryGroup(_) => "primary_group",
            Self::Groups(_) => "groups",
            Self::IpAddress(_) => "ip_address",
        }
    }

    /// Whether the candidate meets it.
    pub fn admits(&self, it: &Candidate) -> bool {
        let has_tag = |(key, value): (&String, &String)| {
            it.tag(key).is_some_and(|held| same_text(held, value))
        };
        match self {
            Self::Id(id) => it.id == *id,
            Self::Name(name) => it.name == *name,
            Self::NameRegex(pattern) => pattern.is_match(&it.name),
            Self::Owner(name) => it.owner.as_ref().is_some_and(|owner| owner.uname == *name),
            Self::Group(name) => it.owner.as_ref().is_some_and(|owner| owner.gname == *name),
            Self::Cluster(id) => it.clusters.contains(id),
            Self::State(name) => it
                .states
                .iter()
                .any(|state| state.eq_ignore_ascii_case(name)),
            Self::Labels(labels) => labels
                .iter()
                .all(|label| it.labels().any(|held| held == label)),
            Self::Tags(tags) => tags.iter().all(has_tag),
            Self::TagsAny(tags) => tags.iter().any(has_tag),
            Self::TagsNone(tags) => !tags.iter().any(has_tag),
            Self::Cidr(block) => it.spans.iter().any(|span| span.is_inside(block)),
            Self::IpVersion(version) => it.spans.iter().any(|span| span.version() == *version),
            Self::Gateway(gateway) => it
                .gateways
                .iter()
                .any(|held| held == gateway || same_ip(held, gateway)),
            Self::IpAddress(address) => it.leases.contains(address),
            Self::Network(id) => it.parent == Some(id.get()),
            Self::Cpu(cpu) => it.cpu == Some(*cpu),
            Self::Vcpu(vcpu) => it.vcpu == Some(*vcpu),
            Self::Memory(memory) => it.memory == Some(*memory),
            Self::HasCpu => it.cpu.is_some(),
            Self::HasVcpu => it.vcpu.is_some(),
            Self::HasMemory => it.memory.is_some(),
            Self::PrimaryGroup(id) => it.primary_group == Some(*id),
            Self::Groups(groups) => groups.iter().all(|group| it.groups.contains(group)),
        }
    }

    /// The simple criteria that the candidate meets. Those of one name stand together.
    pub(super) fn describing(it: &Candidate) -> Vec<Self> {
        let mut all = vec![Self::Id(it.id), Self::Name(it.name.clone())];
        if let Some(owner) = &it.owner {
            all.extend([
                Self::Owner(owner.uname.clone()),
                Self::Group(owner.gname.clone()),
            ]);
        }
        if let [only] = it.clusters[..] {
            all.push(Self::Cluster(only));
        }
        all.extend(it.states.first().cloned().map(Self::State));
        all.extend(
            it.labels()
                .map(|label| Self::Labels(vec![label.to_owned()])),
        );
        for (key, value) in &it.tags {
            if value.len() <= LONGEST_SUGGESTED_VALUE {
                all.push(Self::Tags([(key.clone(), value.clone())].into()));
            }
        }
        all.extend(
            it.spans
                .iter()
                .filter_map(|span| span.block())
                .map(Self::Cidr),
        );
        all.extend(it.spans.iter().map(|span| Self::IpVersion(span.version())));
        all.extend(it.leases.first().copied().map(Self::IpAddress));
        all.extend(it.gateways.first().cloned().map(Self::Gateway));
        all.extend(it.parent.map(|id| Self::Network(id.into())));
        all.extend(it.cpu.map(Self::Cpu));
        all.extend(it.vcpu.map(Self::Vcpu));
        all.extend(it.memory.map(Self::Memory));
        all.extend(it.primary_group.map(Self::PrimaryGroup));
        if !it.groups.is_empty() {
            all.push(Self::Groups(it.groups.clone()));
        }
        all
    }
}

impl fmt::Display for Criterion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} = ", self.name())?;
        match self {
            Self::Name(text)
            | Self::Owner(text)
            | Self::Group(text)
            | Self::State(text)
            | Self::Gateway(text) => write!(f, "{text:?}"),
            Self::NameRegex(pattern) => write!(f, "{:?}", pattern.as_str()),
            Self::Cidr(block) => write!(f, "\"{block}\""),
            Self::IpAddress(address) => write!(f, "\"{address}\""),
            Self::Labels(labels) => write!(f, "{labels:?}"),
            Self::Groups(groups) => {
                write!(f, "{:?}", Vec::from_iter(groups.iter().map(|id| id.get())))
            }
            Self::Tags(tags) | Self::TagsAny(tags) | Self::TagsNone(tags) => {
                let pairs = tags.iter().map(|(key, value)| match is_secret(key, value) {
                    true => format!("{key} = {WITHHELD}"),
                    false => format!("{key} = {value:?}"),
                });
                write!(f, "{{ {} }}", Vec::from_iter(pairs).join(", "))
            }
            Self::Id(id) => id.fmt(f),
            Self::Cluster(id) => id.fmt(f),
            Self::Network(id) => id.fmt(f),
            Self::PrimaryGroup(id) => id.fmt(f),
            Self::Cpu(cpu) => cpu.fmt(f),
            Self::IpVersion(number) | Self::Vcpu(number) | Self::Memory(number) => number.fmt(f),
            Self::HasCpu | Self::HasVcpu | Self::HasMemory => true.fmt(f),
        }
    }
}
