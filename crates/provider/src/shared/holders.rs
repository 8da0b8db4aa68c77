//! Deleting something that VMs may still use.

use std::time::{Duration, Instant};

use opennebula_client::{LcmState, VmId};

use crate::cloud::Job;
use crate::failure::{Failure, Result};

/// How long Terraform may take between two of its requests.
const LULL: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(250);

/// A deletion's wait for the rest of the apply, which may be about to free the object.
///
/// A NIC that names a network does not depend on its range, so Terraform destroys both at once.
pub struct Patience {
    last_work: Instant,
    pause: Duration,
}

impl Patience {
    pub fn new() -> Self {
        Self {
            last_work: Instant::now(),
            pause: PAUSE,
        }
    }

    /// Pauses, so that the deletion can be tried again, or else gives its failure back.
    pub async fn bear(&mut self, job: &mut Job<'_>, failure: Failure) -> Result<()> {
        if failure.is_in_use() && job.stand_by() {
            self.last_work = Instant::now();
        }
        let is_hopeful = failure.is_in_use() && self.last_work.elapsed() < LULL;
        if !is_hopeful || job.sleep(self.pause).await.is_err() {
            return Err(failure);
        }
        self.pause = (self.pause + PAUSE).min(LULL / 2);
        Ok(())
    }
}

/// Waits for those of `vms` that are on their way out. If any other is among them, or there are
/// `others`, fails at once and names them.
pub async fn wait_until_free(
    job: &Job<'_>,
    vms: &[VmId],
    others: Vec<String>,
    advice: &str,
) -> Result<()> {
    let (mut ending, mut staying) = (Vec::new(), others);
    for id in vms {
        match job.find(*id).await {
            Ok(Some(vm))
                if matches!(
                    vm.lcm_state(),
                    LcmState::Shutdown | LcmState::Epilog | LcmState::CleanupDelete
                ) =>
            {
                ending.push(*id)
            }
            Ok(Some(vm)) => staying.push(vm.to_string()),
            Ok(None) => {}
            Err(error) if error.is_unauthorized() => staying.push(format!("virtual machine {id}")),
            Err(error) => return Err(error.into()),
        }
    }
    if !staying.is_empty() {
        return Err(Failure::in_use(&staying).advise(advice));
    }
    for id in ending {
        crate::virtual_machine::wait_until_gone(job, id).await?;
    }
    Ok(())
}
