//! What hosts have measured. The server keeps samples for 12 hours as shipped.

use std::time::{Duration, SystemTime};

use crate::{Client, Element, Error, HostId, PoolFilter, Result, VmId, rpc::Params, xml};

/// In place of a number of seconds: only the last sample of each object.
const LATEST: i32 = 0;

/// One measurement of a VM. What its driver does not report is `None`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct VmSample {
    /// The VM.
    pub vm_id: VmId,
    /// When it was taken.
    pub time: SystemTime,
    /// The CPU in use, in hundredths of a core.
    pub cpu: Option<f64>,
    /// The memory in use, in KiB.
    pub memory_kib: Option<u64>,
    /// The bytes received from the network so far.
    pub received_bytes: Option<u64>,
    /// The bytes sent to the network so far.
    pub sent_bytes: Option<u64>,
    /// The bytes read from disks so far.
    pub read_bytes: Option<u64>,
    /// The bytes written to disks so far.
    pub written_bytes: Option<u64>,
    /// The whole sample, for what has no field.
    pub xml: Element,
}

impl VmSample {
    fn of(xml: Element) -> Option<Self> {
        Some(Self {
            vm_id: xml.parsed("ID")?,
            time: time(&xml, "TIMESTAMP")?,
            cpu: xml.parsed("CPU"),
            memory_kib: xml.parsed("MEMORY"),
            received_bytes: xml.parsed("NETRX"),
            sent_bytes: xml.parsed("NETTX"),
            read_bytes: xml.parsed("DISKRDBYTES"),
            written_bytes: xml.parsed("DISKWRBYTES"),
            xml,
        })
    }
}

/// One measurement of a host. What its driver does not report is `None`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HostSample {
    /// The host.
    pub host_id: HostId,
    /// When it was taken.
    pub time: SystemTime,
    /// The CPU in use, in hundredths of a core.
    pub used_cpu: Option<f64>,
    /// The idle CPU, in hundredths of a core.
    pub free_cpu: Option<f64>,
    /// The memory in use, in KiB.
    pub used_memory_kib: Option<u64>,
    /// The free memory, in KiB.
    pub free_memory_kib: Option<u64>,
    /// The whole sample, for what has no field.
    pub xml: Element,
}

impl HostSample {
    fn of(xml: Element) -> Option<Self> {
        Some(Self {
            host_id: xml.parsed("ID")?,
            time: time(&xml, "TIMESTAMP")?,
            used_cpu: xml.parsed("CAPACITY/USED_CPU"),
            free_cpu: xml.parsed("CAPACITY/FREE_CPU"),
            used_memory_kib: xml.parsed("CAPACITY/USED_MEMORY"),
            free_memory_kib: xml.parsed("CAPACITY/FREE_MEMORY"),
            xml,
        })
    }
}

impl Client {
    /// Every sample that the server still has of a VM, oldest first.
    pub async fn vm_monitoring(&self, id: VmId) -> Result<Vec<VmSample>> {
        self.samples("one.vm.monitoring", id, VmSample::of).await
    }

    /// The latest sample of each VM that has one. `filter` may choose only by owner.
    pub async fn vm_pool_monitoring(&self, filter: &PoolFilter) -> Result<Vec<VmSample>> {
        let params = (filter.only_owner()?, LATEST);
        self.samples("one.vmpool.monitoring", params, VmSample::of)
            .await
    }

    /// Every sample that the server still has of a host, oldest first.
    pub async fn host_monitoring(&self, id: HostId) -> Result<Vec<HostSample>> {
        self.samples("one.host.monitoring", id, HostSample::of)
            .await
    }

    /// The latest sample of each host that has one.
    pub async fn host_pool_monitoring(&self) -> Result<Vec<HostSample>> {
        self.samples("one.hostpool.monitoring", LATEST, HostSample::of)
            .await
    }

    /// A sample that has no ID or time says nothing, and is left out.
    async fn samples<T>(
        &self,
        method: &str,
        params: impl Params,
        parse: fn(Element) -> Option<T>,
    ) -> Result<Vec<T>> {
        let list: String = self.read(method, params).await?;
        let bad = |reason| Error::bad_reply(method, reason);
        let mut samples = Vec::new();
        for member in xml::members_of(&list, "MONITORING_DATA", "MONITORING").map_err(bad)? {
            samples.extend(parse(Element::parse(member).map_err(bad)?));
        }
        Ok(samples)
    }
}

/// The time at a path. To the server, 0 means not yet.
pub(super) fn time(xml: &Element, path: &str) -> Option<SystemTime> {
    match xml.parsed(path)? {
        0 => None,
        seconds => SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds)),
    }
}
