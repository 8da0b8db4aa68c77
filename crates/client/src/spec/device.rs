//! A disk or a NIC to give to a virtual machine.

use std::net::IpAddr;

use super::joined;
use crate::{ImageId, NetworkId, SecurityGroupId, Vector};

/// A disk for a new VM, or to attach.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct DiskSpec(Vector);

impl DiskSpec {
    /// A disk made from an image.
    pub fn image(image: ImageId) -> Self {
        Self(Vector::new("DISK").with("IMAGE_ID", image))
    }

    /// An empty disk of `mib` MiB, which ends with the VM.
    pub fn volatile(mib: u64) -> Self {
        Self(Vector::new("DISK").with("TYPE", "fs").with("FORMAT", "raw")).size(mib)
    }

    /// A swap disk of `mib` MiB.
    pub fn swap(mib: u64) -> Self {
        Self(Vector::new("DISK").with("TYPE", "swap")).size(mib)
    }

    /// The size in MiB, which for an image may be larger than its own.
    pub fn size(self, mib: u64) -> Self {
        Self(self.0.with("SIZE", mib))
    }

    /// The device's name in the guest, such as `vdb`.
    pub fn target(self, device: &str) -> Self {
        Self(self.0.with("TARGET", device))
    }

    /// Sets any attribute.
    pub fn attribute(self, key: &str, value: impl ToString) -> Self {
        Self(self.0.with(key, value))
    }
}

impl From<DiskSpec> for Vector {
    fn from(spec: DiskSpec) -> Self {
        spec.0
    }
}

/// A NIC for a new VM, or to attach.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct NicSpec(Vector);

impl NicSpec {
    /// A NIC with the next free address of a network.
    pub fn network(network: NetworkId) -> Self {
        Self(Vector::new("NIC").with("NETWORK_ID", network))
    }

    /// Asks for this address.
    pub fn ip(mut self, address: impl Into<IpAddr>) -> Self {
        match address.into() {
            IpAddr::V4(address) => self.0.set("IP", address),
            IpAddr::V6(address) => self.0.set("IP6", address),
        }
        self
    }

    /// The hardware that the guest sees, such as `virtio`.
    pub fn model(self, model: &str) -> Self {
        Self(self.0.with("MODEL", model))
    }

    /// Security groups, beside those of the network.
    pub fn security_groups(self, groups: impl IntoIterator<Item = SecurityGroupId>) -> Self {
        Self(self.0.with("SECURITY_GROUPS", joined(groups, ",")))
    }

    /// Sets any attribute.
    pub fn attribute(self, key: &str, value: impl ToString) -> Self {
        Self(self.0.with(key, value))
    }
}

impl From<NicSpec> for Vector {
    fn from(spec: NicSpec) -> Self {
        spec.0
    }
}
