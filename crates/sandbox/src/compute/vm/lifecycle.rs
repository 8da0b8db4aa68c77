//! The way from pending to running, and from running to wherever a VM comes to rest.

use super::configuration::FIRST_VNC_PORT;
use super::history::Placement;
use super::{Action, State, Vm, context, disk, nic, pci};
use crate::DriverAction;
use crate::cloud::{Cloud, now};
use crate::platform::{Host, quota};
use crate::template::Vector;

/// Where a VM comes from when it is deployed, or goes when it leaves its host.
#[derive(Clone, Copy)]
pub enum Storage {
    /// It is new, or is being terminated.
    None,
    Stopped,
    Undeployed,
}

/// A step whose failure leaves the VM in a failure state, from which it can be tried again.
#[derive(Clone, Copy)]
pub enum Stage {
    Prolog(Storage),
    Boot(Storage),
    Epilog(Storage),
}

impl Stage {
    /// The state while it lasts, and the state if it fails.
    fn states(self) -> (State, State) {
        match self {
            Self::Prolog(Storage::None) => (State::Prolog, State::PrologFailure),
            Self::Prolog(Storage::Stopped) => (State::PrologResume, State::PrologResumeFailure),
            Self::Prolog(Storage::Undeployed) => {
                (State::PrologUndeploy, State::PrologUndeployFailure)
            }
            Self::Boot(Storage::None) => (State::Boot, State::BootFailure),
            Self::Boot(Storage::Stopped) => (State::BootStopped, State::BootStoppedFailure),
            Self::Boot(Storage::Undeployed) => (State::BootUndeploy, State::BootUndeployFailure),
            Self::Epilog(Storage::None) => (State::Epilog, State::EpilogFailure),
            Self::Epilog(Storage::Stopped) => (State::EpilogStop, State::EpilogStopFailure),
            Self::Epilog(Storage::Undeployed) => {
                (State::EpilogUndeploy, State::EpilogUndeployFailure)
            }
        }
    }
}

impl Vm {
    /// Starts the VM in a place. Each of `networks` gives the NETWORK_ID for an automatic NIC_ID.
    pub(super) fn deploy(
        &mut self,
        cloud: &mut Cloud,
        placement: Placement,
        networks: &[Vector],
    ) -> Result<(), String> {
        let host = cloud
            .get::<Host>(placement.host)
            .map_err(|failure| failure.text().to_owned())?;
        let devices = pci::assign(cloud, host, self.template.vectors("PCI"))
            .ok_or("Unavailable PCI device.")?;
        quota::admit_to_cluster(cloud, self, placement.cluster)
            .map_err(|failure| failure.text().to_owned())?;
        for choice in networks {
            let Some(mut nic) = choice.number("NIC_ID").and_then(|id| self.nic(id)).cloned() else {
                continue;
            };
            if nic::is_automatic(&nic) && nic.get("NETWORK_ID").is_none() {
                nic.merge(choice.clone());
                nic::connect(cloud, self, &mut nic)?;
                if let Some(slot) = choice.number("NIC_ID").and_then(|id| self.nic(id)) {
                    *slot = nic;
                }
                nic::settle(cloud, self);
            }
        }
        self.template
            .vectors_mut("PCI")
            .zip(devices)
            .for_each(|(request, device)| *request = device);
        if let Some(datastore) = cloud.platform.datastores.get(placement.datastore) {
            self.template
                .vectors_mut("DISK")
                .for_each(|disk| disk::place_volatile(datastore, disk));
        }
        let port = FIRST_VNC_PORT + self.id() % (32768 - FIRST_VNC_PORT);
        self.template
            .vector_mut("GRAPHICS")
            .map(|graphics| graphics.set_default("PORT", port));
        self.template.set("TM_MAD_SYSTEM", &placement.tm_mad);
        let origin = match self.history.last().map(|record| record.action) {
            Some(Action::Stop) => Storage::Stopped,
            Some(Action::Undeploy | Action::UndeployHard) => Storage::Undeployed,
            _ => Storage::None,
        };
        self.occupy(cloud, placement.host);
        self.history.begin(placement);
        self.begin(cloud, Stage::Prolog(origin));
        Ok(())
    }

