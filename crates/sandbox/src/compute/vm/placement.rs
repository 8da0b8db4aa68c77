//! Where a VM may run, what it takes of its host, and the scheduler that chooses.

use std::collections::{BTreeMap, BTreeSet};

use super::history::Placement;
use super::{State, Vm, capacity, edit, expression, nic, pci};
use crate::cloud::{Cloud, Id, Object, Right, Session, View, dated, id_list};
use crate::compute::image::Phase;
use crate::compute::network::{self, Network};
use crate::platform::{self, Datastore, DatastoreType, Host};
use crate::template::Vector;
use crate::xml::{Element, Xml};
use crate::{DriverAction, Version};

const MONITORED: i32 = 2;

#[derive(Clone, Default)]
pub struct HostUsage {
    /// In hundredths of a CPU.
    pub cpu: i64,
    /// In KiB.
    pub memory: i64,
    pub vms: BTreeSet<Id>,
    /// The VM that has each PCI device, by its ADDRESS.
    pub pci: BTreeMap<String, Id>,
}

impl Vm {
    pub(super) fn occupy(&mut self, cloud: &mut Cloud, host: Id) {
        self.vacate(cloud);
        let (usage, (cpu, memory)) = (
            cloud.compute.host_usage.entry(host).or_default(),
            self.demand(),
        );
        (usage.cpu, usage.memory) = (
            usage.cpu.saturating_add(cpu),
            usage.memory.saturating_add(memory),
        );
        usage.vms.insert(self.id());
        usage.pci.extend(
            self.template
                .vectors("PCI")
                .map(|device| (device.text("ADDRESS").into(), self.id())),
        );
        self.host = Some(host);
    }

    pub(super) fn vacate(&mut self, cloud: &mut Cloud) {
        if let Some(usage) = self
            .host
            .take()
            .and_then(|host| cloud.compute.host_usage.get_mut(&host))
        {
            let (cpu, memory) = self.demand();
            (usage.cpu, usage.memory) = (
                usage.cpu.saturating_sub(cpu),
                usage.memory.saturating_sub(memory),
            );
            usage.vms.remove(&self.id());
            usage.pci.retain(|_, vm| *vm != self.id());
        }
    }

    /// The first state of a new VM, which waits for its images, its owner or the scheduler.
    pub(super) fn await_placement(&mut self, cloud: &mut Cloud) {
        if self.image_phases(cloud).any(|phase| phase == Phase::Error) {
            self.enter(State::CloningFailure);
        } else if self.image_phases(cloud).any(|phase| phase == Phase::Locked) {
            self.enter(State::Cloning);
        } else if self.template.is_yes("SUBMIT_ON_HOLD") {
            self.enter(State::Hold);
        } else {
            self.submit(cloud);
        }
    }

    /// Hands the VM to the scheduler.
    pub(super) fn submit(&mut self, cloud: &mut Cloud) {
        self.enter(State::Pending);
        schedule(cloud, self.id(), self.epoch);
    }

    /// The clusters that hold all its images and networks; none if it has neither.
    fn clusters(&self) -> Option<BTreeSet<Id>> {
        let devices = self
            .template
            .vectors("DISK")
            .filter(|disk| disk.get("IMAGE_ID").is_some())
            .chain(self.nics());
        devices
            .filter_map(|device| device.get("CLUSTER_ID"))
            .map(id_list)
            .reduce(|all, next| &all & &next)
    }
}

pub fn has_room(cloud: &Cloud, host: Id, (cpu, memory): (i64, i64)) -> bool {
    let (used_cpu, used_memory) = cloud
        .compute
        .host_usage
        .get(&host)
        .map_or((0, 0), |usage| (usage.cpu, usage.memory));
    let (max_cpu, max_memory) = cloud
        .platform
        .hosts
        .get(host)
        .map_or((0, 0), |host| host.capacity(cloud));
    used_cpu.saturating_add(cpu) <= max_cpu && used_memory.saturating_add(memory) <= max_memory
}

