//! A host to register.

use crate::ClusterId;

/// A host to register. The server takes no template for a new host: [update](crate::Client::update)
/// it afterwards.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct HostSpec {
    pub(crate) name: String,
    pub(crate) hypervisor: String,
    pub(crate) monitor: String,
    pub(crate) cluster: Option<ClusterId>,
}

impl HostSpec {
    /// A host that the front-end reaches by `name`, with a hypervisor driver such as `kvm`.
    pub fn new(name: &str, hypervisor: &str) -> Self {
        Self {
            name: name.to_owned(),
            hypervisor: hypervisor.to_owned(),
            monitor: hypervisor.to_owned(),
            cluster: None,
        }
    }

    /// The monitoring driver, if it is not the hypervisor's.
    pub fn monitor(mut self, driver: &str) -> Self {
        driver.clone_into(&mut self.monitor);
        self
    }

    /// The cluster, if it is not cluster 0.
    pub fn cluster(mut self, cluster: ClusterId) -> Self {
        self.cluster = Some(cluster);
        self
    }
}
