//! What a host's description says.

use super::Object;
use crate::{ClusterId, VmId, kind::Host};

numbered! {
    /// The state of a host. Current servers no longer use the `Monitoring` ones.
    HostState {
        Init = 0 "INIT",
        MonitoringMonitored = 1 "MONITORING_MONITORED",
        Monitored = 2 "MONITORED",
        Error = 3 "ERROR",
        Disabled = 4 "DISABLED",
        MonitoringError = 5 "MONITORING_ERROR",
        MonitoringInit = 6 "MONITORING_INIT",
        MonitoringDisabled = 7 "MONITORING_DISABLED",
        Offline = 8 "OFFLINE",
    }
}

impl HostState {
    /// Whether the host has yet to report for the first time.
    pub fn is_init(self) -> bool {
        matches!(self, Self::Init | Self::MonitoringInit)
    }

    /// Whether its monitoring has failed.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Error | Self::MonitoringError)
    }
}

/// What a host offers to VMs, overcommitment included, and how much of it they were promised.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostCapacity {
    /// The CPU on offer, in hundredths of a core.
    pub cpu: u64,
    /// The CPU promised to VMs, in hundredths of a core.
    pub allocated_cpu: u64,
    /// The memory on offer, in MiB.
    pub memory: u64,
    /// The memory promised to VMs, in MiB.
    pub allocated_memory: u64,
}

impl Object<Host> {
    /// Its state.
    pub fn state(&self) -> HostState {
        HostState::from_number(self.number("STATE"))
    }

    /// Its hypervisor driver, such as `kvm`.
    pub fn hypervisor(&self) -> Option<&str> {
        self.filled("VM_MAD")
    }

    /// Its cluster.
    pub fn cluster_id(&self) -> Option<ClusterId> {
        self.parsed("CLUSTER_ID")
    }

    /// The VMs that are placed on it.
    pub fn vms(&self) -> Vec<VmId> {
        self.ids("VMS")
    }

    /// Its CPU and memory, which are 0 until it has reported.
    pub fn capacity(&self) -> HostCapacity {
        let share = |key| self.parsed(&format!("HOST_SHARE/{key}")).unwrap_or(0_u64);
        HostCapacity {
            cpu: share("MAX_CPU"),
            allocated_cpu: share("CPU_USAGE"),
            memory: share("MAX_MEM") / 1024,
            allocated_memory: share("MEM_USAGE") / 1024,
        }
    }
}
