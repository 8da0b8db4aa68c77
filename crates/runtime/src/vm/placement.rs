//! Putting a VM on a chosen host, and moving it to another.

use opennebula_client::{
    Client, DatastoreId, HostId, HostState, Object, Progress, Template, VmId, VmState, kind,
};

use super::device::{is_automatic, source_of};
use super::power::wait_until_booted;
use super::state::{Power, Vm};
use super::transition::{Transition, wait_until_at_rest};
use crate::text::is_yes;
use crate::{Error, Result, conditions};

/// Where a VM is to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Destination {
    /// The host.
    pub host: HostId,
    /// The system datastore. With none, a VM keeps the one that it has, and a new VM gets the server's choice.
    pub datastore: Option<DatastoreId>,
}

impl Destination {
    /// Where the VM is; none if it is on no host.
    pub fn of(vm: &Vm) -> Option<Self> {
        let stay = vm.last_history()?;
        match vm.state() {
            VmState::Active | VmState::Poweroff | VmState::Suspended => Some(Self {
                host: stay.host_id,
                datastore: stay.datastore_id,
            }),
            _ => None,
        }
    }

    fn is_met_by(self, place: Self) -> bool {
        self.host == place.host && (self.datastore.is_none() || self.datastore == place.datastore)
    }
}

/// The server writes the new place into the history before it starts to move the VM, and dates that only then.
pub(crate) fn has_left_for_last_place(vm: &Vm) -> bool {
    let last = vm.xml().all("HISTORY_RECORDS/HISTORY").last();
    last.and_then(|record| record.parsed::<i64>("STIME")) > Some(0)
}

/// Runs a VM that is on hold, undeployed or stopped at `destination`, without the scheduler.
pub async fn deploy(client: &Client, id: VmId, destination: Destination) -> Result<Vm> {
    let vm = wait_until_at_rest(client, id).await?;
    if vm
        .nics()
        .any(|nic| is_automatic(nic) && source_of(nic).is_none())
    {
        return Err(Error::invalid(
            "It has a NIC whose network the scheduler is to choose, so the scheduler must choose its host too.",
        ));
    }
    wait_for_first_report(client, destination.host).await?;
    let has_arrived =
        |client: Client| async move { Ok(Destination::of(&client.info(id).await?).map(drop)) };
    let write = || client.vm_deploy(id, destination.host, destination.datastore);
    client.once(write, has_arrived).await?;
    wait_until_booted(client, id).await
}

/// A new host has no room until it has reported. Whatever else is wrong with it, the server says better.
async fn wait_for_first_report(client: &Client, host: HostId) -> Result<()> {
    let has_room = |seen: Option<&Object<kind::Host>>| match conditions::host_monitored(seen) {
        Progress::Pending(_) if seen.is_some_and(|it| it.state() == HostState::Offline) => {
            Progress::Done(())
        }
        pending @ Progress::Pending(_) => pending,
        _ => Progress::Done(()),
    };
    match client.wait(host, "to be monitored", has_room).await {
        Err(error) if error.is_unauthorized() => Ok(()),
        outcome => Ok(outcome?),
    }
}

/// How a running VM gets to another place. The text completes "because …".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// The guest keeps running.
    Live,
    /// Its memory is saved, and it goes on from there once it has arrived.
    Paused(&'static str),
    /// The caller has to power it off first.
    Off(&'static str),
}

/// A move that is yet to be made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Migration {
    from: Destination,
    to: Destination,
    method: Method,
}

