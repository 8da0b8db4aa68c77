//! Taking a host out of service.

use std::time::{Duration, Instant};

use opennebula_client::{
    Client, HostId, HostState, HostStatus, Object, Progress, VmAction, VmId, kind,
};

use crate::vm::placement::{Destination, Migration, has_left_for_last_place};
use crate::vm::{Power, Vm, describe, scheduler_refusal, wait_until_at_rest};
use crate::{Error, ErrorKind, Result, conditions, wait};

/// How long the scheduler may leave a VM where it is without refusing it.
const SCHEDULER_PATIENCE: Duration = Duration::from_secs(180);

/// What an administrator has made of the host, whatever its monitoring says.
pub fn status(host: &Object<kind::Host>) -> HostStatus {
    match host.state() {
        HostState::Disabled | HostState::MonitoringDisabled => HostStatus::Disabled,
        HostState::Offline => HostStatus::Offline,
        _ => HostStatus::Enabled,
    }
}

/// Disables a host, and moves each of its VMs to `target`, or else to where the scheduler chooses.
/// No VM is restarted for that. `moved` is told of each. One that cannot move holds up no other.
pub async fn drain(
    client: &Client,
    id: HostId,
    target: Option<HostId>,
    moved: &(dyn Fn(&Vm) + Sync),
) -> Result<()> {
    if target == Some(id) {
        return Err(Error::invalid(
            "Its VMs cannot move to the host that they are on.",
        ));
    }
    if let Some(target) = target {
        client.info(target).await?;
    }
    if status(&client.info(id).await?) == HostStatus::Enabled {
        client.host_set_status(id, HostStatus::Disabled).await?;
    }
    let (mut tried, mut stuck) = (Vec::new(), Vec::new());
    // The scheduler may have sent it another just before it was disabled.
    while let Some(vm) = client
        .info(id)
        .await?
        .vms()
        .into_iter()
        .find(|vm| !tried.contains(vm))
    {
        tried.push(vm);
        match move_away(client, vm, id, target).await {
            Ok(vm) => moved(&vm),
            Err(error) if matches!(error.kind(), ErrorKind::Cancelled | ErrorKind::TimedOut) => {
                return Err(error);
            }
            Err(_) if client.find(vm).await?.is_none() => {}
            Err(error) => stuck.push(format!("\n- virtual machine {vm}: {error}")),
        }
    }
    if stuck.is_empty() {
        return Ok(());
    }
    let reason = format!(
        "It takes no new VMs, and these are still on it:{}",
        stuck.concat()
    );
    Err(Error::new(ErrorKind::InUse, reason))
}

async fn move_away(client: &Client, id: VmId, host: HostId, target: Option<HostId>) -> Result<Vm> {
    let _guard = client.exclusive(id).await;
    let mut vm = wait_until_at_rest(client, id).await?;
    match target {
        _ if !is_on(&vm, host) => {}
        Some(host) => {
            let to = Destination {
                host,
                datastore: None,
            };
            if let Some(migration) = Migration::plan(client, &vm, to).await? {
                migration.run(client, &mut vm).await?;
            }
        }
        None => vm = reschedule(client, &vm, host).await?,
    }
    Ok(vm)
}

fn is_on(vm: &Vm, host: HostId) -> bool {
    Destination::of(vm).is_some_and(|place| place.host == host)
}

async fn reschedule(client: &Client, before: &Vm, host: HostId) -> Result<Vm> {
    if Power::of(before) == Power::Suspended {
        return Err(Error::invalid(
            "It is suspended, and the scheduler moves no such VM. Resume it, or name a host to drain to.",
        ));
    }
    let id = before.id;
    let is_asked = |vm: &Vm| vm.field("RESCHED") == Some("1");
    let has_arrived = |client: Client| async move {
        match client.info(id).await? {
            vm if is_asked(&vm) || !vm.is_stable() || !is_on(&vm, host) => Ok(Some(())),
            _ => Ok(None),
        }
    };
    client
        .once(|| client.vm_action(id, VmAction::Resched), has_arrived)
        .await?;
    let start = Instant::now();
    let judge = |vm: &Vm| match scheduler_refusal(vm) {
        _ if !vm.is_stable() || !has_left_for_last_place(vm) => Progress::Pending(describe(vm)),
        _ if Power::of(vm) != Power::of(before) && !vm.is_running() => {
            Progress::Failed(describe(vm))
        }
        _ if !is_on(vm, host) => Progress::Done(()),
        _ if !is_asked(vm) => Progress::Failed(vm.error().unwrap_or("it has not moved").into()),
        Some(reason) if Some(reason) != before.scheduler_message() => {
            Progress::Failed(reason.into())
        }
        _ if start.elapsed() > SCHEDULER_PATIENCE => {
            Progress::Failed("the scheduler has found no other host for it".into())
        }
        _ => Progress::Pending("the scheduler has not moved it yet".into()),
    };
    let moved = wait::until(client, id, "to move", |seen| {
        conditions::if_present(seen, judge)
    })
    .await;
    if moved
        .as_ref()
        .is_err_and(|it| *it.kind() == ErrorKind::Failed)
    {
        // It would otherwise move at some later time, unwatched.
        let _ = client.vm_action(id, VmAction::Unresched).await;
    }
    moved
}
