//! CPU, memory and topology, at creation and in a resize.

use super::{Action, State, Vm, method};
use crate::DriverAction;
use crate::cloud::{Call, Cloud, Failure, Methods, Reply, Right};
use crate::template::{Template, Vector};

pub fn register(methods: &mut Methods) {
    method(methods, "resize", Right::Manage, resize);
}

fn cpu(template: &Template) -> Option<f32> {
    template
        .number("CPU")
        .filter(|cpu: &f32| cpu.is_finite() && *cpu > 0.0)
}

fn positive(template: &Template, name: &str) -> Option<i64> {
    template.number(name).filter(|&number| number > 0)
}

impl Vm {
    /// What it takes of a host: hundredths of a CPU, and KiB of memory.
    pub fn demand(&self) -> (i64, i64) {
        let cpu = f64::from(cpu(&self.template).unwrap_or(0.0)) * 100.0;
        (
            cpu.round() as i64,
            positive(&self.template, "MEMORY")
                .unwrap_or(0)
                .saturating_mul(1024),
        )
    }
}

pub fn adopt(vm: &mut Vm) -> Result<(), String> {
    let (sent, template) = (&mut vm.meta.template, &mut vm.template);
    positive(sent, "MEMORY").ok_or("MEMORY attribute must be a positive integer value.")?;
    template.set(
        "CPU",
        cpu(sent).ok_or("CPU attribute must be a positive float or integer value.")?,
    );
    sent.remove("CPU");
    if !sent.text("VCPU").is_empty() {
        positive(sent, "VCPU").ok_or("VCPU attribute must be a positive integer value.")?;
    }
    for name in ["MEMORY", "MEMORY_MAX", "MEMORY_SLOTS", "VCPU", "VCPU_MAX"] {
        if let Some(number) = positive(sent, name) {
            sent.remove(name);
            template.set(name, number);
        }
    }
    Ok(())
}

fn shape(topology: &Vector) -> [i64; 3] {
    ["SOCKETS", "CORES", "THREADS"].map(|key| topology.number::<u16>(key).unwrap_or(0).into())
}

pub fn settle_topology(template: &mut Template) -> Result<(), &'static str> {
    let Some(mut topology) = template.vector("TOPOLOGY").cloned() else {
        return Ok(());
    };
    if template.contains("VCPU_MAX") {
        return Err("VM with TOPOLOGY does not support CPU hotplug (VCPU_MAX)");
    }
    let vcpu = positive(template, "VCPU").unwrap_or(1);
    let pinned = is_pinned(template);
    match shape(&topology) {
        [0, 0, 0] if !pinned => {
            _ = topology
                .set("SOCKETS", 1)
                .set("CORES", vcpu)
                .set("THREADS", 1)
        }
        shape if shape.contains(&0) && pinned => _ = topology.set_default("SOCKETS", 1),
        shape if shape.contains(&0) => {
            return Err(
                "Non-pinned VMs with a virtual topology needs to set  SOCKETS, CORES and THREADS numbers.",
            );
        }
        shape if shape.iter().product::<i64>() != vcpu => {
            return Err("Total threads per core and socket needs to match VCPU");
        }
        _ => {}
    }
    if pinned {
        template.set("CPU", vcpu);
    } else {
        topology.set("PIN_POLICY", "NONE");
    }
    template.set("VCPU", vcpu);
    template.set_vector("TOPOLOGY", topology);
    Ok(())
}

pub fn is_pinned(template: &Template) -> bool {
    let policy = template
        .vector("TOPOLOGY")
        .map_or("", |topology| topology.text("PIN_POLICY"));
    ["CORE", "THREAD", "SHARED"]
        .iter()
        .any(|pinned| policy.eq_ignore_ascii_case(pinned))
}

fn resize(cloud: &mut Cloud, vm: &mut Vm, call: &Call) -> Reply {
    use State::{Cloning, CloningFailure, Hold, Pending, Poweroff, Running, Undeployed};
    let (sent, enforce) = (
        cloud.parse(call.string(1)?)?,
        call.flag(2)? || !call.session.is_admin(),
    );
    if !matches!(
        vm.state,
        Pending | Hold | Cloning | CloningFailure | Undeployed | Poweroff | Running
    ) {
        return Err(Failure::action(format!(
            "Cannot resize a VM in state {}",
            vm.state
        )));
    }
    if vm.state == Running && is_pinned(&vm.template) {
        return Err(Failure::action("Cannot resize a pinned VM"));
    }
    if vm.state == Running && !cloud.hypervisor_can(vm.hypervisor(), "LIVE_RESIZE") {
        return Err(Failure::action(format!(
            "Hotplug resize not supported by driver {}",
            vm.hypervisor()
        )));
    }
    let resized = resized(&vm.template, &sent).map_err(Failure::action)?;
    let old = vm.swap_capacity(cloud, resized);
    if enforce
        && vm
            .host
            .is_some_and(|host| !super::placement::has_room(cloud, host, (0, 0)))
    {
        vm.swap_capacity(cloud, old);
        return Err(Failure::action("Not enough capacity in the host"));
    }
    vm.record_change(Action::Resize, call);
    if vm.state == Running {
        vm.detour(
            cloud,
            State::HotplugResize,
            DriverAction::Resize,
            |cloud, vm, works| {
                // The driver sets the memory first and never puts it back, and leaves the CPU share alone.
                let taken: &[&str] = if works {
                    &["MEMORY", "VCPU"]
                } else {
                    &["MEMORY"]
                };
                vm.guest.capacity.merge(vm.template.clone().move_out(taken));
                if !works {
                    vm.swap_capacity(cloud, old);
                }
            },
        );
    }
    Ok(vm.id().into())
}

/// The maxima are neither changed nor enforced.
fn resized(old: &Template, sent: &Template) -> Result<Template, &'static str> {
    let mut template = old.clone();
    if let Some(cpu) = cpu(sent) {
        template.set("CPU", cpu);
    }
    for name in ["MEMORY", "VCPU"] {
        if let Some(number) = positive(sent, name) {
            template.set(name, number);
        }
    }
    let vcpu = positive(&template, "VCPU").unwrap_or(1);
    if let Some(topology) = template.vector_mut("TOPOLOGY")
        && let [sockets @ (1..), (1..), threads @ (1..)] = shape(topology)
    {
        if vcpu % (sockets * threads) != 0 {
            return Err("new VCPU is not multiple of the total number of threads");
        }
        topology.set("CORES", vcpu / (sockets * threads));
    }
    settle_topology(&mut template)?;
    Ok(template)
}

impl Vm {
    /// Takes the capacity of `other`, and gives back the former one.
    fn swap_capacity(&mut self, cloud: &mut Cloud, mut other: Template) -> Template {
        let host = self.host;
        self.vacate(cloud);
        let former = self
            .template
            .move_out(&["CPU", "MEMORY", "VCPU", "TOPOLOGY"]);
        self.template
            .merge(other.move_out(&["CPU", "MEMORY", "VCPU", "TOPOLOGY"]));
        if let Some(host) = host {
            self.occupy(cloud, host);
        }
        former
    }
}
