//! The three kinds of device, and the server's names for their parts.

use std::collections::BTreeSet;

use opennebula_client::kind::Network;
use opennebula_client::{Object, SecurityGroupId, Vector};

/// What a VM can have attached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DeviceKind {
    /// A disk.
    Disk,
    /// A network card.
    Nic,
    /// A further address on a network card.
    Alias,
}

impl DeviceKind {
    /// The kind that a vector's name says.
    pub fn of(device: &Vector) -> Self {
        match device.name() {
            "DISK" => Self::Disk,
            "NIC_ALIAS" => Self::Alias,
            _ => Self::Nic,
        }
    }

    /// What messages call it.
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

    /// The key with its ID within the VM.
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

    fn either<T>(self, for_disks: T, for_nics: T) -> T {
        match self {
            Self::Disk => for_disks,
            Self::Nic | Self::Alias => for_nics,
        }
    }
}

/// Its ID within the VM.
pub fn id_of(device: &Vector) -> Option<u32> {
    device.parsed(DeviceKind::of(device).id_key())
}

/// The ID of its image or network.
pub fn source_of(device: &Vector) -> Option<u32> {
    device.parsed(DeviceKind::of(device).source_key())
}

/// Whether a detach loses what was written to it. A persistent or read-only disk is its image.
pub fn holds_own_data(device: &Vector) -> bool {
    let is_its_image = source_of(device).is_some() && device.get("CLONE") == Some("NO");
    DeviceKind::of(device) == DeviceKind::Disk && !is_its_image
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

/// The IDs in a value of `SECURITY_GROUPS`.
pub fn groups(list: Option<&str>) -> BTreeSet<SecurityGroupId> {
    let ids = list.unwrap_or_default().split(',');
    ids.filter_map(|id| id.trim().parse().ok()).collect()
}

/// Whether a network driver makes firewall rules. One that we do not know is taken to.
pub fn is_firewall_driver(name: &str) -> bool {
    !matches!(name, "dummy" | "bridge" | "ovswitch" | "ovswitch_vxlan")
}

/// What any new NIC on the range of `nic` gets for a key: the range's value, or else the network's.
pub fn network_values(network: &Object<Network>, nic: &Vector) -> impl Fn(&str) -> Option<String> {
    let range = nic.parsed("AR_ID").and_then(|range| network.range(range));
    move |key| {
        let of_range = range.as_ref().and_then(|range| range.attributes.get(key));
        of_range.or(network.template.get(key)).map(str::to_owned)
    }
}

/// The security groups that any new NIC on the range of `nic` gets.
pub fn network_groups(network: &Object<Network>, nic: &Vector) -> BTreeSet<SecurityGroupId> {
    let mut all = groups(network.template.get("SECURITY_GROUPS"));
    if let Some(range) = nic.parsed("AR_ID").and_then(|range| network.range(range)) {
        all.extend(groups(range.attributes.get("SECURITY_GROUPS")));
    }
    all
}
