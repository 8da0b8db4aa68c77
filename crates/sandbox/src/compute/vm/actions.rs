//! The methods that move a VM through its life: action, deploy and recover.

use super::history::Placement;
use super::lifecycle::{Stage, Storage};
use super::{Action, Requester, State, Vm, edit, method, placement};
use crate::DriverAction::{self, Cancel, Save, Shutdown};
use crate::cloud::{Call, Cloud, Failure, Id, Kind, Methods, Reply, Right};
use crate::platform::{Datastore, DatastoreType, Host};

const OFFLINE: i32 = 8;

pub const ACTIONS: &[&str] = &[
    "hold",
    "poweroff",
    "poweroff-hard",
    "reboot",
    "reboot-hard",
    "release",
    "resched",
    "resume",
    "stop",
    "suspend",
    "terminate",
    "terminate-hard",
    "undeploy",
    "undeploy-hard",
    "unresched",
];

pub fn register(methods: &mut Methods) {
    methods.verb::<Vm>("action", |cloud, call| {
        let (name, id) = (call.string(0)?, call.int(1)?);
        if !ACTIONS.contains(&name) {
            return Err(Failure::action(format!(
                "Action \"{name}\" is not supported"
            )));
        }
        cloud.authorize::<Vm>(
            call.session,
            if name.ends_with("resched") {
                Right::Admin
            } else {
                Right::Manage
            },
            id,
        )?;
        edit(cloud, id, |cloud, vm| act(cloud, vm, call, name))
            .unwrap_or_else(|| Err(Failure::missing(Kind::Vm, id)))
    });
    method(methods, "deploy", Right::Admin, deploy);
    method(methods, "recover", Right::Admin, recover);
}

fn act(cloud: &mut Cloud, vm: &mut Vm, call: &Call, name: &str) -> Reply {
    use State::{
        Cloning, CloningFailure, Done, Hold, Pending, Poweroff, Running, Stopped, Suspended,
        Undeployed,
    };
    let (verb, hard) = name
        .strip_suffix("-hard")
        .map_or((name, false), |verb| (verb, true));
    let halting = if hard { Cancel } else { Shutdown };
    let noted = match (verb, hard) {
        ("terminate", true) if vm.state.is_active() => Action::TerminateHard,
        ("terminate", _) => Action::Terminate,
        ("poweroff", true) => Action::PoweroffHard,
        ("poweroff", false) => Action::Poweroff,
        ("undeploy", true) => Action::UndeployHard,
        ("undeploy", false) => Action::Undeploy,
        ("stop", _) => Action::Stop,
        ("suspend", _) => Action::Suspend,
        _ => Action::None,
    };
    let epilog =
        |storage| move |cloud: &mut Cloud, vm: &mut Vm| vm.begin(cloud, Stage::Epilog(storage));
    let rest = |state| move |_: &mut Cloud, vm: &mut Vm| vm.enter(state);
    match (verb, vm.state) {
        ("terminate", Done) => return Ok(vm.id().into()),
        ("terminate", _) if vm.interrupted.is_some() => return Ok(delete(cloud, vm, call).into()),
        ("terminate", Pending | Hold | Cloning | CloningFailure) => vm.finish(cloud),
        ("terminate", Poweroff | Suspended | Stopped | Undeployed) => {
            epilog(Storage::None)(cloud, vm)
        }
        ("terminate", state) if state == Running || state == State::Shutdown && hard => {
            vm.halt(cloud, State::Shutdown, halting, epilog(Storage::None));
        }
        ("poweroff", state) if state == Running || state == State::ShutdownPoweroff && hard => {
            vm.halt(cloud, State::ShutdownPoweroff, halting, rest(Poweroff));
        }
        ("undeploy", state) if state == Running || state == State::ShutdownUndeploy && hard => {
            vm.halt(
                cloud,
                State::ShutdownUndeploy,
                halting,
                epilog(Storage::Undeployed),
            );
        }
        ("undeploy", Poweroff) => epilog(Storage::Undeployed)(cloud, vm),
        ("stop", Running) => vm.halt(cloud, State::SaveStop, Save, epilog(Storage::Stopped)),
        ("stop", Suspended) => epilog(Storage::Stopped)(cloud, vm),
        ("suspend", Running) => vm.halt(cloud, State::SaveSuspend, Save, rest(Suspended)),
        ("resume", Poweroff) => vm.wake(cloud, State::BootPoweroff),
        ("resume", Suspended) => vm.wake(cloud, State::BootSuspended),
        ("resume", Stopped | Undeployed) | ("release", Hold) => {
            placement::derive_requirements(cloud, vm).map_err(Failure::action)?;
            vm.submit(cloud);
        }
        ("hold", Pending) => vm.enter(Hold),
        ("reboot", Running) => vm.reboot_guest(cloud, hard),
        ("resched", Running | Poweroff) => vm.reschedule(cloud),
        ("unresched", Running | Poweroff) => vm.is_to_move = false,
        (_, state) => {
            let reason = format!(
                "Error performing action \"{name}\": This action is not available for state {state}"
            );
            return Err(Failure::action(reason));
        }
    }
    if verb == "terminate" {
        // The server notes the VM's owner here, whoever asked.
        vm.history
            .note(noted, Requester::from(call).posing_as(&vm.meta));
    } else if noted != Action::None {
        vm.history.note(noted, call.into());
    }
    Ok(vm.id().into())
}

