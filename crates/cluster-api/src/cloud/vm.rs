//! Finding, making and ending a machine's VM.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use opennebula_client::{Client, PoolFilter, VmId};
use opennebula_runtime::vm::{self, NewVm, Shutdown, Termination, Vm};
use opennebula_runtime::{ErrorKind, marker};

use super::address::choose_addresses;
use super::blueprint::{Blueprint, USER_DATA, USER_DATA_ENCODING};
use super::identity::{Identity, made_for};
use super::is_own;
use crate::problem::{Doing, Result};

/// How often an address of a range is chosen anew, when someone else turns out to have it.
const ADDRESS_ATTEMPTS: usize = 8;
/// After this a VM that will not end is shown on its owner, and makes room for other work.
const TIME_TO_END: Duration = Duration::from_secs(60);

/// The VMs of a machine that is called `name`, oldest first.
///
/// CAPONE marks nothing, and stores no ID until the control plane is up. Its VM is the one that
/// has the machine's `bootstrap` data, which no namesake in another namespace has.
pub async fn find(
    client: &Client,
    identity: &Identity,
    name: &str,
    bootstrap: Option<&[u8]>,
) -> Result<Vec<Vm>> {
    let data = bootstrap.map(|data| BASE64_STANDARD.encode(data));
    let is_from_capone = |vm: &Vm| {
        identity.is_adopted
            && is_own(client, vm)
            && made_for(vm).is_none()
            && data.is_some()
            && vm.context(USER_DATA) == data.as_deref()
    };
    let summaries = client.vm_summaries(&PoolFilter::default()).await;
    let mut found = Vec::new();
    for summary in summaries.doing("list the VMs")? {
        if summary.name == name
            && let Some(vm) = read(client, summary.id).await?
            && (identity.owns(&vm) || is_from_capone(&vm))
        {
            found.push(vm);
        }
    }
    Ok(found)
}

/// The VM, or None on proof that it is gone.
pub async fn read(client: &Client, id: VmId) -> Result<Option<Vm>> {
    client.find(id).await.doing(format_args!("read VM {id}"))
}

/// Makes the VM, exactly once even if a reply is lost.
pub async fn create(
    client: &Client,
    mut blueprint: Blueprint,
    identity: &Identity,
    name: &str,
    bootstrap: &[u8],
) -> Result<VmId> {
    let request = &mut blueprint.request;
    request.set("NAME", name);
    request.set(marker::KEY, identity.marker());
    request.set_in("CONTEXT", USER_DATA_ENCODING, "base64");
    request.set_in("CONTEXT", USER_DATA, BASE64_STANDARD.encode(bootstrap));
    let mut attempts = 1..ADDRESS_ATTEMPTS;
    loop {
        let mut request = request.clone();
        let has_chosen = choose_addresses(client, &mut request).await?;
        let mut vm = NewVm::new(request);
        if let Some(template) = &blueprint.template {
            vm = vm.over(template);
        }
        match vm.create(client).await {
            Err(error)
                if has_chosen
                    && *error.kind() == ErrorKind::NoLease
                    && attempts.next().is_some() => {}
            outcome => return outcome.doing("make the VM"),
        }
    }
}

/// Ends a VM and waits until it is gone. The guest is not asked, since its node has been drained.
pub async fn terminate(client: &Client, vm: &Vm) -> Result<()> {
    let hard = Termination {
        shutdown: Shutdown::Hard,
        ..Termination::default()
    };
    let outcome = vm::terminate(&client.within(TIME_TO_END), vm, hard).await;
    // To an ordinary user, the server calls a lock a lack of permission.
    let lock = vm.lock.map_or("", |_| ", which is locked");
    outcome.doing(format_args!("end {vm}{lock}"))
}
