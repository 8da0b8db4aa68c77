//! Attaching and detaching. The server changes the router and then each VM in turn, and stops at
//! the first failure with nothing undone. So all is checked before, and each VM looked at after.

use std::time::Duration;

use opennebula_client::{Exclusive, Progress, RouterId, Vector, VmId, VmState};
use opennebula_runtime::text::{is_yes, listed};
use opennebula_runtime::vm::Vm;
use opennebula_runtime::{marker, vm};

use crate::arguments::lock;
use crate::framework::{Failure, Operation, Result};
use crate::resources::virtual_router::{RouterObject, vms_of};

/// How long an instance that is in the way gets to show that the same run destroys it.
const TERMINATION_WAIT: Duration = Duration::from_secs(3);

/// A router and its VMs at rest, which nothing else in this run changes meanwhile.
struct LockedRouter {
    router: RouterObject,
    vms: Vec<Vm>,
    _turns: Vec<Exclusive>,
}

impl LockedRouter {
    async fn lock(op: &Operation<'_>, id: RouterId) -> Result<Option<Self>> {
        let mut turns = vec![op.exclusive(id).await];
        let Some(router) = op.find(id).await? else {
            return Ok(None);
        };
        for vm in vms_of(&router) {
            turns.push(op.exclusive(vm).await);
        }
        let vms = at_rest(op, vms_of(&router)).await?;
        Ok(Some(Self {
            router,
            vms,
            _turns: turns,
        }))
    }

    /// Looks at the VMs again, once they have finished with a call.
    async fn wait_until_ready(&mut self, op: &Operation<'_>) -> Result<()> {
        self.vms = at_rest(op, self.vms.iter().map(|vm| vm.id).collect()).await?;
        Ok(())
    }

    fn check_ready<'a>(mut vms: impl Iterator<Item = &'a Vm>) -> Result<()> {
        let obstacle = |vm: &Vm| {
            let (state, advice) = match vm.state() {
                _ if vm.lock.is_some() => ("locked".into(), "Unlock it first."),
                VmState::Poweroff => return None,
                _ if vm.is_running() => return None,
                VmState::Hold => (vm.state_name(), "Release it first."),
                _ => (vm.state_name(), "Resume or recover it first."),
            };
            let reason = format!("The server cannot change the NICs of {vm} while it is {state}.");
            Some(Failure::new(reason).advise(format!(
                "{advice} An instance that is meant to be so needs `depends_on` for the router's NICs."
            )))
        };
        vms.find_map(obstacle).map_or(Ok(()), Err)
    }

    fn holders(&self, nic: &Vector) -> impl Iterator<Item = &Vm> {
        (self.vms.iter()).filter(|vm| vm.nics().any(|copy| is_copy(copy, nic)))
    }

    /// The VMs on which detaching by the router's ID for `nic` would miss it, or hit another.
    fn misnumbered(&self, nic: &Vector) -> Vec<&Vm> {
        let is_misnumbered = |vm: &&Vm| match vm.nics().find(|own| id_of(own) == id_of(nic)) {
            Some(own) => !is_copy(own, nic),
            None => vm.nics().any(|own| is_copy(own, nic)),
        };
        self.vms.iter().filter(is_misnumbered).collect()
    }

    async fn remove(&mut self, op: &Operation<'_>, nic: &Vector) -> Result<()> {
        let (router, id) = (self.router.id, id_of(nic).unwrap_or_default());
        let is_gone = async |client: opennebula_client::Client| {
            let router = client.info(router).await?;
            let mut nics = router.template.vectors("NIC");
            if !nics.any(|other| other == nic) {
                Ok(Some(()))
            } else {
                Ok(None)
            }
        };
        let outcome = (op.once(|| op.router_detach_nic(router, id), &is_gone)).await;
        // A VM that never had the NIC fails the call, after the router has let it go.
        if outcome.is_err() && is_gone(op.cleanup_client()).await?.is_none() {
            return Ok(outcome?);
        }
        self.wait_until_ready(op).await?;
        let holders: Vec<_> = (self.holders(nic))
            .filter(|vm| vm.nics().any(|own| id_of(own) == Some(id)))
            .map(with_error)
            .collect();
        if holders.is_empty() {
            return Ok(());
        }
        Err(Failure::new(format!(
            "The router has let the NIC go, but it is still on {}.",
            listed(holders)
        ))
        .advise("The server cannot detach it from one VM. Make that instance anew with `apply -replace=ADDRESS`."))
    }
}

/// Those of the VMs that still exist, each once it is placed and not in the middle of anything.
async fn at_rest(op: &Operation<'_>, ids: Vec<VmId>) -> Result<Vec<Vm>> {
    let judge = |seen: Option<&Vm>| match seen {
        Some(vm) if !vm.is_stable() || vm.state() == VmState::Pending => {
            Progress::Pending(vm::describe(vm))
        }
        _ => Progress::Done(seen.cloned()),
    };
    let mut vms = Vec::new();
    for id in ids {
        vms.extend(op.wait(id, "to finish what it is doing", judge).await?);
    }
    Ok(vms)
}

