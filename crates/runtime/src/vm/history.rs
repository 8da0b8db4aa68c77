//! What a VM's history tells of work that leaves no other trace on its record.

use opennebula_client::{Client, Progress, VmId};

use super::state::{Vm, describe};
use super::transition::wait_until_error_is_old;
use crate::{Result, conditions, wait};

/// The server's numbers for the actions that end a stretch of history.
pub const DISK_ATTACH: u32 = 21;
pub const DISK_DETACH: u32 = 22;
pub const NIC_ATTACH: u32 = 23;
pub const NIC_DETACH: u32 = 24;
pub const DISK_RESIZE: u32 = 29;
pub const RESIZE: u32 = 35;

/// Whether one of `actions` came after `time`, in seconds since 1970.
pub fn has_any_after(vm: &Vm, actions: &[u32], time: i64) -> bool {
    vm.xml().all("HISTORY_RECORDS/HISTORY").any(|record| {
        let action = record.parsed("ACTION");
        action.is_some_and(|it| actions.contains(&it)) && record.parsed("ETIME") > Some(time)
    })
}

/// Makes a call that keeps the VM busy for a while, and whose failure shows only as a new ERROR.
///
/// `goal` completes "waiting for virtual machine 7 …".
pub async fn run_unrecorded<W>(
    client: &Client,
    id: VmId,
    goal: &str,
    write: impl Fn() -> W,
) -> Result<Vm>
where
    W: Future<Output = opennebula_client::Result<()>>,
{
    let sequence = |vm: &Vm| vm.last_history().map(|stay| stay.sequence);
    let before = &wait_until_error_is_old(client, id).await?;
    let has_arrived = |client: Client| async move {
        match client.info(id).await? {
            vm if !vm.is_stable() || sequence(&vm) > sequence(before) => Ok(Some(())),
            _ => Ok(None),
        }
    };
    client.once(write, has_arrived).await?;
    let judge = |vm: &Vm| match vm.error() {
        _ if !vm.is_stable() => Progress::Pending(describe(vm)),
        Some(error) if Some(error) != before.error() => Progress::Failed(error.to_owned()),
        _ => Progress::Done(()),
    };
    wait::until(client, id, goal, |seen| conditions::if_present(seen, judge)).await
}
