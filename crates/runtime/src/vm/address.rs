//! Waiting for a guest to report its address.

use opennebula_client::{Client, Progress, Version, VmId};

use super::state::{Vm, can_use_onegate};
use crate::{Result, conditions};

/// The first release whose KVM hosts report the addresses that a guest agent gives.
const FIRST_WITH_AGENTS: Version = Version::new(7, 4);

/// Waits until the guest has reported an address that others can use, and fails at once if it never can.
pub async fn wait_for_address(client: &Client, id: VmId) -> Result<Vm> {
    let version = client.version().await?;
    let is_never_asked = |vm: &Vm| {
        let driver = vm.field("HISTORY_RECORDS/HISTORY/VM_MAD");
        version < FIRST_WITH_AGENTS
            && matches!(driver, Some("kvm" | "qemu"))
            && !can_use_onegate(vm)
    };
    // A batch would leave the monitoring out.
    let look = || async {
        let vm = client.info(id).await?;
        Ok(match conditions::guest_has_address(Some(&vm)) {
            Progress::Done(()) => Progress::Done(vm),
            Progress::Pending(_) if is_never_asked(&vm) => Progress::Failed(format!(
                "hosts ask guest agents for addresses only from OpenNebula {FIRST_WITH_AGENTS} on, and this server is {version}"
            )),
            Progress::Pending(state) => Progress::Pending(state),
            Progress::Failed(reason) => Progress::Failed(reason),
        })
    };
    let goal = format!("virtual machine {id} to report its address");
    Ok(client.wait_for(&goal, look).await?)
}