fn id_of(nic: &Vector) -> Option<u32> {
    nic.parsed("NIC_ID")
}

/// Whether a VM's NIC was made from the router's `nic`.
fn is_copy(copy: &Vector, nic: &Vector) -> bool {
    let keys = [marker::KEY, "NETWORK_ID", "VROUTER_MAC"];
    keys.into_iter().all(|key| copy.get(key) == nic.get(key))
}

fn with_error(vm: &Vm) -> String {
    let error = vm
        .error()
        .map(|error| format!(" (its last error: {error})"));
    format!("{vm}{}", error.unwrap_or_default())
}

/// Gives the marked NIC `wanted` to the router and all its VMs, or else takes it back.
/// `note_id` gets its ID as soon as the router has it, and none once it is taken back.
pub async fn attach(
    op: &Operation<'_>,
    router: RouterId,
    wanted: &Vector,
    note_id: impl FnMut(Option<u32>),
) -> Result<()> {
    let missing = || Failure::new("The router does not exist.").at("virtual_router_id");
    let mut fleet = LockedRouter::lock(op, router).await?.ok_or_else(missing)?;
    let router = fleet.router.clone();
    lock::lifted(op, &router, attach_to(op, &mut fleet, wanted, note_id)).await
}

async fn attach_to(
    op: &Operation<'_>,
    fleet: &mut LockedRouter,
    wanted: &Vector,
    mut note_id: impl FnMut(Option<u32>),
) -> Result<()> {
    let router = fleet.router.id;
    LockedRouter::check_ready(fleet.vms.iter())?;
    let is_floating = wanted.get("FLOATING_IP").is_some_and(is_yes);
    let fixed = ["ip", "ip6"]
        .into_iter()
        .find(|key| wanted.get(key).is_some());
    if let Some(name) = fixed
        && !is_floating
        && fleet.vms.len() > 1
    {
        return Err(
            Failure::new("Each of the router's VMs would lease this one address.")
                .advise(format!("Set `floating_ip = true`, or remove `{name}`."))
                .at(name),
        );
    }
    let find = async |client: opennebula_client::Client| {
        let router = client.info(router).await?;
        let mut nics = router.template.vectors("NIC");
        Ok((nics.find(|nic| nic.get(marker::KEY) == wanted.get(marker::KEY))).cloned())
    };
    let has_arrived = async |client| Ok(find(client).await?.map(drop));
    let turn = op.cx.provider.lease_turns.to_ask().await;
    let outcome = op.once(|| op.router_attach_nic(router, wanted), &has_arrived);
    let outcome = outcome.await;
    drop(turn);
    let Some(nic) = op.retry_on_cleanup(&find).await? else {
        outcome?;
        return Err(Failure::new("Something detached it at once."));
    };
    note_id(id_of(&nic));
    fleet.wait_until_ready(op).await?;
    let lacks_it = |vm: &&Vm| !vm.nics().any(|copy| is_copy(copy, &nic));
    let failure = match (outcome, fleet.vms.iter().find(lacks_it)) {
        (_, None) => return Ok(()),
        (Err(error), _) => Failure::from(error),
        (Ok(()), Some(vm)) => Failure::new(format!(
            "The driver did not attach it to {}.",
            with_error(vm)
        )),
    };
    if fleet.misnumbered(&nic).is_empty() {
        match fleet.remove(op, &nic).await {
            Ok(()) => note_id(None),
            Err(failure) => op.cx.report(failure.explain("take back", "the new NIC")),
        }
    }
    Err(failure)
}

/// Takes the NIC that `locate` finds from the router and all its VMs.
pub async fn detach(
    op: &Operation<'_>,
    router: RouterId,
    locate: impl Fn(&RouterObject) -> Option<Vector>,
) -> Result<()> {
    let mut has_waited = false;
    loop {
        let Some(mut fleet) = LockedRouter::lock(op, router).await? else {
            return Ok(());
        };
        let Some(nic) = locate(&fleet.router) else {
            return Ok(());
        };
        match check_detach(&fleet, &nic) {
            Ok(()) => return fleet.remove(op, &nic).await,
            Err(failure) if has_waited => return Err(failure),
            Err(_) => drop(fleet),
        }
        op.sleep(TERMINATION_WAIT).await?;
        has_waited = true;
    }
}

fn check_detach(fleet: &LockedRouter, nic: &Vector) -> Result<()> {
    LockedRouter::check_ready(fleet.holders(nic))?;
    let misnumbered = fleet.misnumbered(nic);
    if misnumbered.is_empty() {
        return Ok(());
    }
    Err(Failure::new(format!(
        "The server detaches by ID, and would miss this NIC or take another from {}. A VM numbers its NICs differently if it was made while the router's IDs had a gap.",
        listed(misnumbered)
    ))
    .advise("Destroy that instance first, or terminate its VM in OpenNebula. The next apply then removes the NIC, and makes the instance anew if it is still configured."))
}
