//! What criteria can see of an object, whatever its kind.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;

use opennebula_client::kind::{Image, Network, User, Vm, VmTemplate};
use opennebula_client::{AddressRange, ClusterId, GroupId, Kind, Object, Owner, Template, Vector};

use super::span::Span;
use crate::marker;
use crate::secret::{answers_password_input, is_secret};
use crate::text::listed;

const GATEWAYS: [&str; 2] = ["GATEWAY", "GATEWAY6"];

/// An object that a filter may pick.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Candidate {
    /// Its ID. That of a range counts within its network.
    pub id: u32,
    /// What names it in the whole cloud: `7`, or `7:2` for a part of object 7.
    pub full_id: String,
    /// The object that it is a part of.
    pub parent: Option<u32>,
    /// Its name.
    pub name: String,
    /// Its user and group.
    pub owner: Option<Owner>,
    /// The clusters that it is in.
    pub clusters: Vec<ClusterId>,
    /// The names of its state, the most telling first.
    pub states: Vec<String>,
    /// The attributes in its template, without secrets.
    pub tags: BTreeMap<String, String>,
    /// Its [marker](crate::marker), which may be a copy of another object's.
    pub marker: Option<String>,
    /// When it was made, in seconds since 1970.
    pub created: Option<i64>,
    /// Its addresses.
    pub spans: Vec<Span>,
    /// The addresses that a VM has leased.
    pub leases: Vec<IpAddr>,
    /// The gateways that it gives to guests.
    pub gateways: Vec<String>,
    /// Its share of the host's CPUs.
    pub cpu: Option<f64>,
    /// Its number of virtual CPUs.
    pub vcpu: Option<i64>,
    /// Its memory in MB.
    pub memory: Option<i64>,
    /// A user's primary group.
    pub primary_group: Option<GroupId>,
    /// All of a user's groups.
    pub groups: Vec<GroupId>,
}

impl Candidate {
    /// What every kind of object has. The other constructors add what is their kind's own.
    pub fn of<K: Kind>(object: &Object<K>) -> Self {
        let (in_one, attributes) = (object.parsed("CLUSTER_ID"), object.editable());
        Self {
            id: object.id.get(),
            full_id: object.id.to_string(),
            name: object.name.clone(),
            owner: object.owner.clone(),
            clusters: object.ids("CLUSTERS").into_iter().chain(in_one).collect(),
            tags: tags(&attributes),
            marker: attributes.get(marker::KEY).map(str::to_owned),
            created: object.parsed("REGTIME").or_else(|| object.parsed("STIME")),
            ..Self::default()
        }
    }

    /// An image, with its state.
    pub fn image(image: &Object<Image>) -> Self {
        Self {
            states: vec![image.state().to_string()],
            ..Self::of(image)
        }
    }

    /// A VM template, with its capacity.
    pub fn vm_template(template: &Object<VmTemplate>) -> Self {
        Self::with_capacity(template)
    }

    /// A VM, with its capacity, states, cluster and addresses.
    pub fn vm(vm: &Object<Vm>) -> Self {
        let mut candidate = Self::with_capacity(vm);
        candidate.states = vec![vm.state_name(), vm.state().to_string()];
        candidate.states.dedup();
        for nic in ["NIC", "NIC_ALIAS", "PCI"]
            .into_iter()
            .flat_map(|name| vm.template.vectors(name))
        {
            let keys = [
                "IP",
                "IP6",
                "IP6_GLOBAL",
                "IP6_ULA",
                "IP6_LINK",
                "EXTERNAL_IP",
            ];
            candidate
                .leases
                .extend(keys.into_iter().filter_map(|key| nic.parsed::<IpAddr>(key)));
        }
        candidate
            .clusters
            .extend(vm.last_history().and_then(|stay| stay.cluster_id));
        candidate
    }

    /// A network, with its state and the addresses and gateways of all its ranges.
    pub fn network(network: &Object<Network>) -> Self {
        let mut candidate = Self::of(network);
        candidate.states = vec![network.state().to_string()];
        candidate.gateways = gateways(network, &Vector::new("AR"));
        for range in network.ranges() {
            candidate.spans.extend(Span::all_of(&range.attributes));
            candidate
                .gateways
                .extend(gateways(network, &range.attributes));
        }
        candidate
    }

    /// Each range of a network, with its addresses and gateways.
    pub fn address_ranges(network: &Object<Network>) -> Vec<Self> {
        let whole = Self::of(network);
        let candidate = |range: AddressRange| Self {
            id: range.id,
            marker: range.attributes.get(marker::KEY).map(str::to_owned),
            spans: Span::all_of(&range.attributes),
            gateways: gateways(network, &range.attributes),
            ..whole.part(
                format!("{}:{}", network.id, range.id),
                &format!("range {}", range.id),
            )
        };
        network.ranges().into_iter().map(candidate).collect()
    }

    /// A user, with their groups.
    pub fn user(user: &Object<User>) -> Self {
        Self {
            primary_group: user.parsed("GID"),
            groups: user.ids("GROUPS"),
            ..Self::of(user)
        }
    }

    /// Something inside `self`, which is called `name` there.
    pub fn part(&self, full_id: String, name: &str) -> Self {
        Self {
            id: self.id,
            full_id,
            parent: Some(self.id),
            name: format!("{} {name}", self.name).trim_end().to_owned(),
            ..Self::default()
        }
    }

    /// The value of an attribute, whose key may be in any case.
    pub fn tag(&self, key: &str) -> Option<&str> {
        self.tags.get(&key.to_uppercase()).map(String::as_str)
    }

    /// Its labels.
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        let labels = self.tag("LABELS").unwrap_or_default().split(',');
        labels.map(str::trim).filter(|label| !label.is_empty())
    }

    /// An amount of 0 counts as none.
    fn with_capacity<K: Kind>(object: &Object<K>) -> Self {
        let template = &object.template;
        Self {
            cpu: template.parsed::<f64>("CPU").filter(|cpu| cpu.is_normal()),
            vcpu: template.parsed("VCPU").filter(|vcpu| *vcpu != 0),
            memory: template.parsed("MEMORY").filter(|memory| *memory != 0),
            ..Self::of(object)
        }
    }
}

fn tags(template: &Template) -> BTreeMap<String, String> {
    let mut tags = BTreeMap::new();
    for (key, value) in template.singles() {
        if key != marker::KEY
            && !is_secret(key, value)
            && !answers_password_input(template, key, value)
        {
            // Of a repeated key, the server uses the first.
            tags.entry(key.to_owned())
                .or_insert_with(|| value.to_owned());
        }
    }
    tags
}

/// A range's own gateways, or else its network's.
fn gateways(network: &Object<Network>, range: &Vector) -> Vec<String> {
    let gateway = |key| range.get(key).or(network.template.get(key));
    let given = GATEWAYS.into_iter().filter_map(gateway);
    given
        .filter(|gateway| !gateway.is_empty())
        .map(str::to_owned)
        .collect()
}

impl AsRef<Self> for Candidate {
    fn as_ref(&self) -> &Self {
        self
    }
}

/// `ID 7: "web", owner ann`, and its state and ranges if it has any.
impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ID {}: {:?}", self.full_id, self.name)?;
        if let Some(owner) = &self.owner {
            write!(f, ", owner {}", owner.uname)?;
        }
        if let Some(state) = self.states.first() {
            write!(f, ", {state}")?;
        }
        if !self.spans.is_empty() {
            write!(f, ", addresses {}", listed(&self.spans))?;
        }
        Ok(())
    }
}