impl Migration {
    /// The least disruptive way to `to`; none if the VM is there already, or on no host.
    pub async fn plan(client: &Client, vm: &Vm, to: Destination) -> Result<Option<Self>> {
        let Some(from) = Destination::of(vm).filter(|from| !to.is_met_by(*from)) else {
            return Ok(None);
        };
        let mut migration = Self {
            from,
            to,
            method: Method::Live,
        };
        let record = vm.xml().all("HISTORY_RECORDS/HISTORY").last();
        let driver = |key| record.and_then(|record| record.field(key));
        let pin_policy = vm.field("TEMPLATE/TOPOLOGY/PIN_POLICY").unwrap_or("NONE");
        migration.method = if vm.template.contains("PCI") {
            Method::Off("a VM with PCI devices moves only while it is off")
        } else if driver("VM_MAD") == Some("lxc") {
            Method::Off("a container moves only while it is off")
        } else if vm
            .disks()
            .any(|disk| disk.get("TYPE") == Some("FILESYSTEM"))
        {
            Method::Off("a VM with a shared file system moves only while it is off")
        } else if !pin_policy.eq_ignore_ascii_case("NONE") {
            Method::Paused("its CPUs are pinned")
        } else if !migration.changes_datastore() {
            Method::Live
        } else if !moves_disks_live(
            &*client.configuration().await?,
            driver("VM_MAD"),
            driver("TM_MAD"),
        ) {
            Method::Paused("its drivers cannot move the disks of a running VM")
        } else if from.host != to.host && !is_in_same_cluster(client, vm, to.host).await? {
            Method::Paused("it changes both its cluster and its datastore")
        } else {
            Method::Live
        };
        Ok(Some(migration))
    }

    /// Where it ends.
    pub fn destination(&self) -> Destination {
        self.to
    }

    /// How it goes if the VM is running.
    pub fn method(&self) -> Method {
        self.method
    }

    fn changes_datastore(&self) -> bool {
        self.to.datastore.is_some() && self.to.datastore != self.from.datastore
    }

    /// Moves the VM, which stays in its power state. `vm` is left as it was last seen.
    pub async fn run(&self, client: &Client, vm: &mut Vm) -> Result<()> {
        *vm = wait_until_at_rest(client, vm.id).await?;
        if let (Method::Off(reason), true) = (self.method, vm.is_running()) {
            return Err(Error::invalid(format!("It is running, and {reason}.")));
        }
        wait_for_first_report(client, self.to.host).await?;
        let is_live = self.method == Method::Live && vm.is_running();
        // The server does not change both in one live move.
        if is_live && self.changes_datastore() {
            move_to(
                client,
                vm,
                Destination {
                    datastore: None,
                    ..self.to
                },
                true,
            )
            .await?;
        }
        move_to(client, vm, self.to, is_live).await
    }
}

async fn move_to(client: &Client, vm: &mut Vm, to: Destination, is_live: bool) -> Result<()> {
    let (id, power) = (vm.id, Power::of(vm));
    let is_done = |now: &Vm| {
        Destination::of(now).is_some_and(|place| to.is_met_by(place))
            && has_left_for_last_place(now)
            && Power::of(now) == power
    };
    let write = || client.vm_migrate(id, to.host, is_live, to.datastore);
    *vm = Transition::queued("to migrate", &is_done)
        .run(client, id, write)
        .await?;
    Ok(())
}

/// OpenNebula 7 says so of the transfer driver, and 6.10 of the hypervisor's.
fn moves_disks_live(
    configuration: &Template,
    hypervisor: Option<&str>,
    transfer: Option<&str>,
) -> bool {
    let setting = |section, name, key| {
        let mut drivers = configuration.vectors(section);
        drivers.find(|driver| driver.get("NAME") == name)?.get(key)
    };
    setting("TM_MAD_CONF", transfer, "DS_LIVE_MIGRATE")
        .or(setting("VM_MAD", hypervisor, "DS_LIVE_MIGRATION"))
        .is_some_and(is_yes)
}

async fn is_in_same_cluster(client: &Client, vm: &Vm, host: HostId) -> Result<bool> {
    let host = match client.find(host).await {
        // The move itself is then refused, in better words.
        Err(error) if error.is_unauthorized() => None,
        found => found?,
    };
    let cluster = vm.last_history().and_then(|stay| stay.cluster_id);
    Ok(host.is_none_or(|host| host.cluster_id() == cluster))
}