/// Ends a VM whatever its state, and whatever the drivers say.
fn delete(cloud: &mut Cloud, vm: &mut Vm, call: &Call) -> Id {
    if vm.host.is_some() || vm.state.is_active() {
        vm.history.note(Action::Delete, call.into());
        vm.pass(
            cloud,
            State::CleanupDelete,
            DriverAction::Epilog,
            |cloud, vm, _| vm.finish(cloud),
        );
    } else if vm.state != State::Done {
        vm.finish(cloud);
    }
    vm.id()
}

/// The place that a call names by its host and, unless that is -1, its datastore.
pub fn destination(
    cloud: &Cloud,
    vm: &Vm,
    call: &Call,
    enforce: bool,
    datastore: Id,
) -> Result<Placement, Failure> {
    let host = cloud.authorize::<Host>(call.session, Right::Manage, call.int(1)?)?;
    let id = host.meta.id;
    if host.state == OFFLINE {
        return Err(Failure::action(
            "Host is offline, cannot use it to deploy VM",
        ));
    }
    let datastore = match datastore {
        -1 => placement::system_datastores(cloud, host)
            .next()
            .ok_or_else(|| {
                Failure::action(format!(
                    "Cluster [{}] does not have any system datastore",
                    host.cluster
                ))
            })?,
        id => cloud.authorize::<Datastore>(call.session, Right::Use, id)?,
    };
    if datastore.kind != DatastoreType::System || !datastore.clusters.contains(&host.cluster) {
        return Err(Failure::action(format!(
            "Datastore [{}] is not a system datastore of host [{id}]",
            datastore.meta.id
        )));
    }
    if (enforce || !call.session.is_admin()) && !placement::has_room(cloud, id, vm.demand()) {
        return Err(Failure::action(format!(
            "Host [{id}] does not have enough capacity"
        )));
    }
    Ok(placement::place(host, datastore, false))
}

fn deploy(cloud: &mut Cloud, vm: &mut Vm, call: &Call) -> Reply {
    let placement = destination(cloud, vm, call, call.flag(2)?, call.int_or(3, -1)?)?;
    let networks = cloud.parse(call.string_or_empty(4)?)?.take_vectors("NIC");
    if !matches!(
        vm.state,
        State::Pending | State::Hold | State::Stopped | State::Undeployed
    ) {
        return Err(Failure::action(format!(
            "Deploy action is not available for state {}",
            vm.state
        )));
    }
    vm.deploy(cloud, placement, &networks)
        .map_err(Failure::action)?;
    Ok(vm.id().into())
}

fn recover(cloud: &mut Cloud, vm: &mut Vm, call: &Call) -> Reply {
    const FAILURE: i32 = 0;
    const SUCCESS: i32 = 1;
    const RETRY: i32 = 2;
    const DELETE: i32 = 3;
    const RECREATE: i32 = 4;
    const DELETE_RECORD: i32 = 5;
    match (call.int(1)?, vm.interrupted) {
        (DELETE | DELETE_RECORD, _) => _ = delete(cloud, vm, call),
        (RECREATE, _) if vm.state != State::Done => {
            vm.history.note(Action::DeleteRecreate, call.into());
            vm.pass(
                cloud,
                State::CleanupResubmit,
                DriverAction::Epilog,
                |cloud, vm, _| {
                    vm.leave_host(cloud, State::Pending);
                    vm.submit(cloud);
                },
            );
        }
        (RETRY, Some(stage)) => vm.begin(cloud, stage),
        (SUCCESS, Some(stage)) => vm.complete(cloud, stage),
        (outcome @ (FAILURE | SUCCESS | RETRY), _) if vm.state.is_active() => {
            if let Some(then) = vm.awaiting.0.take_if(|_| outcome != RETRY) {
                then(cloud, vm, outcome == SUCCESS);
            }
        }
        (FAILURE..=RECREATE, _) => return Err(vm.wrong_state("perform a recover operation on")),
        _ => return Err(Failure::action("Wrong recovery operation code")),
    }
    Ok(vm.id().into())
}
