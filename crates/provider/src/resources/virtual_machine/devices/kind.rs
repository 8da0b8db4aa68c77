//! The three kinds of device, as blocks of a configuration.

use opennebula_runtime::vm::device::DeviceKind;
use tfplugin::{Model, Path, Schema};

use crate::arguments::vm_spec::{AliasSpec, DiskSpec, NicSpec};

/// The keys by which a NIC asks for a lease. The server takes only one of them at a time.
pub const ADDRESSES: [&str; 3] = ["IP", "IP6", "MAC"];
/// The addresses that the server derives from the lease.
pub const DERIVED_ADDRESSES: [&str; 3] = ["IP6_GLOBAL", "IP6_ULA", "IP6_LINK"];

/// Whether the server made the name up from an ID, as `NIC1` and `NIC0_ALIAS1`.
pub fn is_numbered(name: &str) -> bool {
    let rest = name.strip_prefix("NIC");
    rest.is_some_and(|rest| rest.starts_with(|letter: char| letter.is_ascii_digit()))
}

/// What a kind of device is to a configuration.
pub trait BlockKind {
    /// Its block's name.
    fn block(self) -> &'static str;

    fn path(self, index: usize) -> Path;

    /// Its block's arguments.
    fn schema(self) -> &'static Schema;

    /// The keys by which a block names one device of a VM.
    fn unique_keys(self) -> &'static [&'static str];

    /// The keys that say where its data or its address comes from. Changing one asks for another device.
    fn identity_keys(self) -> &'static [&'static str];

    /// The keys that the server fills in by itself, so that clearing one asks for nothing.
    fn chosen_keys(self) -> &'static [&'static str];
}

impl BlockKind for DeviceKind {
    fn block(self) -> &'static str {
        match self {
            Self::Disk => "disk",
            Self::Nic => "nic",
            Self::Alias => "nic_alias",
        }
    }

    fn path(self, index: usize) -> Path {
        Path::from(self.block()).index(index)
    }

    fn schema(self) -> &'static Schema {
        match self {
            Self::Disk => DiskSpec::schema(),
            Self::Nic => NicSpec::schema(),
            Self::Alias => AliasSpec::schema(),
        }
    }

    fn unique_keys(self) -> &'static [&'static str] {
        match self {
            Self::Disk => &["TARGET"],
            Self::Nic | Self::Alias => &["IP", "IP6", "MAC", "NAME"],
        }
    }

    fn identity_keys(self) -> &'static [&'static str] {
        match self {
            Self::Disk => &["IMAGE_ID", "IMAGE", "IMAGE_UNAME", "TYPE"],
            Self::Nic | Self::Alias => {
                &["NETWORK_ID", "NETWORK", "NETWORK_MODE", "IP", "IP6", "MAC"]
            }
        }
    }

    fn chosen_keys(self) -> &'static [&'static str] {
        match self {
            Self::Disk => &["TARGET", "FORMAT", "DEV_PREFIX"],
            Self::Nic | Self::Alias => &[
                "NAME",
                "IP6_GLOBAL",
                "IP6_ULA",
                "IP6_LINK",
                "SCHED_RANK",
                "SCHED_REQUIREMENTS",
            ],
        }
    }
}
