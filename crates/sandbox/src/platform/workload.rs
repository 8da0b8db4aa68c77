//! What the platform needs to know of VMs, images and networks.

use std::collections::BTreeSet;

use crate::cloud::{Cloud, Failure, Id, Kind, Session};

/// The VMs on a host, and what they take: hundredths of a CPU, and KiB of memory.
#[derive(Default)]
pub struct Load {
    pub vms: Vec<Id>,
    pub cpu: i64,
    pub memory: i64,
}

pub fn load_on(_cloud: &Cloud, _host: Id) -> Load {
    Load::default()
}

pub fn images_in(_cloud: &Cloud, _datastore: Id) -> Vec<Id> {
    Vec::new()
}

/// An image's size in MB and its format.
pub fn image_contents(_cloud: &Cloud, _image: Id) -> Option<(u64, String)> {
    None
}

pub fn networks_in(_cloud: &Cloud, _cluster: Id) -> Vec<Id> {
    Vec::new()
}

/// The clusters of a network that the user may administer.
pub fn network_clusters<'a>(
    _cloud: &'a mut Cloud,
    _session: &Session,
    network: Id,
) -> Result<&'a mut BTreeSet<Id>, Failure> {
    Err(Failure::missing(Kind::Network, network))
}

pub fn dated(message: &str) -> String {
    format!("{} : {message}", crate::cloud::now())
}
