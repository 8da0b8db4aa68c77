//! The criteria, as arguments.

use std::collections::BTreeSet;

use ipnet::IpNet;
use opennebula_client::{ClusterId, GroupId, NetworkId};
use opennebula_runtime::filter::{Candidate, Criterion, Filter};
use regex::Regex;
use tfplugin::{Attr, Diagnostic, Diagnostics, Model, Schema, Type, Value};

use super::Entry;
use crate::framework::{Pairs, checks};

/// Every criterion there is. Each kind of object offers those that apply to it.
#[derive(Clone, Default, Model)]
pub struct Criteria {
    /// Its ID.
    #[input]
    id: Attr<u32>,
    /// Its whole name.
    #[input]
    name: Attr<String>,
    /// A regular expression that matches somewhere in its name.
    #[input(check = regular_expression)]
    name_regex: Attr<String>,
    /// The name of the user who owns it.
    #[input]
    owner: Attr<String>,
    /// The name of the group that it belongs to.
    #[input]
    group: Attr<String>,
    /// A cluster that it is in.
    #[input]
    cluster_id: Attr<ClusterId>,
    /// The name of its state, such as `READY` or `RUNNING`.
    #[input(ignore_case)]
    state_name: Attr<String>,
    /// Labels that it has, all of them.
    #[input]
    labels: Attr<BTreeSet<String>>,
    /// Attributes that it has, all of them. Keys match in any case. Secrets are never seen.
    #[input]
    tags: Attr<Pairs>,
    /// Attributes of which it has at least one.
    #[input]
    tags_any: Attr<Pairs>,
    /// Attributes of which it has none.
    #[input]
    tags_none: Attr<Pairs>,
    /// Of several matches, takes the one that was made last.
    #[input]
    pub most_recent: Attr<bool>,
    /// A block of addresses, such as `10.0.2.0/24`, that holds the whole of one of its ranges.
    #[input(check = cidr)]
    cidr: Attr<String>,
    /// An IPv4 or IPv6 address that one of its NICs or aliases has leased.
    #[input(check = checks::ip)]
    ip_address: Attr<String>,
    /// An IP version that it has addresses of: 4 or 6.
    #[input]
    ip_version: Attr<i64>,
    /// A gateway that it gives to guests.
    #[input]
    gateway: Attr<String>,
    /// The network that it belongs to.
    #[input]
    virtual_network_id: Attr<NetworkId>,
    /// Its share of the host's CPUs.
    #[input]
    cpu: Attr<f64>,
    /// Its number of virtual CPUs.
    #[input]
    vcpu: Attr<i64>,
    /// Its memory in MB.
    #[input]
    memory: Attr<i64>,
    /// Demands that it sets a CPU share.
    #[input]
    has_cpu: Attr<bool>,
    /// Demands that it sets a number of virtual CPUs.
    #[input]
    has_vcpu: Attr<bool>,
    /// Demands that it sets a memory size.
    #[input]
    has_memory: Attr<bool>,
    /// The ID of its primary group.
    #[input]
    primary_group: Attr<GroupId>,
    /// The IDs of groups that it is in, all of them.
    #[input]
    groups: Attr<Vec<GroupId>>,
}

fn regular_expression(text: &str) -> Result<(), String> {
    Regex::new(text)
        .map(drop)
        .map_err(|error| error.to_string())
}

fn cidr(text: &str) -> Result<(), String> {
    let advice = |_| format!("{text:?} is not a block of addresses, such as \"10.0.2.0/24\".");
    text.parse::<IpNet>().map(drop).map_err(advice)
}

impl Criteria {
    /// The criteria in a configuration.
    pub fn given(config: &Value) -> Self {
        let mut criteria = Self::from_value(config);
        // A range's ID is text in the official interface.
        if let Some(id) = config.get("id").as_str() {
            criteria.id = id.trim().parse::<u32>().ok().into();
        }
        criteria
    }