/// Writes the AUTOMATIC_ requirements, from the clusters of the VM's images and networks.
pub fn derive_requirements(cloud: &Cloud, vm: &mut Vm) -> Result<(), String> {
    let mut for_host = Vec::new();
    if let Some(clusters) = vm.clusters() {
        if clusters.is_empty() {
            return Err("Incompatible clusters in the VM's disks and NICs".into());
        }
        let any = |test: &str| {
            format!(
                "({})",
                clusters
                    .iter()
                    .map(|id| format!("{test} {id}"))
                    .collect::<Vec<_>>()
                    .join(" | ")
            )
        };
        for_host.push(any("CLUSTER_ID ="));
        let in_clusters = any("\"CLUSTERS/ID\" @>");
        let transfer = vm
            .template
            .get("TM_MAD_SYSTEM")
            .map(|driver| format!(" & (TM_MAD = \"{driver}\")"));
        vm.template.set(
            "AUTOMATIC_DS_REQUIREMENTS",
            format!("{in_clusters}{}", transfer.unwrap_or_default()),
        );
        vm.template.set("AUTOMATIC_NIC_REQUIREMENTS", in_clusters);
    }
    if cloud.is_v6() {
        for_host.push("!(PUBLIC_CLOUD = YES)".into());
    }
    for_host.push(format!(
        "{}(PIN_POLICY = PINNED)",
        if capacity::is_pinned(&vm.template) {
            ""
        } else {
            "!"
        }
    ));
    let features = vm
        .template
        .vector("CPU_MODEL")
        .and_then(|model| model.filled("FEATURES"));
    for_host.extend(
        features
            .iter()
            .flat_map(|list| list.split(','))
            .map(|feature| format!("(KVM_CPU_FEATURES = \"*{feature}*\")")),
    );
    vm.template
        .set("AUTOMATIC_REQUIREMENTS", for_host.join(" & "));
    Ok(())
}

/// An object as the scheduler reads it.
pub fn describe<T: Object>(cloud: &Cloud, object: &T) -> Option<Element> {
    let view = View {
        cloud,
        session: &Session::oneadmin(),
        listing: true,
        decrypt: false,
    };
    Element::parse(&Xml::document(T::KIND.element(), |xml| {
        object.write(&view, xml)
    }))
    .ok()
}

fn meets<T: Object>(cloud: &Cloud, object: &T, requirements: &str) -> bool {
    requirements.is_empty() || expression::holds(requirements, describe(cloud, object).as_slice())
}

pub fn system_datastores<'a>(
    cloud: &'a Cloud,
    host: &'a Host,
) -> impl Iterator<Item = &'a Datastore> {
    let usable = |datastore: &&Datastore| {
        datastore.kind == DatastoreType::System
            && datastore.enabled
            && datastore.clusters.contains(&host.cluster)
    };
    cloud.platform.datastores.iter().filter(usable)
}

pub fn place(host: &Host, datastore: &Datastore, by_scheduler: bool) -> Placement {
    Placement {
        host: host.meta.id,
        hostname: host.meta.name.clone(),
        cluster: host.cluster,
        vm_mad: host.vm_mad.clone(),
        datastore: datastore.meta.id,
        tm_mad: datastore.meta.template.text("TM_MAD").into(),
        by_scheduler,
    }
}

/// Tries to place a pending VM, again and again until it is placed or its state changes.
fn schedule(cloud: &mut Cloud, id: Id, epoch: u64) {
    cloud.drive(DriverAction::Schedule, move |cloud, works| {
        edit(cloud, id, |cloud, vm| {
            if vm.epoch != epoch {
                return;
            }
            if !cloud.attempt(DriverAction::Dispatch) {
                vm.meta.template.set("SCHED_MESSAGE", round_is_full(cloud));
                return cloud.retry_later(move |cloud| schedule(cloud, id, epoch));
            }
            let choice = if works {
                choose(cloud, vm)
            } else {
                Err("No hosts enabled to run VMs".into())
            };
            match choice.and_then(|(placement, networks)| vm.deploy(cloud, placement, &networks)) {
                Ok(()) => _ = vm.meta.template.remove("SCHED_MESSAGE"),
                Err(reason) => {
                    vm.meta.template.set(
                        "SCHED_MESSAGE",
                        dated(&format!("Cannot dispatch VM: {reason}")),
                    );
                    cloud.retry_later(move |cloud| schedule(cloud, id, epoch));
                }
            }
        });
    });
}

