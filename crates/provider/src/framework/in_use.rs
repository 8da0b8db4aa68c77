//! Deleting something that VMs may still use.

use opennebula_client::VmId;
use opennebula_runtime::{ErrorKind, vm};

use crate::framework::{Failure, Operation, Result};

/// Terraform deletes an object before it updates those that used it.
const HOLDER_FIRST: &str = "If this same apply would do that, Terraform has put the deletion first. Apply the resource that is in the way by itself, with `apply -target=ADDRESS`, and then apply everything. For a VM, that may be one of its attachments. If `-target` fails too, as it does for a replacement or an instance of `for_each`, first apply an edit that removes only the use and keeps this object.";

/// Pauses after a failed deletion, if the rest of the apply may be about to free the object.
///
/// A NIC that names a network does not depend on its range, so Terraform destroys both at once.
pub async fn wait_to_delete(op: &mut Operation<'_>, failure: Failure) -> Result<()> {
    if !failure.is_in_use() {
        return Err(failure);
    }
    op.wait_for_others(failure.also(HOLDER_FIRST)).await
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
