//! Calls on clusters, hosts and datastores.

use crate::{Client, ClusterId, DatastoreId, HostId, Result, Template};

/// What a host is used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostStatus {
    /// It is monitored, and takes VMs.
    Enabled = 0,
    /// It is monitored, and the scheduler gives it no VMs.
    Disabled = 1,
    /// It is not monitored, and takes no VMs at all.
    Offline = 2,
}

impl Client {
    /// Creates an empty cluster.
    pub async fn cluster_allocate(&self, name: &str) -> Result<ClusterId> {
        self.write("one.cluster.allocate", name).await
    }

    /// Moves a host into a cluster, from whichever it is in.
    pub async fn cluster_add_host(&self, cluster: ClusterId, host: HostId) -> Result<()> {
        self.write_idempotent("one.cluster.addhost", (cluster, host))
            .await
    }

    /// Adds a datastore to a cluster.
    pub async fn cluster_add_datastore(
        &self,
        cluster: ClusterId,
        datastore: DatastoreId,
    ) -> Result<()> {
        self.write_idempotent("one.cluster.adddatastore", (cluster, datastore))
            .await
    }

    /// Removes a datastore from a cluster.
    pub async fn cluster_remove_datastore(
        &self,
        cluster: ClusterId,
        datastore: DatastoreId,
    ) -> Result<()> {
        self.write_idempotent("one.cluster.deldatastore", (cluster, datastore))
            .await
    }

    /// Registers a host with its two drivers, by default in cluster 0.
    pub async fn host_allocate(
        &self,
        name: &str,
        information: &str,
        virtualization: &str,
        cluster: Option<ClusterId>,
    ) -> Result<HostId> {
        self.write(
            "one.host.allocate",
            (name, information, virtualization, cluster),
        )
        .await
    }

    /// Enables or disables a host, or takes it offline. Its VMs stay on it.
    pub async fn host_set_status(&self, id: HostId, status: HostStatus) -> Result<()> {
        self.write_idempotent("one.host.status", (id, status as i32))
            .await
    }

    /// Sets whether the scheduler may put new VMs in a system datastore.
    pub async fn datastore_enable(&self, id: DatastoreId, enabled: bool) -> Result<()> {
        self.write_idempotent("one.datastore.enable", (id, enabled))
            .await
    }

    /// Creates a datastore in one cluster, by default cluster 0.
    pub async fn datastore_allocate(
        &self,
        template: &Template,
        cluster: Option<ClusterId>,
    ) -> Result<DatastoreId> {
        self.write("one.datastore.allocate", (template, cluster))
            .await
    }
}