/// What the scheduler says of a VM that it has put off to its next round.
pub fn round_is_full(cloud: &Cloud) -> String {
    dated(match cloud.options.version {
        Version::V6_10 => {
            "Cannot dispatch VM to any Host. Possible reasons: Not enough capacity in Host or System DS, dispatch limit reached, or limit of free leases reached."
        }
        Version::V7_4 => "[HOST] Dispatch limit reached on hosts: 0",
    })
}

/// A place for the VM, and a network for each of its automatic NICs.
pub fn choose(cloud: &Cloud, vm: &Vm) -> Result<(Placement, Vec<Vector>), String> {
    let owner = platform::session_of(cloud, vm.meta.uid).ok_or("Its owner does not exist")?;
    let mut hosts: Vec<&Host> = cloud
        .platform
        .hosts
        .iter()
        .filter(|host| host.state == MONITORED && Some(host.meta.id) != vm.host)
        .collect();
    if hosts.is_empty() {
        return Err("No hosts enabled to run VMs".into());
    }
    hosts.retain(|host| cloud.allows(&owner, Right::Manage, &host.target(cloud)));
    if hosts.is_empty() {
        return Err("User is not authorized to use any host".into());
    }
    hosts.retain(|host| suits(cloud, vm, host));
    if hosts.is_empty() {
        return Err("No host meets SCHED_REQUIREMENTS".into());
    }
    let wanted = vm.meta.template.text("SCHED_DS_REQUIREMENTS");
    let fitting = hosts.into_iter().find_map(|host| {
        let datastore =
            system_datastores(cloud, host).find(|datastore| meets(cloud, *datastore, wanted))?;
        let unresolved = vm
            .nics()
            .filter(|nic| nic::is_automatic(nic) && nic.get("NETWORK_ID").is_none());
        let networks = unresolved
            .map(|nic| choose_network(cloud, &owner, host, nic))
            .collect::<Option<_>>()?;
        Some((place(host, datastore, true), networks))
    });
    fitting.ok_or_else(|| {
        "No system datastore meets SCHED_DS_REQUIREMENTS, or no network those of a NIC".into()
    })
}

fn suits(cloud: &Cloud, vm: &Vm, host: &Host) -> bool {
    let host_of = |other| cloud.compute.vms.get(other)?.host;
    let in_group = vm.template.vector("VMGROUP").and_then(|membership| {
        let group = cloud
            .compute
            .vm_groups
            .get(membership.number("VMGROUP_ID")?)?;
        Some(group.admits(membership.text("ROLE"), host.meta.id, host_of))
    });
    let requirements = vm.meta.template.text("SCHED_REQUIREMENTS");
    let subjects = || {
        let cluster = cloud
            .platform
            .clusters
            .get(host.cluster)
            .and_then(|cluster| describe(cloud, cluster));
        describe(cloud, host)
            .into_iter()
            .chain(cluster)
            .collect::<Vec<_>>()
    };
    in_group.unwrap_or(true)
        && vm
            .clusters()
            .is_none_or(|clusters| clusters.contains(&host.cluster))
        && capacity::is_pinned(&vm.template)
            == host
                .meta
                .template
                .text("PIN_POLICY")
                .eq_ignore_ascii_case("pinned")
        && has_room(cloud, host.meta.id, vm.demand())
        && pci::assign(cloud, host, vm.template.vectors("PCI")).is_some()
        && (requirements.is_empty() || expression::holds(requirements, &subjects()))
}

fn choose_network(cloud: &Cloud, owner: &Session, host: &Host, nic: &Vector) -> Option<Vector> {
    let usable = |network: &&Network| {
        network.state == network::State::Ready
            && network.clusters.contains(&host.cluster)
            && network.ranges.iter().any(|range| !range.is_full())
            && cloud.allows(owner, Right::Use, &network.target(cloud))
            && meets(cloud, *network, nic.text("SCHED_REQUIREMENTS"))
    };
    let mut choice = nic.only(&["NIC_ID"]);
    choice.set(
        "NETWORK_ID",
        cloud.compute.networks.iter().find(usable)?.meta.id,
    );
    Some(choice)
}
