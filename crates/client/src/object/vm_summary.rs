//! What the short listing says about a virtual machine.

use std::net::IpAddr;

use super::{LcmState, Nic, Owner, VmState};
use crate::{Element, HostId, VmId};

/// A VM in the server's short form, which has no tags and no context.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VmSummary {
    /// Its ID.
    pub id: VmId,
    /// Its name, which need not be unique.
    pub name: String,
    /// Who owns it.
    pub owner: Option<Owner>,
    /// Its main state.
    pub state: VmState,
    /// What it is doing, while it is active.
    pub lcm_state: LcmState,
    /// The host that it is or last was on.
    pub host_id: Option<HostId>,
    /// The addresses of its NICs, without their aliases.
    pub ips: Vec<IpAddr>,
}

impl VmSummary {
    pub(crate) fn of(xml: &Element) -> Option<Self> {
        let nics = xml
            .all("TEMPLATE/NIC")
            .filter_map(|nic| Nic::of(&nic.into()));
        Some(Self {
            id: xml.parsed("ID")?,
            name: xml.field("NAME").unwrap_or_default().to_owned(),
            owner: Owner::of(xml),
            state: VmState::from_number(xml.parsed("STATE").unwrap_or(-1)),
            lcm_state: LcmState::from_number(xml.parsed("LCM_STATE").unwrap_or(-1)),
            host_id: xml.parsed("HISTORY_RECORDS/HISTORY/HID"),
            ips: nics.flat_map(Nic::ips).collect(),
        })
    }
}
