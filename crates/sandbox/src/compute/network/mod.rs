//! Virtual networks.

mod address;
mod driver;
mod methods;
mod range;
mod reservation;
mod update;

use std::collections::BTreeSet;

pub use address::Mac;
pub use methods::{create, register};
pub use range::{Holder, Range};
pub use update::take_answer;

use super::rollout::Rollout;
use super::{Dangling, resolve};
use crate::cloud::{
    Cloud, Failure, Id, Kind, Meta, Object, Session, Target, View, id_list, join_ids, stored,
};
use crate::template::{Template, Vector};
use crate::xml::Xml;
use driver::Driver;

pub const BANDWIDTH: &[&str] = &[
    "INBOUND_AVG_BW",
    "INBOUND_PEAK_BW",
    "INBOUND_PEAK_KB",
    "OUTBOUND_AVG_BW",
    "OUTBOUND_PEAK_BW",
    "OUTBOUND_PEAK_KB",
];

/// With [`BANDWIDTH`], what a new NIC takes from its range or network unless it has its own.
pub const INHERITED: &[&str] = &[
    "CVLANS",
    "DNS",
    "EXTERNAL_IP",
    "FILTER",
    "FILTER_IP_SPOOFING",
    "FILTER_MAC_SPOOFING",
    "GATEWAY",
    "IP6_METHOD",
    "IP6_METRIC",
    "METHOD",
    "METRIC",
    "MTU",
    "QINQ_TYPE",
    "SPOOFCHK",
    "TRUST",
    "VLAN_TAGGED_ID",
    "VXLAN_MC",
    "VXLAN_MODE",
    "VXLAN_TEP",
];

/// With [`BANDWIDTH`], what an update carries to the NICs that exist.
const LIVE: &[&str] = &[
    "CVLANS",
    "MTU",
    "OUTER_VLAN_ID",
    "PHYDEV",
    "QINQ_TYPE",
    "VLAN_ID",
    "VLAN_TAGGED_ID",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Ready = 1,
    Creating = 2,
    Deleting = 3,
    Error = 5,
    UpdateFailure = 6,
}

impl State {
    fn name(self) -> &'static str {
        match self {
            Self::Ready => "READY",
            Self::Creating => "LOCK_CREATE",
            Self::Deleting => "LOCK_DELETE",
            Self::Error => "ERROR",
            Self::UpdateFailure => "UPDATE_FAILURE",
        }
    }
}

#[derive(Clone)]
pub struct Network {
    pub meta: Meta,
    pub state: State,
    pub clusters: BTreeSet<Id>,
    pub ranges: Vec<Range>,
    /// The network that this one was reserved from.
    pub parent: Option<Id>,
    /// The network template that it was made from.
    pub template_id: Option<Id>,
    pub routers: BTreeSet<Id>,
    driver: Driver,
    vms: Rollout,
}

stored!(Network, Kind::Network, compute.networks);

