//! The criteria, and what each demands.

use std::collections::BTreeSet;

use ipnet::IpNet;
use opennebula_client::{ClusterId, GroupId, NetworkId};
use regex::Regex;
use tfplugin::{Attr, Diagnostic, Diagnostics, Model, Schema, Type, Value};

use super::Candidate;
use crate::framework::{Pairs, checks, same_text};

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

/// One criterion that was given.
pub struct Test {
    /// As a configuration would write it.
    pub shown: String,
    holds: Box<dyn Fn(&Candidate) -> bool + Send + Sync>,
}

impl Test {
    pub fn admits(&self, candidate: &Candidate) -> bool {
        (self.holds)(candidate)
    }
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

    pub fn name(&self) -> Option<&str> {
        self.name.as_str()
    }

    /// A test for each criterion that is given, but for `most_recent`, which compares objects.
    pub fn tests(&self) -> Vec<Test> {
        let mut tests = Tests {
            given: self.to_value(),
            all: Vec::new(),
        };
        tests.add("id", self.id.value(), |it, id| it.id == *id);
        tests.add("name", self.name.value(), |it, name| it.name == *name);
        let pattern = self.name_regex.as_str().map(Regex::new);
        tests.add("name_regex", pattern, |it, pattern| {
            pattern
                .as_ref()
                .is_ok_and(|pattern| pattern.is_match(&it.name))
        });
        tests.add("owner", self.owner.value(), |it, name| {
            it.owner.as_ref().is_some_and(|owner| owner.uname == *name)
        });
        tests.add("group", self.group.value(), |it, name| {
            it.owner.as_ref().is_some_and(|owner| owner.gname == *name)
        });
        tests.add("cluster_id", self.cluster_id.value(), |it, id| {
            it.clusters.contains(id)
        });
        tests.add("state_name", self.state_name.value(), |it, name| {
            it.states
                .iter()
                .any(|state| state.eq_ignore_ascii_case(name))
        });
        tests.add("labels", self.labels.value(), |it, labels| {
            labels
                .iter()
                .all(|label| it.labels().any(|held| held == label))
        });
        tests.add("tags", self.tags.value(), |it, tags| {
            held(it, tags) == tags.len()
        });
        let any = self.tags_any.value().filter(|tags| !tags.is_empty());
        tests.add("tags_any", any, |it, tags| held(it, tags) > 0);
        tests.add("tags_none", self.tags_none.value(), |it, tags| {
            held(it, tags) == 0
        });
        let block = self.cidr.as_str().map(str::parse::<IpNet>);
        tests.add("cidr", block, |it, block| {
            block
                .as_ref()
                .is_ok_and(|block| it.spans.iter().any(|span| span.is_inside(block)))
        });
        tests.add("ip_version", self.ip_version.value(), |it, version| {
            it.spans.iter().any(|span| span.version() == *version)
        });
        tests.add("gateway", self.gateway.value(), |it, gateway| {
            it.gateways
                .iter()
                .any(|held| held == gateway || checks::same_ip(held, gateway))
        });
        tests.add(
            "virtual_network_id",
            self.virtual_network_id.value(),
            |it, id| it.parent == Some(id.get()),
        );
        for name in ["cpu", "vcpu", "memory", "primary_group"] {
            let wanted = Some(tests.given.get(name).clone()).filter(|value| !value.is_null());
            tests.add(name, wanted, move |it, wanted| it.facts.get(name) == wanted);
        }
        for (name, fact) in [
            ("has_cpu", "cpu"),
            ("has_vcpu", "vcpu"),
            ("has_memory", "memory"),
        ] {
            let is_demanded = *tests.given.get(name) == true.into();
            tests.add(name, is_demanded.then_some(fact), |it, fact| {
                !it.facts.get(fact).is_null()
            });
        }
        let groups = self
            .groups
            .is_set()
            .then(|| tests.given.get("groups").clone());
        tests.add("groups", groups, |it, groups| {
            groups
                .items()
                .iter()
                .all(|group| it.facts.get("groups").items().contains(group))
        });
        tests.all
    }

    /// Keeps the candidates that meet every criterion.
    pub fn select(&self, candidates: &[Candidate]) -> Vec<Candidate> {
        let tests = self.tests();
        let matches = candidates
            .iter()
            .filter(|it| tests.iter().all(|test| test.admits(it)));
        if self.most_recent.is_true() {
            // Dates count whole seconds, and IDs rise.
            let newest = matches.max_by_key(|it| (it.created, it.id));
            return newest.into_iter().cloned().collect();
        }
        matches.cloned().collect()
    }

    /// The criteria that describe `candidate`, for a lookup to return those that were not given.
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

/// How many of `tags` the candidate has.
fn held(candidate: &Candidate, tags: &Pairs) -> usize {
    let has = |(key, value): &(&String, &String)| {
        candidate
            .tag(key)
            .is_some_and(|held| same_text(held, value))
    };
    tags.iter().filter(has).count()
}

struct Tests {
    given: Value,
    all: Vec<Test>,
}

impl Tests {
    fn add<T: Send + Sync + 'static>(
        &mut self,
        name: &str,
        wanted: Option<T>,
        holds: impl Fn(&Candidate, &T) -> bool + Send + Sync + 'static,
    ) {
        self.all.extend(wanted.map(|wanted| Test {
            shown: format!("{name} = {}", self.given.get(name)),
            holds: Box::new(move |candidate| holds(candidate, &wanted)),
        }));
    }
}
