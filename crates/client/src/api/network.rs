//! Calls on virtual networks and their address ranges.

use crate::{Client, ClusterId, Error, NetworkId, Recovery, Result, Template, Vector};

/// The `LEASES` vector for an IPv4, IPv6 or MAC address.
fn lease(address: &str, range: Option<u32>) -> Vector {
    let key = match address.parse() {
        Ok(std::net::IpAddr::V6(_)) => "IP6",
        Err(_) if address.contains(':') => "MAC",
        _ => "IP",
    };
    let mut lease = Vector::new("LEASES").with(key, address);
    lease.extend(range.map(|range| ("AR_ID", range)));
    lease
}

impl Client {
    /// Creates a network in one cluster, by default cluster 0.
    pub async fn network_allocate(
        &self,
        template: &Template,
        cluster: Option<ClusterId>,
    ) -> Result<NetworkId> {
        self.write("one.vn.allocate", (template, cluster)).await
    }

    /// Adds an `AR`. Read the network to learn its ID.
    pub async fn network_add_range(&self, id: NetworkId, range: &Vector) -> Result<()> {
        self.write("one.vn.add_ar", (id, range)).await
    }

    /// Replaces the attributes of the `AR` with this `AR_ID`. Its type and first address stay.
    pub async fn network_update_range(&self, id: NetworkId, range: &Vector) -> Result<()> {
        self.write_idempotent("one.vn.update_ar", (id, range)).await
    }

    /// Removes a range that has no leases or holds.
    pub async fn network_remove_range(&self, id: NetworkId, range: u32) -> Result<()> {
        let force = false;
        self.write("one.vn.rm_ar", (id, range, force)).await
    }

    /// Returns a range of a reservation to its parent.
    pub async fn network_free_range(&self, id: NetworkId, range: u32) -> Result<()> {
        self.write("one.vn.free_ar", (id, range)).await
    }

    /// Keeps a free IPv4, IPv6 or MAC address from being leased.
    pub async fn network_hold(
        &self,
        id: NetworkId,
        address: &str,
        range: Option<u32>,
    ) -> Result<()> {
        self.write("one.vn.hold", (id, lease(address, range))).await
    }

    /// Ends a hold. It also succeeds, and does nothing, if the address is not on hold.
    pub async fn network_release(
        &self,
        id: NetworkId,
        address: &str,
        range: Option<u32>,
    ) -> Result<()> {
        self.write_idempotent("one.vn.release", (id, lease(address, range)))
            .await
    }

    /// Reserves `SIZE` addresses into a new network called `NAME`, or into `NETWORK_ID`.
    pub async fn network_reserve(
        &self,
        parent: NetworkId,
        reservation: &Template,
    ) -> Result<NetworkId> {
        self.write("one.vn.reserve", (parent, reservation)).await
    }

    /// Gets a network out of a stuck or failed state.
    pub async fn network_recover(&self, id: NetworkId, recovery: Recovery) -> Result<()> {
        let operation = match recovery {
            Recovery::Failure => 0,
            Recovery::Success => 1,
            Recovery::Delete => 2,
            Recovery::Retry => 3,
            Recovery::Recreate => {
                return Err(Error::Invalid("only a VM can be recreated".to_owned()));
            }
        };
        self.write("one.vn.recover", (id, operation)).await
    }

    /// Adds a network to a cluster.
    pub async fn cluster_add_network(&self, cluster: ClusterId, network: NetworkId) -> Result<()> {
        self.write_idempotent("one.cluster.addvnet", (cluster, network))
            .await
    }

    /// Removes a network from a cluster.
    pub async fn cluster_remove_network(
        &self,
        cluster: ClusterId,
        network: NetworkId,
    ) -> Result<()> {
        self.write_idempotent("one.cluster.delvnet", (cluster, network))
            .await
    }
}
