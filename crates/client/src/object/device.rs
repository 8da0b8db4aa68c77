//! The disks, NICs and snapshots of a virtual machine.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::Object;
use crate::{DatastoreId, Id, ImageId, NetworkId, SecurityGroupId, Vector, kind::Vm};

/// The ID of a [`Disk`] within its VM. The server reuses the last one.
pub type DiskId = Id<Disk>;
/// The ID of a [`Nic`] within its VM. The server reuses the last one.
pub type NicId = Id<Nic>;
/// The ID of a [`Snapshot`] within its VM.
pub type SnapshotId = Id<Snapshot>;
/// The ID of a [`DiskSnapshot`] within its disk.
pub type DiskSnapshotId = Id<DiskSnapshot>;

/// A disk of a VM.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Disk {
    /// Its ID.
    pub id: DiskId,
    /// The image that it was made from. A volatile disk has none.
    pub image_id: Option<ImageId>,
    /// The datastore of that image, or the system datastore of a placed volatile disk.
    pub datastore_id: Option<DatastoreId>,
    /// Its size in MiB.
    pub size: u64,
    /// The device's name in the guest, such as `vda`.
    pub target: Option<String>,
    /// Whether the VM writes to the image itself.
    pub is_persistent: bool,
    /// Its whole `DISK` vector.
    pub attributes: Vector,
}

impl Disk {
    fn of(disk: &Vector) -> Option<Self> {
        Some(Self {
            id: disk.parsed("DISK_ID")?,
            image_id: disk.parsed("IMAGE_ID"),
            datastore_id: disk.parsed("DATASTORE_ID"),
            size: disk.parsed("SIZE").unwrap_or(0),
            target: disk.parsed("TARGET"),
            is_persistent: disk.get("PERSISTENT") == Some("YES"),
            attributes: disk.clone(),
        })
    }
}

/// A NIC of a VM.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Nic {
    /// Its ID.
    pub id: NicId,
    /// Its network, unless the scheduler has yet to choose one.
    pub network_id: Option<NetworkId>,
    /// Its IPv4 address.
    pub ip: Option<Ipv4Addr>,
    /// Its IPv6 address: static, else global, else unique local.
    pub ip6: Option<Ipv6Addr>,
    /// Its MAC address.
    pub mac: Option<String>,
    /// Its security groups, those of its network included.
    pub security_groups: Vec<SecurityGroupId>,
    /// Its whole `NIC` vector.
    pub attributes: Vector,
}

impl Nic {
    pub(super) fn of(nic: &Vector) -> Option<Self> {
        let groups = nic.get("SECURITY_GROUPS").unwrap_or_default().split(',');
        let ip6_keys = ["IP6", "IP6_GLOBAL", "IP6_ULA"];
        Some(Self {
            id: nic.parsed("NIC_ID")?,
            network_id: nic.parsed("NETWORK_ID"),
            ip: nic.parsed("IP"),
            ip6: ip6_keys.into_iter().find_map(|key| nic.parsed(key)),
            mac: nic.parsed("MAC"),
            security_groups: groups.filter_map(|id| id.parse().ok()).collect(),
            attributes: nic.clone(),
        })
    }

    pub(super) fn ips(self) -> impl Iterator<Item = IpAddr> {
        let (ip, ip6) = (self.ip.map(IpAddr::V4), self.ip6.map(IpAddr::V6));
        ip.into_iter().chain(ip6)
    }
}

/// A snapshot of a whole VM.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Snapshot {
    /// Its ID.
    pub id: SnapshotId,
    /// Its name.
    pub name: String,
}

/// A snapshot of one disk.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DiskSnapshot {
    /// Its ID.
    pub id: DiskSnapshotId,
    /// Its name.
    pub name: String,
    /// Whether it is the one that the disk was last taken as or returned to.
    pub is_active: bool,
}

impl Object<Vm> {
    /// Its [`disks`](Self::disks), typed.
    pub fn attached_disks(&self) -> Vec<Disk> {
        self.disks().filter_map(Disk::of).collect()
    }

    /// The disk with this ID.
    pub fn disk(&self, id: DiskId) -> Option<Disk> {
        self.disks().filter_map(Disk::of).find(|disk| disk.id == id)
    }

    /// Its [`nics`](Self::nics), typed.
    pub fn attached_nics(&self) -> Vec<Nic> {
        self.nics().filter_map(Nic::of).collect()
    }

    /// The NIC with this ID.
    pub fn nic(&self, id: NicId) -> Option<Nic> {
        self.nics().filter_map(Nic::of).find(|nic| nic.id == id)
    }

    /// The addresses of its NICs in order, without those of aliases.
    pub fn ips(&self) -> Vec<IpAddr> {
        self.nics().filter_map(Nic::of).flat_map(Nic::ips).collect()
    }

    /// The snapshots of the whole VM.
    pub fn snapshots(&self) -> Vec<Snapshot> {
        let snapshots = self.template.vectors("SNAPSHOT").filter_map(|snapshot| {
            Some(Snapshot {
                id: snapshot.parsed("SNAPSHOT_ID")?,
                name: snapshot.get("NAME").unwrap_or_default().to_owned(),
            })
        });
        snapshots.collect()
    }

    /// The snapshots of one disk.
    pub fn disk_snapshots(&self, disk: DiskId) -> Vec<DiskSnapshot> {
        let lists = self.xml.all("SNAPSHOTS");
        let lists = lists.filter(|list| list.parsed("DISK_ID") == Some(disk));
        let snapshots = lists.flat_map(|list| list.all("SNAPSHOT"));
        let snapshots = snapshots.filter_map(|snapshot| {
            Some(DiskSnapshot {
                id: snapshot.parsed("ID")?,
                name: snapshot.field("NAME").unwrap_or_default().to_owned(),
                is_active: snapshot.field("ACTIVE") == Some("YES"),
            })
        });
        snapshots.collect()
    }
}
