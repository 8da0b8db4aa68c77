//! Which VM held what on which host, and for how long.

use std::{
    ops::{Bound, RangeBounds},
    time::SystemTime,
};

use super::monitoring::time;
use crate::{Client, Element, Error, History, Owner, PoolFilter, Result, VmId, xml};

/// A stretch of a VM's life on one host. A change of its hardware or power starts the next.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct AccountingRecord {
    /// The VM.
    pub vm_id: VmId,
    /// The VM's name at the time.
    pub vm_name: String,
    /// The VM's owner at the time.
    pub owner: Option<Owner>,
    /// Where it was.
    pub history: History,
    /// When the stretch began, if it has.
    pub start: Option<SystemTime>,
    /// When it ended, if it has.
    pub end: Option<SystemTime>,
    /// The CPU reserved, in cores.
    pub cpu: Option<f64>,
    /// The memory reserved, in MiB.
    pub memory: Option<u64>,
    /// The whole record, for what has no field.
    pub xml: Element,
}

impl AccountingRecord {
    fn of(xml: Element) -> Option<Self> {
        Some(Self {
            vm_id: xml.parsed("OID")?,
            vm_name: xml.field("VM/NAME").unwrap_or_default().to_owned(),
            owner: xml.child("VM").and_then(Owner::of),
            history: History::of(&xml)?,
            start: time(&xml, "STIME"),
            end: time(&xml, "ETIME"),
            cpu: xml.parsed("VM/TEMPLATE/CPU"),
            memory: xml.parsed("VM/TEMPLATE/MEMORY"),
            xml,
        })
    }
}

impl Client {
    /// The records that overlap `period`, such as `yesterday..` or `..`, by VM and then by age.
    /// They include VMs that have ended. `filter` may choose only by owner.
    pub async fn accounting(
        &self,
        filter: &PoolFilter,
        period: impl RangeBounds<SystemTime>,
    ) -> Result<Vec<AccountingRecord>> {
        const METHOD: &str = "one.vmpool.accounting";
        let (start, end) = (seconds(period.start_bound()), seconds(period.end_bound()));
        let list: String = self
            .read(METHOD, (filter.only_owner()?, start, end))
            .await?;
        let bad = |reason| Error::bad_reply(METHOD, reason);
        let mut records = Vec::new();
        for member in xml::members_of(&list, "HISTORY_RECORDS", "HISTORY").map_err(bad)? {
            let record = AccountingRecord::of(Element::parse(member).map_err(bad)?);
            records.push(record.ok_or_else(|| bad("a record names no VM or host".to_owned()))?);
        }
        Ok(records)
    }
}

/// One end of a period in the server's whole seconds, where -1 leaves it open.
fn seconds(bound: Bound<&SystemTime>) -> i32 {
    match bound {
        Bound::Unbounded => -1,
        Bound::Included(time) | Bound::Excluded(time) => {
            let since = time.duration_since(SystemTime::UNIX_EPOCH);
            i32::try_from(since.unwrap_or_default().as_secs()).unwrap_or(i32::MAX)
        }
    }
}
