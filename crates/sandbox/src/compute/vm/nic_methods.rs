//! The methods that plug, unplug and change NICs.

use super::{Action, Requester, State, Vm, check_device, context, edit, firewall, method, nic};
use crate::DriverAction;
use crate::cloud::{Call, Cloud, Failure, Id, Kind, Methods, Reply, Right, join_ids};
use crate::compute::SecurityGroup;
use crate::compute::network::{self, BANDWIDTH};
use crate::compute::rollout::Stage;
use crate::template::Vector;

const ROUTES: &[(State, State)] = &[
    (State::Running, State::HotplugNic),
    (State::Poweroff, State::HotplugNicPoweroff),
];

pub fn register(methods: &mut Methods) {
    method(methods, "attachnic", Right::Manage, |cloud, vm, call| {
        let sent = cloud.parse(call.string(1)?)?;
        refuse_router(vm)?;
        check_device(call, "NIC", &sent)?;
        let found = nic::KINDS
            .into_iter()
            .find_map(|kind| Some((kind, sent.vector(kind)?)));
        let (kind, new) = found
            .ok_or_else(|| Failure::action("Wrong format or missing NIC/NIC_ALIAS attribute"))?;
        nic::authorize(cloud, call.session, new)?;
        attach(cloud, vm, call, kind, new.clone())
    });
    method(methods, "detachnic", Right::Manage, |cloud, vm, call| {
        refuse_router(vm)?;
        detach(cloud, vm, call, call.int(1)?)
    });
    method(methods, "updatenic", Right::Manage, update);
    method(methods, "attachsg", Right::Manage, |cloud, vm, call| {
        change_group(cloud, vm, call, true)
    });
    method(methods, "detachsg", Right::Manage, |cloud, vm, call| {
        change_group(cloud, vm, call, false)
    });
}

pub fn attach_router_nic(cloud: &mut Cloud, call: &Call, id: Id, nic: Vector) -> Reply {
    edit(cloud, id, |cloud, vm| attach(cloud, vm, call, "NIC", nic))
        .unwrap_or_else(|| Err(Failure::missing(Kind::Vm, id)))
}

pub fn detach_router_nic(cloud: &mut Cloud, call: &Call, id: Id, nic: Id) -> Reply {
    edit(cloud, id, |cloud, vm| detach(cloud, vm, call, nic))
        .unwrap_or_else(|| Err(Failure::missing(Kind::Vm, id)))
}

fn refuse_router(vm: &Vm) -> Result<(), Failure> {
    if vm.template.contains("VROUTER_ID") {
        Err(Failure::action(
            "Action is not supported for virtual router VMs",
        ))
    } else {
        Ok(())
    }
}

fn attach(cloud: &mut Cloud, vm: &mut Vm, call: &Call, kind: &str, mut new: Vector) -> Reply {
    let through = vm.route(ROUTES, "add a new NIC to")?;
    new.set("ATTACH", "YES");
    let id = nic::add(cloud, vm, kind, new).map_err(Failure::action)?;
    if vm.state == State::Running {
        context::refresh(cloud, vm);
    }
    vm.record_change(
        if kind == "NIC" {
            Action::NicAttach
        } else {
            Action::AliasAttach
        },
        call,
    );
    plug(cloud, vm, through, DriverAction::AttachNic, id);
    Ok(vm.id().into())
}

fn detach(cloud: &mut Cloud, vm: &mut Vm, call: &Call, id: Id) -> Reply {
    let through = vm.route(ROUTES, "detach NIC from")?;
    let old = vm.nic(id).ok_or_else(|| {
        Failure::action(format!(
            "Could not detach NIC with NIC_ID {id}, it does not exist."
        ))
    })?;
    let is_alias = old.set("ATTACH", "YES").get("ALIAS_ID").is_some();
    vm.record_change(
        if is_alias {
            Action::AliasDetach
        } else {
            Action::NicDetach
        },
        call,
    );
    // An alias is no device, so the guest has no say.
    let action = match is_alias || vm.state != State::Running {
        true => DriverAction::DetachNic,
        false => vm.ask_for(cloud, ("NIC", id), DriverAction::DetachNic),
    };
    plug(cloud, vm, through, action, id);
    Ok(vm.id().into())
}

/// Carries out an attach or a detach. A VM that is powered off needs no driver for it.
fn plug(cloud: &mut Cloud, vm: &mut Vm, through: State, action: DriverAction, id: Id) {
    let finish = move |cloud: &mut Cloud, vm: &mut Vm, works: bool| {
        vm.nic(id).and_then(|nic| nic.remove("ATTACH"));
        if works != (action == DriverAction::AttachNic) {
            nic::remove(cloud, vm, id);
        }
    };
    if vm.state == State::Running {
        vm.detour(cloud, through, action, finish)
    } else {
        finish(cloud, vm, true)
    }
}

