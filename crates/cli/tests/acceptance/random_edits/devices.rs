//! What the server holds, and which of it is what it held before.

use std::collections::BTreeSet;
use std::fmt;

use opennebula_client::kind::Vm;
use opennebula_client::{Object, Vector};
use serde_json::Value;

use super::config::{Block, Kind};
use super::relay::Call;

#[derive(Clone, Debug)]
pub struct Device {
    pub kind: Kind,
    pub vector: Vector,
    /// Differs each time that something is attached, although the server reuses IDs.
    pub attachment: u32,
    /// What the user would miss: a persistent image, one attachment of any other disk, or a lease.
    pub data: String,
}

impl Device {
    pub fn id(&self) -> u64 {
        self.vector.parsed(self.kind.id_key()).unwrap()
    }

    pub fn source(&self) -> Option<u32> {
        self.vector.parsed(self.kind.source_key())
    }

    pub fn size(&self) -> u64 {
        self.vector.parsed("SIZE").unwrap_or(0)
    }

    pub fn is_persistent(&self) -> bool {
        self.vector.get("PERSISTENT") == Some("YES")
    }

    /// Whether a discard would destroy data.
    pub fn is_perishable(&self) -> bool {
        self.kind == Kind::Disk && !self.is_persistent()
    }

    /// A setting as a block would have it, without the network's own security group.
    pub fn setting(&self, key: &str) -> Option<Value> {
        let text = self.vector.get(key).filter(|text| !text.is_empty())?;
        match key {
            "size" => Some(self.size().into()),
            "security_groups" => {
                let ids = text.split(',').map(|id| id.parse::<u32>().unwrap());
                let ids = BTreeSet::from_iter(ids.filter(|&id| id != 0));
                if ids.is_empty() {
                    None
                } else {
                    Some(ids.into_iter().collect())
                }
            }
            _ => Some(text.into()),
        }
    }

    /// Whether a setting is as the block says. Where the server chooses, unset means anything.
    pub fn obeys(&self, block: &Block, key: &str) -> bool {
        match (block.get(key), self.setting(key)) {
            (None, _) if ["size", "target", "ip"].contains(&key) => true,
            (None, Some(Value::String(name))) if key == "name" => name.starts_with("NIC"),
            (wanted, held) => wanted == held.as_ref(),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, id) = (self.kind.name(), self.id());
        write!(f, "{kind} {id} ({})", self.data)?;
        let keys = [self.kind.source_key()].into_iter();
        keys.chain(self.kind.settings().iter().copied())
            .filter_map(|key| Some((key, self.vector.get(key)?)))
            .try_for_each(|(key, value)| write!(f, " {key}={value}"))
    }
}

/// Follows one VM's devices through time.
#[derive(Default)]
pub struct Tracker {
    pub devices: Vec<Device>,
    attachments: u32,
}

impl Tracker {
    /// Takes in the VM's record, and the writes that were made since the last one.
    pub fn observe(&mut self, vm: &Object<Vm>, writes: &[Call]) {
        let was_detached = |device: &Device| {
            let ids = [Some(device.id()), device.vector.parsed("PARENT_ID")];
            let method = match device.kind {
                Kind::Disk => "one.vm.detach",
                _ => "one.vm.detachnic",
            };
            let mut detaches = writes
                .iter()
                .filter(|c| c.is_accepted && c.method == method);
            detaches.any(|call| ids.contains(&call.numbers.get(1).copied()))
        };
        let mut earlier = std::mem::take(&mut self.devices);
        earlier.retain(|device| !was_detached(device));
        for kind in Kind::ALL {
            for vector in vm.template.vectors(kind.name()) {
                let id = vector.parsed(kind.id_key());
                let known = (earlier.iter()).find(|old| old.kind == kind && Some(old.id()) == id);
                self.attachments += u32::from(known.is_none());
                let mut device = Device {
                    kind,
                    vector: vector.clone(),
                    attachment: known.map_or(self.attachments, |old| old.attachment),
                    data: String::new(),
                };
                let text = |key| vector.get(key).unwrap_or_default();
                device.data = match kind {
                    Kind::Disk if device.is_persistent() => format!("image {}", text("IMAGE_ID")),
                    Kind::Disk => format!("data {}", device.attachment),
                    _ => format!("{} {}", kind.name(), [text("IP"), text("MAC")].join(" ")),
                };
                self.devices.push(device);
            }
        }
    }
}
