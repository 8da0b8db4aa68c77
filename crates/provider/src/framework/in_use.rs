//! Deleting something that VMs may still use.

use std::time::{Duration, Instant};

use opennebula_client::VmId;
use opennebula_runtime::{ErrorKind, vm};

use crate::framework::{Failure, Operation, Result};

/// How long Terraform may take between two of its requests.
const IDLE_LIMIT: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(250);

/// A deletion's wait for the rest of the apply, which may be about to free the object.
///
/// A NIC that names a network does not depend on its range, so Terraform destroys both at once.
pub struct InUseRetry {
    last_work: Instant,
    pause: Duration,
}

impl InUseRetry {
    pub fn new() -> Self {
        Self {
            last_work: Instant::now(),
            pause: PAUSE,
        }
    }

    /// Pauses, so that the deletion can be tried again, or else gives its failure back.
    pub async fn wait(&mut self, op: &mut Operation<'_>, failure: Failure) -> Result<()> {
        if failure.is_in_use() && op.mark_idle() {
            self.last_work = Instant::now();
        }
        let is_hopeful = failure.is_in_use() && self.last_work.elapsed() < IDLE_LIMIT;
        if !is_hopeful || op.sleep(self.pause).await.is_err() {
            return Err(failure);
        }
        self.pause = (self.pause + PAUSE).min(IDLE_LIMIT / 2);
        Ok(())
    }
}

/// Waits for those of `vms` that are on their way out. If any other is among them, or there are
/// `others`, fails at once and names them.
pub async fn wait_until_free(
    op: &Operation<'_>,
    vms: &[VmId],
    others: Vec<String>,
    advice: &str,
) -> Result<()> {
    match vm::wait_until_unused(op, vms, others).await {
        Err(error) if *error.kind() == ErrorKind::InUse => Err(Failure::from(error).advise(advice)),
        outcome => Ok(outcome?),
    }
}