    /// Refuses values that would otherwise be taken for unset, and so be ignored.
    pub fn validate(schema: &Schema, config: &Value, diagnostics: &mut Diagnostics) {
        let mut refuse =
            |name: &str, detail: &str| diagnostics.push(Diagnostic::invalid(name, detail));
        let number = |name| config.get(name).as_number().map(|number| number.as_f64());
        for name in ["cpu", "vcpu", "memory"] {
            if number(name) == Some(0.0) {
                refuse(
                    name,
                    "It cannot be 0. To look for any amount, leave it out.",
                );
            }
        }
        if number("ip_version").is_some_and(|version| version != 4.0 && version != 6.0) {
            refuse("ip_version", "It is either 4 or 6.");
        }
        let is_id = schema
            .member("id")
            .is_some_and(|id| id.id_type.is_some() && matches!(id.ty, Type::String));
        let id = config
            .get("id")
            .as_str()
            .filter(|id| is_id && !id.is_empty());
        if id.is_some_and(|id| id.trim().parse::<u32>().is_err()) {
            refuse("id", "An ID is a whole number, such as \"0\".");
        }
    }

    /// A filter with each criterion that is given. Validation has refused any that does not parse.
    pub fn filter(&self) -> Filter {
        let demanded = |flag: Attr<bool>, criterion| {
            if flag.is_true() {
                Some(criterion)
            } else {
                None
            }
        };
        let criteria = [
            self.id.value().map(Criterion::Id),
            self.name.value().map(Criterion::Name),
            self.name_regex
                .as_str()
                .and_then(|text| text.parse().ok())
                .map(Criterion::NameRegex),
            self.owner.value().map(Criterion::Owner),
            self.group.value().map(Criterion::Group),
            self.cluster_id.value().map(Criterion::Cluster),
            self.state_name.value().map(Criterion::State),
            self.labels
                .value()
                .map(Vec::from_iter)
                .map(Criterion::Labels),
            self.tags.value().map(Criterion::Tags),
            self.tags_any
                .value()
                .filter(|tags| !tags.is_empty())
                .map(Criterion::TagsAny),
            self.tags_none.value().map(Criterion::TagsNone),
            self.cidr
                .as_str()
                .and_then(|text| text.parse().ok())
                .map(Criterion::Cidr),
            self.ip_address
                .as_str()
                .and_then(|text| text.parse().ok())
                .map(Criterion::IpAddress),
            self.ip_version.value().map(Criterion::IpVersion),
            self.gateway.value().map(Criterion::Gateway),
            self.virtual_network_id.value().map(Criterion::Network),
            self.cpu.value().map(Criterion::Cpu),
            self.vcpu.value().map(Criterion::Vcpu),
            self.memory.value().map(Criterion::Memory),
            self.primary_group.value().map(Criterion::PrimaryGroup),
            demanded(self.has_cpu, Criterion::HasCpu),
            demanded(self.has_vcpu, Criterion::HasVcpu),
            demanded(self.has_memory, Criterion::HasMemory),
            self.groups.value().map(Criterion::Groups),
        ];
        Filter::new(criteria.into_iter().flatten()).most_recent(self.most_recent.is_true())
    }

    /// The entries that meet every criterion.
    pub fn select(&self, entries: &[Entry]) -> Vec<Entry> {
        self.filter().select(entries).into_iter().cloned().collect()
    }

    /// The criteria that describe `candidate`, for a data source to return those that were not given.
    pub fn of(candidate: &Candidate) -> Self {
        let owner = candidate.owner.as_ref();
        Self {
            id: candidate.id.into(),
            name: candidate.name.as_str().into(),
            owner: owner.map(|owner| owner.uname.as_str()).into(),
            group: owner.map(|owner| owner.gname.as_str()).into(),
            cluster_id: match candidate.clusters[..] {
                [only] => only.into(),
                _ => Attr::Unset,
            },
            state_name: candidate.states.first().cloned().into(),
            labels: candidate.labels().map(str::to_owned).collect(),
            tags: candidate.tags.clone().into(),
            gateway: candidate.gateways.first().cloned().into(),
            virtual_network_id: candidate.parent.map(NetworkId::new).into(),
            ..Self::default()
        }
    }
}
