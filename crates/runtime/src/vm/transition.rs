//! One call on a VM, and the wait for its effect.

use std::time::{Duration, Instant};

use opennebula_client::{Client, Progress, VmAction, VmId};

use super::state::{Vm, describe};
use crate::{Error, ErrorKind, Result, conditions, wait};

/// How long a VM may show no sign of an accepted call before that counts as a failure.
/// A hot-plug shows at once, but an action waits in the server's queue.
const IMMEDIATE_SIGN: Duration = Duration::from_secs(2);
pub(super) const QUEUED_SIGN: Duration = Duration::from_secs(30);
/// A VM's error is dated to the second, and only that tells it from the same error before it.
const ERROR_RESOLUTION: Duration = Duration::from_secs(1);

/// Whether a VM shows what a call was meant to do.
pub type Effect<'a> = &'a (dyn Fn(&Vm) -> bool + Sync);

/// Waits until the VM is not in the middle of anything. No read before that can be trusted.
pub async fn wait_until_at_rest(client: &Client, id: VmId) -> Result<Vm> {
    wait::until(
        client,
        id,
        "to finish what it is doing",
        conditions::vm_at_rest,
    )
    .await
}

/// Waits until the VM is at rest, and any further failure would change its ERROR.
///
/// Use it before a call whose failure shows in nothing else.
pub async fn wait_until_error_is_old(client: &Client, id: VmId) -> Result<Vm> {
    let vm = wait_until_at_rest(client, id).await?;
    if vm.error().is_none() {
        return Ok(vm);
    }
    client.sleep(ERROR_RESOLUTION).await?;
    wait_until_at_rest(client, id).await
}

/// Sends an action exactly once, and waits until `is_done`.
pub async fn act(
    client: &Client,
    id: VmId,
    action: VmAction,
    goal: &str,
    is_done: Effect<'_>,
) -> Result<Vm> {
    let write = || client.vm_action(id, action);
    Transition::queued(goal, is_done)
        .run(client, id, write)
        .await
}

/// One call on a VM at rest, which the server carries out later, and takes off the record if its driver fails.
///
/// Its `goal` completes "waiting for virtual machine 7 …", as in "to attach its disk".
pub struct Transition<'a> {
    goal: &'a str,
    is_done: Effect<'a>,
    first_sign: Duration,
}

impl<'a> Transition<'a> {
    /// A call that shows in the VM's state at once, such as a hot-plug. No sign of it within 2 s is a failure.
    pub fn immediate(goal: &'a str, is_done: Effect<'a>) -> Self {
        Self {
            goal,
            is_done,
            first_sign: IMMEDIATE_SIGN,
        }
    }

    /// A call that may wait in the server's queue, such as a change of power. No sign of it within 30 s is a failure.
    pub fn queued(goal: &'a str, is_done: Effect<'a>) -> Self {
        Self {
            goal,
            is_done,
            first_sign: QUEUED_SIGN,
        }
    }

    /// Makes the call exactly once, unless its effect is there already, and waits for the effect.
    pub async fn run<W>(&self, client: &Client, id: VmId, write: impl Fn() -> W) -> Result<Vm>
    where
        W: Future<Output = opennebula_client::Result<()>>,
    {
        let has_arrived = |client: Client| async move {
            match client.info(id).await? {
                vm if (self.is_done)(&vm) || !vm.is_stable() => Ok(Some(())),
                _ => Ok(None),
            }
        };
        let mut doubts = if client.may_lag() { 2 } else { 0 };
        let before = loop {
            let before = wait_until_at_rest(client, id).await?;
            if (self.is_done)(&before) {
                return Ok(before);
            }
            match client.once(&write, has_arrived).await {
                // Someone else got in first.
                Err(error) if error.is_wrong_state() && !client.info(id).await?.is_stable() => {}
                // The leader may have been busy with it in between two of a follower's answers.
                Err(error) if error.is_wrong_state() && doubts > 0 => doubts -= 1,
                Err(error) if error.is_wrong_state() => {
                    let state = Some(describe(&before));
                    return Err(Error::from(error).with_kind(ErrorKind::WrongState { state }));
                }
                outcome => break outcome.map(|()| before)?,
            }
        };
        let (sent, mut has_moved) = (Instant::now(), false);
        let mut judge = |vm: &Vm| {
            let new_error = vm.error().filter(|error| Some(*error) != before.error());
            has_moved |= !vm.is_stable();
            if vm.is_stable() && (self.is_done)(vm) {
                Progress::Done(())
            } else if vm.is_stable()
                && (has_moved || new_error.is_some() || sent.elapsed() > self.first_sign)
            {
                let reason = new_error.unwrap_or("the server gave no reason");
                Progress::Failed(format!(
                    "it is {}, and the change is not on its record: {reason}",
                    vm.state_name()
                ))
            } else {
                Progress::Pending(describe(vm))
            }
        };
        wait::until(client, id, self.goal, |seen| {
            conditions::if_present(seen, &mut judge)
        })
        .await
    }
}
