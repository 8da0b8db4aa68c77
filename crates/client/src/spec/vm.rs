//! A virtual machine to create.

use super::{DiskSpec, NicSpec};
use crate::{Template, Vector};

/// A VM to create, or what to lay over a template. From scratch it needs CPU and memory.
///
/// ```
/// use opennebula_client::{DiskSpec, ImageId, NetworkId, NicSpec, Template, VmSpec};
///
/// let spec = VmSpec::new("web")
///     .cpu(0.5)
///     .memory(512)
///     .disk(DiskSpec::image(ImageId::new(3)).size(8192))
///     .nic(NicSpec::network(NetworkId::new(0)))
///     .context("NETWORK", "YES");
/// assert_eq!(Template::from(spec).get("MEMORY"), Some("512"));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct VmSpec(Template);

impl VmSpec {
    /// A VM with this name. The default has none, and the server chooses one.
    pub fn new(name: &str) -> Self {
        Self(Template::new().with("NAME", name))
    }

    /// The share of the host's CPUs to reserve, in cores.
    pub fn cpu(self, cores: f64) -> Self {
        Self(self.0.with("CPU", cores))
    }

    /// How many CPUs the guest sees.
    pub fn vcpu(self, count: u32) -> Self {
        Self(self.0.with("VCPU", count))
    }

    /// The memory, in MiB.
    pub fn memory(self, mib: u64) -> Self {
        Self(self.0.with("MEMORY", mib))
    }

    /// Adds a disk.
    pub fn disk(mut self, disk: DiskSpec) -> Self {
        self.0.push(Vector::from(disk));
        self
    }

    /// Adds a NIC.
    pub fn nic(mut self, nic: NicSpec) -> Self {
        self.0.push(Vector::from(nic));
        self
    }

    /// Sets a variable of the context, such as `SSH_PUBLIC_KEY`, which the guest reads at boot.
    pub fn context(mut self, key: &str, value: impl ToString) -> Self {
        self.0.set_in("CONTEXT", key, value);
        self
    }

    /// The expression that a host must satisfy, such as `CLUSTER_ID = 100`.
    pub fn host_requirements(self, expression: &str) -> Self {
        Self(self.0.with("SCHED_REQUIREMENTS", expression))
    }

    /// Adds any vector, such as `OS` or `GRAPHICS`.
    pub fn vector(mut self, vector: Vector) -> Self {
        self.0.push(vector);
        self
    }

    /// Sets any attribute.
    pub fn attribute(self, key: &str, value: impl ToString) -> Self {
        Self(self.0.with(key, value))
    }
}

impl From<VmSpec> for Template {
    fn from(spec: VmSpec) -> Self {
        spec.0
    }
}
