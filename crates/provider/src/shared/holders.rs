//! Deleting something that VMs may still use.

use opennebula_client::{LcmState, VmId};

use crate::cloud::Job;
use crate::failure::{Failure, Result, listed};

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
        return Err(Failure::new(format!("It is in use by {}.", listed(staying))).advise(advice));
    }
    for id in ending {
        crate::virtual_machine::wait_until_gone(job, id).await?;
    }
    Ok(())
}
