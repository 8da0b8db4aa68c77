//! What a virtual machine's description says.

use super::{LcmState, Object, VmState};
use crate::{ClusterId, DatastoreId, Element, HostId, Template, Vector, kind::Vm};

/// A stay of a VM on a host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct History {
    /// The record's number, from 0.
    pub sequence: u32,
    /// The host.
    pub host_id: HostId,
    /// The host's name.
    pub hostname: String,
    /// The host's cluster.
    pub cluster_id: Option<ClusterId>,
    /// The system datastore.
    pub datastore_id: Option<DatastoreId>,
}

impl History {
    pub(crate) fn of(record: &Element) -> Option<Self> {
        Some(Self {
            sequence: record.parsed("SEQ")?,
            host_id: record.parsed("HID")?,
            hostname: record.field("HOSTNAME")?.to_owned(),
            cluster_id: record.parsed("CID"),
            datastore_id: record.parsed("DS_ID"),
        })
    }
}

impl Object<Vm> {
    /// Its main state.
    pub fn state(&self) -> VmState {
        VmState::from_number(self.number("STATE"))
    }

    /// What it is doing, while it is active.
    pub fn lcm_state(&self) -> LcmState {
        // After some failures the server leaves an old value on a VM that is off.
        match self.state() {
            VmState::Active => LcmState::from_number(self.number("LCM_STATE")),
            _ => LcmState::LcmInit,
        }
    }

    /// The more telling of its two states: `BOOT` or `POWEROFF`, never `ACTIVE`.
    pub fn state_name(&self) -> String {
        match self.state() {
            VmState::Active => self.lcm_state().to_string(),
            state => state.to_string(),
        }
    }

    /// Whether it runs, with no operation under way.
    pub fn is_running(&self) -> bool {
        self.state() == VmState::Active && self.lcm_state() == LcmState::Running
    }

    /// Whether it stays as it is until someone acts. A pending VM does not.
    pub fn is_stable(&self) -> bool {
        match self.state() {
            VmState::Active => self.lcm_state().is_stable(),
            state => state.is_stable(),
        }
    }

    /// Whether it needs recovering.
    pub fn is_failure(&self) -> bool {
        match self.state() {
            VmState::Active => self.lcm_state().is_failure(),
            state => state.is_failure(),
        }
    }

    /// The share of its host's CPUs that is reserved for it, in cores.
    pub fn cpu(&self) -> f64 {
        self.template.parsed("CPU").unwrap_or(0.0)
    }

    /// How many CPUs the guest sees.
    pub fn vcpu(&self) -> u32 {
        self.template.parsed("VCPU").unwrap_or(1)
    }

    /// Its memory, in MiB.
    pub fn memory(&self) -> u64 {
        self.template.parsed("MEMORY").unwrap_or(0)
    }

    /// A variable of its context.
    pub fn context(&self, key: &str) -> Option<&str> {
        self.template.vector("CONTEXT")?.get(key)
    }

    /// Its `USER_TEMPLATE`: tags, scheduling rules and the server's messages.
    pub fn user_template(&self) -> &Template {
        &self.user_template
    }

    /// Why the scheduler has not placed it.
    pub fn scheduler_message(&self) -> Option<&str> {
        self.user_template
            .get("SCHED_MESSAGE")
            .filter(|text| !text.is_empty())
    }

    /// Its disks, without the context disk.
    pub fn disks(&self) -> impl Iterator<Item = &Vector> {
        self.template.vectors("DISK")
    }

    /// Its NICs, without their aliases.
    pub fn nics(&self) -> impl Iterator<Item = &Vector> {
        self.template.vectors("NIC")
    }

    /// Where it is or last was, if it has ever been deployed.
    pub fn last_history(&self) -> Option<History> {
        let records = self.xml.all("HISTORY_RECORDS/HISTORY");
        let last = records.max_by_key(|record| record.parsed::<u32>("SEQ"))?;
        History::of(last)
    }
}
