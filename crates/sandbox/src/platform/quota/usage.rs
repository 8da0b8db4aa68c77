//! What counts against a quota.

use std::collections::BTreeMap;

use super::Holder;
use super::limits::Subject;
use crate::cloud::{Cloud, Id};
use crate::compute::vm::State;
use crate::compute::{Image, Network, Vm};
use crate::template::{Template, Vector};

pub const ALLOCATED: [&str; 5] = ["VMS", "CPU", "MEMORY", "PCI_DEV", "PCI_NIC"];
pub const RUNNING: [&str; 5] = [
    "RUNNING_VMS",
    "RUNNING_CPU",
    "RUNNING_MEMORY",
    "RUNNING_PCI_DEV",
    "RUNNING_PCI_NIC",
];

/// Amounts that are in use, or that a call asks for.
///
/// A VM that has been placed counts twice: among all VMs, and under its own cluster.
#[derive(Clone, Default)]
pub struct Usage(BTreeMap<Subject, BTreeMap<&'static str, f32>>);

impl Usage {
    pub fn of(cloud: &Cloud, holder: Holder) -> Self {
        let (mut usage, compute) = (Self::default(), &cloud.compute);
        for vm in compute.vms.iter().filter(|vm| holder.owns(&vm.meta)) {
            usage.add_vm(cloud, vm);
        }
        for image in compute
            .images
            .iter()
            .filter(|image| holder.owns(&image.meta))
        {
            usage.add_image(image);
        }
        for network in compute
            .networks
            .iter()
            .filter(|network| holder.owns(&network.meta))
        {
            usage.add_reservation(network);
        }
        for router in cloud
            .platform
            .routers
            .iter()
            .filter(|router| holder.owns(&router.meta))
        {
            usage.add_floating_addresses(cloud, router.meta.uid, &router.meta.template);
        }
        usage
    }

    pub fn subjects(&self) -> impl Iterator<Item = &Subject> {
        self.0.keys().filter(|subject| !subject.is_per_cluster())
    }

    pub fn get(&self, subject: &Subject, metric: &str) -> f32 {
        let amount = |subject: &Subject| {
            self.0
                .get(subject)
                .and_then(|amounts| amounts.get(metric))
                .copied()
                .unwrap_or(0.0)
        };
        match subject {
            Subject::Vms(clusters) if !clusters.is_empty() => clusters
                .iter()
                .map(|&cluster| amount(&Subject::Vms([cluster].into())))
                .sum(),
            _ => amount(subject),
        }
    }

    pub fn add(&mut self, subject: Subject, metric: &'static str, amount: f32) {
        let total = self
            .0
            .entry(subject)
            .or_default()
            .entry(metric)
            .or_default();
        // The server keeps two decimals between one addition and the next.
        *total = (((f64::from(*total) + f64::from(amount)) * 100.0).round() / 100.0) as f32;
    }

    pub fn add_for_vm(&mut self, cluster: Option<Id>, metric: &'static str, amount: f32) {
        self.add(Subject::ALL_VMS, metric, amount);
        if let Some(cluster) = cluster {
            self.add(Subject::Vms([cluster].into()), metric, amount);
        }
    }

    pub fn add_vm(&mut self, cloud: &Cloud, vm: &Vm) {
        if vm.state != State::Done {
            self.add_capacity(cluster_of(vm), &vm.template, ALLOCATED);
            if is_running(vm) {
                self.add_capacity(cluster_of(vm), &vm.template, RUNNING);
            }
            self.add_devices(cloud, vm.meta.uid, cluster_of(vm), &vm.template);
        }
    }

    pub fn add_capacity(
        &mut self,
        cluster: Option<Id>,
        template: &Template,
        metrics: [&'static str; 5],
    ) {
        let pci = |is_nic| {
            template
                .vectors("PCI")
                .filter(|device| (device.text("TYPE") == "NIC") == is_nic)
                .count() as f32
        };
        let amounts = [
            1.0,
            template.number("CPU").unwrap_or(0.0),
            template.number("MEMORY").unwrap_or(0.0),
            pci(false),
            pci(true),
        ];
        for (metric, amount) in metrics.into_iter().zip(amounts) {
            self.add_for_vm(cluster, metric, amount);
        }
    }

    /// The disks and NICs of a template, whose names are those of the user `uid`.
    pub fn add_devices(
        &mut self,
        cloud: &Cloud,
        uid: Id,
        cluster: Option<Id>,
        template: &Template,
    ) {
        for disk in template.vectors("DISK") {
            let image = Image::of_disk(cloud, disk, uid).ok().flatten();
            if let Some(image) = image {
                self.add(Subject::Image(image.meta.id), "RVMS", 1.0);
            }
            let size = disk
                .number("SIZE")
                .or(image.map(|image| image.size as f32))
                .unwrap_or(0.0);
            self.add_disk_space(
                cloud,
                cluster,
                image,
                size + disk.number("DISK_SNAPSHOT_TOTAL_SIZE").unwrap_or(0.0),
            );
        }
        let nics = template.vectors("NIC").chain(template.vectors("NIC_ALIAS"));
        self.add_leases(cloud, uid, nics.filter(|nic| !nic.is_yes("FLOATING_ONLY")));
    }

    /// A disk takes space where its datastore's driver puts the copy, if it makes one.
    pub fn add_disk_space(
        &mut self,
        cloud: &Cloud,
        cluster: Option<Id>,
        image: Option<&Image>,
        size: f32,
    ) {
        let target = image.and_then(|image| {
            let datastore = cloud.platform.datastores.get(image.datastore)?;
            Some((
                datastore.meta.template.text(if image.persistent {
                    "LN_TARGET"
                } else {
                    "CLONE_TARGET"
                }),
                image.datastore,
            ))
        });
        match target {
            None | Some(("SYSTEM", _)) => self.add_for_vm(cluster, "SYSTEM_DISK_SIZE", size),
            Some(("SELF", datastore)) => self.add(Subject::Datastore(datastore), "SIZE", size),
            Some(_) => {}
        }
    }

    pub fn add_floating_addresses(&mut self, cloud: &Cloud, uid: Id, template: &Template) {
        self.add_leases(
            cloud,
            uid,
            template
                .vectors("NIC")
                .filter(|nic| nic.is_yes("FLOATING_IP")),
        );
    }

    fn add_leases<'a>(&mut self, cloud: &Cloud, uid: Id, nics: impl Iterator<Item = &'a Vector>) {
        for network in nics.filter_map(|nic| Network::of_nic(cloud, nic, uid).ok()?) {
            self.add(Subject::Network(network.meta.id), "LEASES", 1.0);
        }
    }

    pub fn add_image(&mut self, image: &Image) {
        self.add(Subject::Datastore(image.datastore), "IMAGES", 1.0);
        self.add(
            Subject::Datastore(image.datastore),
            "SIZE",
            image.size as f32,
        );
    }

    /// A reservation's addresses are its owner's leases in the parent network.
    pub fn add_reservation(&mut self, network: &Network) {
        if let Some(parent) = network.parent {
            let size = network
                .ranges
                .iter()
                .filter_map(|range| range.attributes.number::<f32>("SIZE"))
                .sum();
            self.add(Subject::Network(parent), "LEASES", size);
        }
    }

    /// Only what counts in a cluster.
    pub fn per_cluster(mut self) -> Self {
        self.0.retain(|subject, _| subject.is_per_cluster());
        self
    }
}

pub fn cluster_of(vm: &Vm) -> Option<Id> {
    vm.history.last().map(|record| record.placement.cluster)
}

/// A VM that is pending or on hold counts as running.
pub fn is_running(vm: &Vm) -> bool {
    !matches!(
        vm.state,
        State::Poweroff | State::Suspended | State::Stopped | State::Undeployed | State::Done
    )
}