    pub(super) fn begin(&mut self, cloud: &mut Cloud, stage: Stage) {
        let action = match stage {
            Stage::Prolog(_) => {
                self.history.edit(|record| record.prolog.open());
                DriverAction::Prolog
            }
            Stage::Boot(_) => {
                self.history.edit(|record| record.running.open());
                context::refresh(cloud, self);
                DriverAction::Deploy
            }
            Stage::Epilog(_) => {
                // A VM that had left its host already has its times.
                if self.host.is_some() {
                    self.history.edit(|record| record.running.close());
                    self.history.edit(|record| record.epilog.open());
                }
                DriverAction::Epilog
            }
        };
        let (during, failed) = stage.states();
        self.pass(cloud, during, action, move |cloud, vm, works| {
            if works {
                vm.complete(cloud, stage);
            } else {
                vm.enter(failed);
                vm.interrupted = Some(stage);
            }
        });
    }

    pub(super) fn complete(&mut self, cloud: &mut Cloud, stage: Stage) {
        match stage {
            Stage::Prolog(origin) => {
                self.history.edit(|record| record.prolog.close());
                self.begin(cloud, Stage::Boot(origin));
            }
            Stage::Boot(_) => self.run(cloud),
            Stage::Epilog(Storage::None) => self.finish(cloud),
            Stage::Epilog(Storage::Stopped) => self.leave_host(cloud, State::Stopped),
            Stage::Epilog(Storage::Undeployed) => {
                self.release_port();
                self.leave_host(cloud, State::Undeployed);
            }
        }
    }

    fn release_port(&mut self) {
        if let Some(graphics) = self.template.vector_mut("GRAPHICS")
            && self.history.last().is_some()
        {
            graphics.remove("PORT");
        }
    }

    fn run(&mut self, cloud: &Cloud) {
        self.boot_guest(cloud);
        if let Some(record) = self.history.last() {
            self.deploy_id = format!("{}:{}:dummy", record.placement.hostname, self.meta.name);
        }
        // No guest runs here, so the sandbox reports for one that is asked to.
        if self
            .template
            .vector("CONTEXT")
            .is_some_and(|context| context.is_yes("REPORT_READY"))
        {
            self.meta.template.set("READY", "YES");
        }
        self.enter(State::Running);
    }

    /// Boots a VM that is powered off or suspended. If that fails, it is so again.
    pub(super) fn wake(&mut self, cloud: &mut Cloud, through: State) {
        self.history.resume();
        context::refresh(cloud, self);
        self.detour(cloud, through, DriverAction::Deploy, |cloud, vm, works| {
            if works {
                vm.run(cloud)
            } else {
                vm.history.edit(|record| record.running.close())
            }
        });
    }

    /// Halts a running VM and goes on with `then`. If that fails, it runs on.
    pub(super) fn halt(
        &mut self,
        cloud: &mut Cloud,
        through: State,
        action: DriverAction,
        then: impl FnOnce(&mut Cloud, &mut Self) + Send + 'static,
    ) {
        let action = match action {
            DriverAction::Shutdown => self.press_power_button(cloud),
            other => other,
        };
        self.pass(cloud, through, action, move |cloud, vm, works| {
            if !works {
                vm.history.retract();
                return vm.enter(State::Running);
            }
            vm.history.edit(|record| record.running.close());
            vm.lose_snapshots(cloud);
            then(cloud, vm);
        });
    }

    pub(super) fn leave_host(&mut self, cloud: &mut Cloud, state: State) {
        self.vacate(cloud);
        self.history.close();
        self.enter(state);
    }

    /// A VM that is done keeps its disks and addresses on record, but holds none of them.
    pub(super) fn finish(&mut self, cloud: &mut Cloud) {
        self.leave_host(cloud, State::Done);
        self.ended = now();
        self.release_port();
        self.scheduled.clear();
        self.release_resources(cloud);
    }

    pub(super) fn release_resources(&self, cloud: &mut Cloud) {
        for disk in self.template.vectors("DISK") {
            disk::record_growth(cloud, disk);
            disk::release(cloud, self, disk);
        }
        self.nics()
            .for_each(|nic| nic::disconnect(cloud, self.id(), nic));
        cloud
            .compute
            .security_groups
            .iter_mut()
            .for_each(|group| group.vms.leave(self.id()));
        cloud
            .compute
            .vm_groups
            .iter_mut()
            .for_each(|group| group.leave(self.id()));
    }
}
