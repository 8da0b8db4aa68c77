//! Reading objects, in as few calls as is safe.

mod ahead;
mod filter;
mod list;
mod poller;
mod pool;
mod reader;

use std::time::Duration;

pub(crate) use ahead::ReadAhead;
pub use filter::PoolFilter;
pub use list::Pages;
pub(crate) use poller::Poller;
pub(crate) use pool::Pools;
pub(crate) use reader::Reader;

use crate::{Client, Id, Kind, Object, Result, VmId, kind, xml};

/// The pool filter for everything that the user may see.
const VISIBLE: i32 = -2;
/// An open end of a range of IDs, and the VM state filter for all but DONE.
const ANY: i32 = -1;

impl Client {
    /// Reads an object by its own `info` call. A VM that has ended is still described.
    pub async fn info<K: Kind>(&self, id: Id<K>) -> Result<Object<K>> {
        self.describe(id, false).await
    }

    /// Like [`info`](Self::info), with encrypted attributes in clear for administrators.
    pub async fn info_decrypted<K: Kind>(&self, id: Id<K>) -> Result<Object<K>> {
        self.describe(id, true).await
    }

    /// Reads an object, or proves that it is gone.
    ///
    /// VMs that are asked for together share a call, and may then have only their last history record.
    pub async fn find<K: Kind>(&self, id: Id<K>) -> Result<Option<Object<K>>> {
        Reader::new(self, id).find(Duration::ZERO).await
    }

    /// Like [`find`](Self::find), for refreshing many objects in a row: it may answer from what it
    /// has read ahead, though never from before one of this client's writes.
    pub async fn refresh<K: Kind>(&self, id: Id<K>) -> Result<Option<Object<K>>> {
        if kind::same::<K, kind::Vm>()
            && let Some(xml) = self.read_ahead(Id::new(id.get())).await?
            && let Some(vm) = whole_vm(id, &xml).filter(|vm| !vm.is_gone())
        {
            return Ok(Some(vm));
        }
        self.find(id).await
    }

    async fn describe<K: Kind>(&self, id: Id<K>, decrypt: bool) -> Result<Object<K>> {
        let method = kind::method::<K>("info");
        let xml: String = if kind::same::<K, kind::VmTemplate>() {
            let extended = false;
            self.read(&method, (id, extended, decrypt)).await?
        } else {
            self.read(&method, (id, decrypt)).await?
        };
        Object::from_xml(&xml)
    }
}

/// The text of each VM in a pool, by the ID that it opens with. A pool that cannot be read has
/// none, which proves nothing and sends each reader to its VM's own `info`.
fn vms_in(pool: &str) -> impl Iterator<Item = (VmId, &str)> {
    let vms = xml::members(pool, kind::Vm::ELEMENT).unwrap_or_default();
    vms.into_iter().filter_map(|vm| {
        let (id, _) = vm.split_once("<ID>")?.1.split_once("</ID>")?;
        Some((id.parse().ok()?, vm))
    })
}

/// A VM from its text in a pool, unless that lacks something: pools omit `SCHED_ACTION`.
fn whole_vm<K: Kind>(id: Id<K>, xml: &str) -> Option<Object<K>> {
    let vm = Object::from_xml(xml).ok()?;
    if vm.id != id || vm.xml().child("SCHED_ACTIONS/ID").is_some() {
        return None;
    }
    Some(vm)
}
