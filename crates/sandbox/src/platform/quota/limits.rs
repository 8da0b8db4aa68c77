//! The limits that an administrator sets.

use std::collections::{BTreeMap, BTreeSet};

use crate::cloud::{Cloud, Id, id_list, join_ids};
use crate::template::{Template, Vector};

/// In a user's or a group's entry: whatever the default quota says.
pub const DEFAULT: f32 = -1.0;
pub const UNLIMITED: f32 = -2.0;

/// What one entry of a quota is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Datastore(Id),
    Network(Id),
    /// The VMs in these clusters, or with none, all VMs.
    Vms(BTreeSet<Id>),
    Image(Id),
}

impl Subject {
    pub const ALL_VMS: Self = Self::Vms(BTreeSet::new());

    pub fn section(&self) -> &'static str {
        match self {
            Self::Datastore(_) => "DATASTORE",
            Self::Network(_) => "NETWORK",
            Self::Vms(_) => "VM",
            Self::Image(_) => "IMAGE",
        }
    }

    /// The key and the value that name the entry.
    pub fn identity(&self) -> Option<(&'static str, String)> {
        match self {
            Self::Datastore(id) | Self::Network(id) | Self::Image(id) => {
                Some(("ID", id.to_string()))
            }
            Self::Vms(clusters) => {
                if !clusters.is_empty() {
                    Some(("CLUSTER_IDS", join_ids(clusters)))
                } else {
                    None
                }
            }
        }
    }

    pub fn is_per_cluster(&self) -> bool {
        matches!(self, Self::Vms(clusters) if !clusters.is_empty())
    }

    /// In the order in which they are checked.
    pub fn metrics(&self, cloud: &Cloud) -> impl Iterator<Item = &'static str> + use<> {
        let metrics: &[_] = match self {
            Self::Datastore(_) => &["IMAGES", "SIZE"],
            Self::Network(_) => &["LEASES"],
            Self::Image(_) => &["RVMS"],
            Self::Vms(_) => &[
                "VMS",
                "RUNNING_VMS",
                "CPU",
                "RUNNING_CPU",
                "MEMORY",
                "RUNNING_MEMORY",
                "PCI_DEV",
                "RUNNING_PCI_DEV",
                "PCI_NIC",
                "RUNNING_PCI_NIC",
                "SYSTEM_DISK_SIZE",
            ],
        };
        let has_pci = !cloud.is_v6();
        metrics
            .iter()
            .copied()
            .filter(move |metric| has_pci || !metric.contains("PCI"))
    }
}

/// Entries in the order in which they were made. One that limits nothing is not kept.
#[derive(Clone, Default)]
pub struct Limits(Vec<(Subject, BTreeMap<&'static str, f32>)>);

impl Limits {
    pub fn subjects(&self) -> impl Iterator<Item = &Subject> {
        self.0.iter().map(|(subject, _)| subject)
    }

    pub fn get(&self, subject: &Subject, metric: &str) -> Option<f32> {
        self.0
            .iter()
            .find(|(other, _)| other == subject)?
            .1
            .get(metric)
            .copied()
    }

    /// Replaces each entry that the template names. `absent` is the value of a limit that is left out.
    pub fn apply(&mut self, cloud: &Cloud, template: &Template, absent: f32) -> Result<(), String> {
        for section in ["DATASTORE", "NETWORK", "IMAGE", "VM"] {
            for entry in template.vectors(section) {
                let malformed = || {
                    let pairs: Vec<_> = entry
                        .iter()
                        .map(|(key, value)| format!("{key}={value}"))
                        .collect();
                    format!(
                        "Negative limits or bad format in quota {section} = [ {} ]",
                        pairs.join(",")
                    )
                };
                let subject = subject_of(cloud, section, entry).ok_or_else(malformed)?;
                self.check_clusters(cloud, &subject)?;
                let mut limits = BTreeMap::new();
                for metric in subject.metrics(cloud) {
                    let limit = entry
                        .number::<f32>(metric)
                        .filter(|limit| limit.is_finite())
                        .unwrap_or(absent);
                    if limit < 0.0 && limit != absent && limit != UNLIMITED {
                        return Err(malformed());
                    }
                    // There is no default for a cluster to fall back on.
                    let limit = if subject.is_per_cluster() && limit == DEFAULT {
                        UNLIMITED
                    } else {
                        limit
                    };
                    limits.insert(metric, format!("{limit:.2}").parse().unwrap_or(limit));
                }
                match self.0.iter_mut().find(|(other, _)| *other == subject) {
                    Some((_, old)) => *old = limits,
                    None => self.0.push((subject, limits)),
                }
                self.0.retain(|(subject, limits)| {
                    limits.values().any(|&limit| {
                        limit
                            != if subject.is_per_cluster() {
                                UNLIMITED
                            } else {
                                absent
                            }
                    })
                });
            }
        }
        Ok(())
    }

    fn check_clusters(&self, cloud: &Cloud, subject: &Subject) -> Result<(), String> {
        let Subject::Vms(clusters) = subject else {
            return Ok(());
        };
        if self.subjects().any(|other| other == subject) {
            return Ok(());
        }
        for cluster in clusters {
            if cloud.platform.clusters.get(*cluster).is_none() {
                return Err(format!("Cluster {cluster} does not exist"));
            }
            if self
                .subjects()
                .any(|other| matches!(other, Subject::Vms(others) if others.contains(cluster)))
            {
                return Err(format!("Quota for cluster id {cluster} already exists"));
            }
        }
        Ok(())
    }
}

fn subject_of(cloud: &Cloud, section: &str, entry: &Vector) -> Option<Subject> {
    match section {
        "DATASTORE" => entry.number("ID").map(Subject::Datastore),
        "NETWORK" => entry.number("ID").map(Subject::Network),
        "IMAGE" => entry.number("ID").map(Subject::Image),
        // 6.10 does not know CLUSTER_IDS, and so overwrites the entry for all VMs.
        _ if cloud.is_v6() => Some(Subject::ALL_VMS),
        _ => Some(Subject::Vms(id_list(entry.text("CLUSTER_IDS")))),
    }
}
