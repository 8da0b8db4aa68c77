//! What a VM really has and hears, which its record does not show.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{State, Vm, edit};
use crate::DriverAction;
use crate::cloud::{Cloud, Id};
use crate::template::Template;
use crate::xml::Xml;

/// A VM as its host and its guest have it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Guest {
    /// Its share of the host's CPUs, which only a boot changes.
    pub cpu: f64,
    /// Its virtual CPUs.
    pub vcpu: u32,
    /// Its memory in MB.
    pub memory: u64,
    /// The IDs of the disks that the guest has.
    pub disks: Vec<u32>,
    /// The IDs of the NICs that the guest has.
    pub nics: Vec<u32>,
    /// How often it has really rebooted.
    pub reboots: u32,
    /// How often its host has cut its power, in place of a graceful shutdown.
    pub power_cuts: u32,
    /// Whether a failed change of rules has left it without a firewall.
    pub is_open: bool,
}

#[derive(Clone, Default)]
pub struct GuestState {
    /// The time from which it answers.
    ready_at: Duration,
    pub capacity: Template,
    /// The devices that it was asked for while deaf, by their vectors' names and IDs. It drops them once it hears.
    asked_for: BTreeSet<(&'static str, Id)>,
    reboots: u32,
    power_cuts: u32,
    pub is_open: bool,
}

impl Vm {
    /// Starts the guest with what the record says.
    pub(super) fn boot_guest(&mut self, cloud: &Cloud) {
        self.guest = GuestState {
            capacity: self.template.clone().move_out(&["CPU", "VCPU", "MEMORY"]),
            reboots: self.guest.reboots,
            power_cuts: self.guest.power_cuts,
            ..GuestState::default()
        };
        self.start_deaf_period(cloud);
    }

    fn start_deaf_period(&mut self, cloud: &Cloud) {
        let period = cloud.options.delays.get(&DriverAction::GuestBoot);
        self.guest.ready_at = cloud.uptime() + period.copied().unwrap_or_default();
    }

    fn hears(&self, cloud: &Cloud) -> bool {
        cloud.uptime() >= self.guest.ready_at && !cloud.will_fail(DriverAction::GuestBoot)
    }

    /// Nothing shows whether a guest took the request.
    pub(super) fn reboot_guest(&mut self, cloud: &Cloud, is_hard: bool) {
        if is_hard || self.hears(cloud) {
            self.guest.reboots += 1;
            self.start_deaf_period(cloud);
        }
    }

    /// What decides how a graceful shutdown ends.
    pub(super) fn press_power_button(&mut self, cloud: &Cloud) -> DriverAction {
        if self.hears(cloud) {
            return DriverAction::Shutdown;
        }
        self.guest.power_cuts += 1;
        DriverAction::ShutdownTimeout
    }

    /// Asks a running guest for a device, and returns what decides how the detach ends.
    pub(super) fn ask_for(
        &mut self,
        cloud: &mut Cloud,
        device: (&'static str, Id),
        detach: DriverAction,
    ) -> DriverAction {
        if !self.hears(cloud) {
            self.guest.asked_for.insert(device);
        }
        if self.guest.asked_for.contains(&device) && !cloud.will_fail(DriverAction::Unplug) {
            cloud.failing_once.push(DriverAction::Unplug);
        }
        cloud.unplugging(detach)
    }

    /// Only a VM's own `info` carries this.
    pub(super) fn write_monitoring(&self, cloud: &Cloud, xml: &mut Xml) {
        if !self.state.is_wired() {
            xml.empty("MONITORING");
            return;
        }
        xml.element("MONITORING", |xml| {
            if !cloud.asks_guest_agents {
                xml.cdata("VM_QEMU_PING", "QEMU Guest Agent monitoring disabled");
                return;
            }
            // A link-local address comes before the network is set up.
            let mut addresses = vec!["fe80::1"];
            if self.hears(cloud) {
                addresses.extend(self.nics().filter_map(|nic| nic.filled("IP")));
            }
            xml.cdata("GUEST_IP_ADDRESSES", addresses.join(","));
        });
    }
}

pub fn inspect_guest(cloud: &Cloud, id: Id) -> Option<Guest> {
    let vm = cloud.compute.vms.get(id).filter(|vm| vm.host.is_some())?;
    let guest = &vm.guest;
    let devices = |name: &'static str| {
        let ids = vm.template.vectors(name);
        ids.filter_map(|device| device.number::<Id>(&format!("{name}_ID")))
            .filter(|id| !(vm.hears(cloud) && guest.asked_for.contains(&(name, *id))))
            .map(Id::cast_unsigned)
            .collect()
    };
    Some(Guest {
        cpu: guest.capacity.number("CPU")?,
        vcpu: guest.capacity.number("VCPU").unwrap_or(1),
        memory: guest.capacity.number("MEMORY")?,
        disks: devices("DISK"),
        nics: devices("NIC"),
        reboots: guest.reboots,
        power_cuts: guest.power_cuts,
        is_open: guest.is_open,
    })
}

pub fn halt_guest(cloud: &mut Cloud, id: Id) {
    cloud.drive(DriverAction::MonitorVm, move |cloud, works| {
        edit(cloud, id, |cloud, vm| {
            if works && vm.state == State::Running {
                vm.history.edit(|record| record.running.close());
                vm.lose_snapshots(cloud);
                vm.enter(State::Poweroff);
            }
        });
    });
}
