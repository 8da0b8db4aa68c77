//! Moving a VM to another host or datastore, on request or by the scheduler.

use super::State::{
    Migrate, Poweroff, PrologMigratePoweroff, PrologMigrateSuspend, Running, SaveMigrate, Suspended,
};
use super::history::Placement;
use super::{Action, Requester, Vm, actions, capacity, edit, method, placement};
use crate::DriverAction;
use crate::cloud::{Call, Cloud, Failure, Id, Methods, Reply, Right, dated};

pub fn register(methods: &mut Methods) {
    method(methods, "migrate", Right::Admin, migrate);
}

fn migrate(cloud: &mut Cloud, vm: &mut Vm, call: &Call) -> Reply {
    let (live, datastore) = (call.bool(2)?, call.int_or(4, -1)?);
    let Some(from) = vm.history.last().map(|record| record.placement.clone()) else {
        return Err(vm.wrong_state("migrate"));
    };
    let datastore = if datastore == -1 {
        from.datastore
    } else {
        datastore
    };
    let enforces = call.flag(3)? && call.int(1)? != from.host;
    let to = actions::destination(cloud, vm, call, enforces, datastore)?;
    let refusal = if (from.host, from.datastore) == (to.host, to.datastore) {
        format!(
            "VM is already running on host [{}] and datastore [{}]",
            to.host, to.datastore
        )
    } else if live && capacity::is_pinned(&vm.template) {
        "VM with a pinned NUMA topology cannot be live-migrated".into()
    } else if live && from.host != to.host && from.datastore != to.datastore {
        "Cannot live migrate host and datastore at the same time.".into()
    } else if vm.template.contains("PCI") && vm.state != Poweroff {
        format!(
            "Cannot migrate VM [{}], use poweroff or poweroff-hard flag for migrating a VM with PCI devices",
            vm.id()
        )
    } else if from.tm_mad != to.tm_mad {
        "Cannot migrate to a system datastore with a different driver".into()
    } else {
        vm.move_to(cloud, to, live, call.into())?;
        return Ok(vm.id().into());
    };
    Err(Failure::action(refusal))
}

impl Vm {
    fn move_to(
        &mut self,
        cloud: &mut Cloud,
        to: Placement,
        live: bool,
        requester: Requester,
    ) -> Result<(), Failure> {
        let routes = [
            (Running, if live { Migrate } else { SaveMigrate }),
            (Poweroff, PrologMigratePoweroff),
            (Suspended, PrologMigrateSuspend),
        ];
        let through = self.route(&routes, "migrate")?;
        self.is_to_move = false;
        self.history.note(
            if live {
                Action::LiveMigrate
            } else {
                Action::Migrate
            },
            requester,
        );
        self.detour(cloud, through, DriverAction::Migrate, |cloud, vm, works| {
            if !works {
                return vm.history.retract();
            }
            vm.lose_snapshots(cloud);
            vm.occupy(cloud, to.host);
            vm.history.begin(to);
            if vm.state == Running {
                vm.history.edit(|record| record.running.open());
            }
        });
        Ok(())
    }

    pub(super) fn reschedule(&mut self, cloud: &mut Cloud) {
        self.is_to_move = true;
        let id = self.id();
        cloud.later(move |cloud| try_to_move(cloud, id));
    }
}

/// Unlike the scheduler, this takes a refusal as final.
fn try_to_move(cloud: &mut Cloud, id: Id) {
    edit(cloud, id, |cloud, vm| {
        if !vm.is_to_move {
            return;
        }
        if !cloud.attempt(DriverAction::Dispatch) {
            let message = placement::round_is_full(cloud);
            vm.meta.template.set("SCHED_MESSAGE", message);
            return cloud.retry_later(move |cloud| try_to_move(cloud, id));
        }
        match placement::choose(cloud, vm) {
            Ok((to, _)) => _ = vm.move_to(cloud, to, false, Requester::SERVER),
            Err(reason) => vm.meta.template.set(
                "SCHED_MESSAGE",
                dated(&format!("Cannot dispatch VM: {reason}")),
            ),
        }
    });
}
