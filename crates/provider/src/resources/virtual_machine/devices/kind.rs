//! The three kinds of device, and the server's names for their parts.

use opennebula_client::Vector;
use tfplugin::{Model, Path, Schema};

use crate::arguments::vm_spec::{AliasSpec, DiskSpec, NicSpec};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DeviceKind {
    Disk,
    Nic,
    Alias,
}

/// The keys by which a NIC asks for a lease. The server takes only one of them at a time.
pub const ADDRESSES: [&str; 3] = ["IP", "IP6", "MAC"];
/// The addresses that the server derives from the lease.
pub const DERIVED_ADDRESSES: [&str; 3] = ["IP6_GLOBAL", "IP6_ULA", "IP6_LINK"];

impl DeviceKind {
    pub fn of(device: &Vector) -> Self {
        match device.name() {
            "DISK" => Self::Disk,
            "NIC_ALIAS" => Self::Alias,
            _ => Self::Nic,
        }
    }

    /// Its block's name.
    pub fn block(self) -> &'static str {
        match self {
            Self::Disk => "disk",
            Self::Nic => "nic",
            Self::Alias => "nic_alias",
        }
    }

    pub fn path(self, index: usize) -> Path {
        Path::from(self.block()).index(index)
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Disk => "disk",
            Self::Nic => "NIC",
            Self::Alias => "alias",
        }
    }

    /// Its vector's name on the server.
    pub fn vector(self) -> &'static str {
        match self {
            Self::Disk => "DISK",
            Self::Nic => "NIC",
            Self::Alias => "NIC_ALIAS",
        }
    }

    /// Its block's arguments.
    pub fn schema(self) -> &'static Schema {
        match self {
            Self::Disk => DiskSpec::schema(),
            Self::Nic => NicSpec::schema(),
            Self::Alias => AliasSpec::schema(),
        }
    }

    pub fn id_key(self) -> &'static str {
        self.either("DISK_ID", "NIC_ID")
    }

    /// The key with the ID of its source: the image or network that it stands on.
    pub fn source_key(self) -> &'static str {
        self.either("IMAGE_ID", "NETWORK_ID")
    }

    /// The key with its source's name. The keys of that one's owner add `_UNAME` and `_UID`.
    pub fn source_name_key(self) -> &'static str {
        self.either("IMAGE", "NETWORK")
    }

    /// A key that the server gives each device, and that never changes.
    pub fn fixed_key(self) -> &'static str {
        self.either("TARGET", "MAC")
    }

    /// The keys by which a block names one device of a VM.
    pub fn unique_keys(self) -> &'static [&'static str] {
        self.either(&["TARGET"], &["IP", "IP6", "MAC", "NAME"])
    }

    /// The keys that say where its data or its address comes from. Changing one asks for another device.
    pub fn identity_keys(self) -> &'static [&'static str] {
        self.either(
            &["IMAGE_ID", "IMAGE", "IMAGE_UNAME", "TYPE"],
            &["NETWORK_ID", "NETWORK", "NETWORK_MODE", "IP", "IP6", "MAC"],
        )
    }

    /// The keys that the server fills in by itself, so that clearing one asks for nothing.
    pub fn chosen_keys(self) -> &'static [&'static str] {
        self.either(
            &["TARGET", "FORMAT", "DEV_PREFIX"],
            &[
                "NAME",
                "IP6_GLOBAL",
                "IP6_ULA",
                "IP6_LINK",
                "SCHED_RANK",
                "SCHED_REQUIREMENTS",
            ],
        )
    }

    fn either<T>(self, for_disks: T, for_nics: T) -> T {
        match self {
            Self::Disk => for_disks,
            Self::Nic | Self::Alias => for_nics,
        }
    }
}

pub fn id_of(device: &Vector) -> Option<u32> {
    device.parsed(DeviceKind::of(device).id_key())
}

pub fn source_of(device: &Vector) -> Option<u32> {
    device.parsed(DeviceKind::of(device).source_key())
}

/// Whether a detach loses what was written to it. A persistent or read-only disk is its image.
pub fn holds_own_data(device: &Vector) -> bool {
    let is_its_image = source_of(device).is_some() && device.get("CLONE") == Some("NO");
    DeviceKind::of(device) == DeviceKind::Disk && !is_its_image
}

/// Whether the server made the name up from an ID, as `NIC1` and `NIC0_ALIAS1`.
pub fn is_numbered(name: &str) -> bool {
    let rest = name.strip_prefix("NIC");
    rest.is_some_and(|rest| rest.starts_with(|letter: char| letter.is_ascii_digit()))
}

/// Whether the scheduler chooses its network.
pub fn is_automatic(nic: &Vector) -> bool {
    nic.get("NETWORK_MODE")
        .is_some_and(|mode| mode.eq_ignore_ascii_case("auto"))
}

/// `disk 2 (vdb, image "data", 64 MB)`.
pub fn describe(device: &Vector) -> String {
    let kind = DeviceKind::of(device);
    let source = kind.source_name_key();
    let name = device
        .get(source)
        .map(|name| format!("{} {name:?}", source.to_lowercase()));
    let size = device.get("SIZE").map(|size| format!("{size} MB"));
    let place = ["IP", "IP6", kind.fixed_key()]
        .into_iter()
        .find_map(|key| device.get(key));
    let facts = [place.map(str::to_owned), name, size];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    format!(
        "{} {} ({})",
        kind.noun(),
        device.get(kind.id_key()).unwrap_or_default(),
        facts.join(", ")
    )
}