impl Network {
    /// The network that a NIC names, if it names one.
    pub fn of_nic<'a>(cloud: &'a Cloud, nic: &Vector, uid: Id) -> Result<Option<&'a Self>, String> {
        match resolve(cloud, nic, "NETWORK", "NETWORK", uid) {
            Ok(network) => Ok(Some(network)),
            Err(Dangling::Unset) => Ok(None),
            Err(Dangling::Id(id)) => Err(format!("Virtual network with ID: {id} does not exist")),
            Err(Dangling::Name { name, uid }) => Err(format!(
                "User {uid} does not own a network with name: {name} . Set NETWORK_UNAME or NETWORK_UID of owner in NIC."
            )),
        }
    }

    pub fn used_leases(&self) -> usize {
        self.ranges.iter().map(|range| range.leases.len()).sum()
    }

    /// An attribute of a range, or else of the network.
    pub fn attribute(&self, range: Option<Id>, key: &str) -> &str {
        let range = self.ranges.iter().find(|known| Some(known.id) == range);
        range
            .and_then(|range| range.attributes.filled(key))
            .unwrap_or_else(|| self.meta.template.text(key))
    }

    /// Leases the address that `wanted` names, or the next free one, and gives it with its AR_ID.
    pub fn lease(&mut self, wanted: &Vector, holder: Holder) -> Option<Vector> {
        self.ranges.iter_mut().find_map(|range| {
            let offset = range.lease(wanted, 1, holder)?;
            let mut addresses = range.addresses(offset);
            addresses.set("AR_ID", range.id);
            Some(addresses)
        })
    }

    /// Frees an address, if it is this holder's.
    pub fn release(&mut self, address: &Vector, holder: Holder) {
        let only = address.number::<Id>("AR_ID");
        for range in self
            .ranges
            .iter_mut()
            .filter(|range| only.is_none_or(|id| id == range.id))
        {
            if let Some(offset) = range
                .offset_of(address)
                .filter(|offset| range.leases.get(offset) == Some(&holder))
            {
                range.leases.remove(&offset);
            }
        }
    }

    /// Gives a VM's NIC an address and all that it takes from the network.
    pub fn connect(&mut self, nic: &mut Vector, vm: Id) -> Result<(), String> {
        let lease = if self.state != State::Ready
            || ["IP", "IP6", "MAC"]
                .iter()
                .filter_map(|key| nic.filled(key))
                .count()
                > 1
        {
            None
        } else if nic.is_yes("FLOATING_ONLY") {
            Some(Vector::from_iter([("MAC", Mac::random())]))
        } else {
            self.lease(nic, Holder::Vm(vm))
        };
        let lease = lease.ok_or_else(|| {
            format!(
                "Cannot get IP/MAC lease from virtual network {}.",
                self.meta.id
            )
        })?;
        let range = self
            .ranges
            .iter()
            .find(|range| lease.number("AR_ID") == Some(range.id));
        let target = format!("one-{vm}-{}", nic.text("NIC_ID"));
        nic.set("NETWORK", &self.meta.name)
            .set("NETWORK_ID", self.meta.id)
            .set_default("TARGET", target);
        nic.set("CLUSTER_ID", join_ids(&self.clusters)).merge(lease);
        self.driver.describe(nic);
        if let Some(parent) = self.parent {
            nic.set("PARENT_NETWORK_ID", parent);
        }
        let mut groups = id_list(nic.text("SECURITY_GROUPS"));
        groups.extend(id_list(self.meta.template.text("SECURITY_GROUPS")));
        if let Some(range) = range {
            groups.extend(id_list(range.attributes.text("SECURITY_GROUPS")));
            nic.merge(
                range
                    .attributes
                    .only(&["BRIDGE", "PHYDEV", "VLAN_ID", "VN_MAD"]),
            );
        }
        nic.set("SECURITY_GROUPS", join_ids(groups));
        for key in INHERITED.iter().chain(BANDWIDTH) {
            let value = self.attribute(range.map(|range| range.id), key);
            if !value.is_empty() {
                nic.set_default(key, value);
            }
        }
        self.vms.join(vm);
        Ok(())
    }

    /// The VM leaves the lists even if it has another NIC here.
    pub fn disconnect(&mut self, nic: &Vector, vm: Id) {
        self.release(&nic.only(&["AR_ID", "MAC"]), Holder::Vm(vm));
        self.vms.leave(vm);
    }

    fn add_range(
        &mut self,
        attributes: Vector,
        v6_server: bool,
    ) -> Result<&mut Range, &'static str> {
        let id = self.ranges.last().map_or(0, |last| last.id + 1);
        let index = self.ranges.len();
        self.ranges.push(Range::new(id, attributes, v6_server)?);
        Ok(&mut self.ranges[index])
    }
}

impl Object for Network {
    const RESTRICTED: &[&str] = &[
        "VN_MAD",
        "PHYDEV",
        "QINQ_TYPE",
        "BRIDGE",
        "CONF",
        "BRIDGE_CONF",
        "OVS_BRIDGE_CONF",
        "IP_LINK_CONF",
        "FILTER",
        "FILTER_IP_SPOOFING",
        "FILTER_MAC_SPOOFING",
        "CLUSTER_IDS",
        "EXTERNAL",
        "AR/VN_MAD",
        "AR/PHYDEV",
        "AR/BRIDGE",
        "AR/FILTER",
        "AR/FILTER_IP_SPOOFING",
        "AR/FILTER_MAC_SPOOFING",
    ];

    fn write(&self, view: &View, xml: &mut Xml) {
        let optional = |id: Option<Id>| id.map(|id| id.to_string()).unwrap_or_default();
        self.meta.write_head(xml);
        xml.ids("CLUSTERS", &self.clusters);
        self.driver.write_bridge(xml);
        xml.cdata("STATE", self.state as u8)
            .cdata("PREV_STATE", self.state as u8);
        xml.text("PARENT_NETWORK_ID", optional(self.parent));
        if !view.cloud.is_v6() {
            xml.text("TEMPLATE_ID", optional(self.template_id));
        }
        self.driver.write_device(xml);
        xml.text("USED_LEASES", self.used_leases())
            .ids("VROUTERS", &self.routers);
        self.vms.write(xml);
        self.meta.template.write(xml, "TEMPLATE");
        xml.element("AR_POOL", |xml| {
            self.ranges.iter().for_each(|range| range.write(view, xml))
        });
    }

    fn target(&self, _: &Cloud) -> Target {
        Target {
            wide_rules: self.parent.is_none(),
            ..Target::of(self).in_clusters(self.clusters.iter().copied())
        }
    }

    fn set_template(
        cloud: &mut Cloud,
        _: &Session,
        id: Id,
        mut template: Template,
    ) -> Result<(), Failure> {
        let network = cloud.get_mut::<Self>(id)?;
        network
            .driver
            .update(&mut template)
            .map_err(Failure::update)?;
        let old = std::mem::replace(&mut network.meta.template, template);
        let template = &network.meta.template;
        let changed = LIVE
            .iter()
            .chain(BANDWIDTH)
            .filter(|key| old.text(key) != template.text(key));
        let before: Vector = changed.map(|&key| (key, old.text(key))).collect();
        if !before.is_empty() {
            network.meta.template.remove("VNET_UPDATE");
            network.announce(before);
        }
        if network.meta.template.contains("VNET_UPDATE") {
            network.vms.restart(false);
            update::spread_soon(cloud, id);
        }
        Ok(())
    }
}