/// Only the bandwidth limits change, whatever is sent.
fn update(cloud: &mut Cloud, vm: &mut Vm, call: &Call) -> Reply {
    let (id, sent, merges) = (call.int(1)?, cloud.parse(call.string(2)?)?, call.merges(3)?);
    check_device(call, "NIC", &sent)?;
    let limits = sent
        .vector("NIC")
        .ok_or_else(|| Failure::action("Wrong format or missing NIC attribute"))?
        .only(BANDWIDTH);
    if vm.state == State::Done || vm.state.is_active() && vm.state != State::Running {
        return Err(vm.wrong_state("update NIC of"));
    }
    let nic = vm
        .nic(id)
        .ok_or_else(|| Failure::action(format!("NIC {id} does not exist")))?;
    let old = nic.clone();
    nic.retain(|key| merges || !BANDWIDTH.contains(&key));
    nic.merge(limits);
    let changed = BANDWIDTH.iter().filter(|key| nic.get(key) != old.get(key));
    let before: Vector = changed.map(|&key| (key, old.text(key))).collect();
    if !before.is_empty() && vm.state == State::Running {
        vm.note_nic_update(before);
        send_nics(
            cloud,
            vm,
            call.into(),
            old.number("NETWORK_ID").unwrap_or(-1),
        );
    }
    Ok(vm.id().into())
}

impl Vm {
    /// Keeps the old values of what its host has yet to change.
    fn note_nic_update(&mut self, before: Vector) {
        let mut pending = self
            .template
            .vector("VNET_UPDATE")
            .cloned()
            .unwrap_or_default();
        pending.merge(before);
        self.template.set_vector("VNET_UPDATE", pending);
    }
}

/// A failure does not undo the change.
fn send_nics(cloud: &mut Cloud, vm: &mut Vm, requester: Requester, network: Id) {
    vm.record_change(Action::NicUpdate, requester);
    vm.detour(
        cloud,
        State::HotplugNic,
        DriverAction::UpdateNic,
        move |cloud, vm, works| {
            if works {
                vm.template.remove("VNET_UPDATE");
            }
            network::take_answer(cloud, network, vm.id(), works);
        },
    );
}

/// Gives a VM's NICs each value that its network has changed, unless they have one of their own.
pub fn follow_network(cloud: &mut Cloud, vm: Id, id: Id) -> Stage {
    let stage = edit(cloud, vm, |cloud, vm| {
        let is_busy = vm.state.is_wired() && !matches!(vm.state, State::Running | State::Backup);
        if is_busy || vm.state.is_wiring() {
            return Stage::Failed;
        }
        if let Some(network) = cloud.compute.networks.get(id)
            && let Some(before) = network.meta.template.vector("VNET_UPDATE")
        {
            let nics = vm.template.vectors_mut("NIC");
            for nic in nics.filter(|nic| nic.number("NETWORK_ID") == Some(id)) {
                for (key, old) in before.iter() {
                    match network.attribute(nic.number("AR_ID"), key) {
                        _ if nic.get(key).is_some_and(|own| own != old) => {}
                        "" => _ = nic.remove(key),
                        new => _ = nic.set(key, new),
                    }
                }
            }
            vm.note_nic_update(before.clone());
        }
        if vm.state != State::Running || !vm.template.contains("VNET_UPDATE") {
            return Stage::Updated;
        }
        send_nics(cloud, vm, Requester::SERVER, id);
        Stage::Updating
    });
    stage.unwrap_or(Stage::Updated)
}

fn change_group(cloud: &mut Cloud, vm: &mut Vm, call: &Call, adds: bool) -> Reply {
    let (vm_id, id, group) = (vm.id(), call.int(1)?, call.int(2)?);
    if vm.state.is_wiring() {
        return Err(vm.wrong_state("change the security groups of"));
    }
    let nic = vm
        .nic(id)
        .ok_or_else(|| Failure::internal(format!("VM {vm_id} doesn't have NIC id {id}")))?;
    if adds && cloud.compute.security_groups.get(group).is_none() {
        return Err(Failure::action(format!(
            "Could not attach SG {group} to VM, SG does not exist"
        )));
    }
    if adds {
        cloud.authorize::<SecurityGroup>(call.session, Right::Use, group)?;
    }
    let mut groups = nic::groups_of(nic);
    if adds && !groups.insert(group) {
        return Err(Failure::action(format!(
            "VM {vm_id} SG {group} already in NIC {id}"
        )));
    }
    if !adds && !groups.remove(&group) {
        return Err(Failure::action(format!(
            "VM {vm_id} NIC {id} doesn't contain SG {group}"
        )));
    }
    nic.set("SECURITY_GROUPS", join_ids(groups));
    nic::settle(cloud, vm);
    // After a detach the group no longer lists the VM, so nothing shows when the host is done.
    let stage = firewall::send_rules(cloud, vm, group);
    if let Some(group) = cloud.compute.security_groups.get_mut(group) {
        group.vms.set(vm_id, stage);
    }
    Ok(vm_id.into())
}
