//! The images and networks that devices stand on, and what this user may ask of a device.

use std::collections::BTreeMap;

use opennebula_client::kind::{Image, Network};
use opennebula_client::{Error, GroupId, Kind, Object, SecurityGroupId, Vector};
use opennebula_runtime::vm::device::{DeviceKind, groups, source_of};
use opennebula_runtime::vm::source::Reference;
use tfplugin::Purpose;

use crate::framework::upcoming::NamedObject;
use crate::framework::{Operation, Result};

/// An image or network, or why this user cannot have it.
pub type Source<K> = std::result::Result<Object<K>, String>;

/// What was looked up. Nothing is assumed of anything else.
#[derive(Clone, Default)]
pub struct Catalog {
    images: BTreeMap<Reference, Source<Image>>,
    networks: BTreeMap<Reference, Source<Network>>,
    /// Whether this user may use each security group.
    security_groups: BTreeMap<SecurityGroupId, bool>,
    /// What only administrators may set, as in `DISK/TOTAL_IOPS_SEC`.
    pub restricted: Vec<String>,
    pub is_ordinary_user: bool,
}

/// None if it is yet to be made by this run.
async fn read_source<K: Kind>(
    reference: &Reference,
    op: &Operation<'_>,
) -> Result<Option<Source<K>>> {
    let id = match reference.resolve::<K>(op).await {
        Err(ref error @ Error::Name { ref name, .. }) => {
            match op.cx.provider.upcoming.object_named(name) {
                Some(NamedObject::Renamed(id)) => id,
                Some(NamedObject::New) if op.cx.purpose == Purpose::Plan => return Ok(None),
                _ => return Ok(Some(Err(error.to_string()))),
            }
        }
        id => id?,
    };
    Ok(Some(match op.find(id).await {
        Err(error) if error.is_unauthorized() => {
            Err(format!("this user may not use {} {id}", K::NOUN))
        }
        found => found?.ok_or_else(|| format!("{} {id} does not exist", K::NOUN)),
    }))
}

impl Catalog {
    pub async fn learn_rights(&mut self, op: &Operation<'_>) -> Result<()> {
        let configuration = op.configuration().await?;
        let restricted = configuration
            .singles()
            .filter(|(key, _)| *key == "VM_RESTRICTED_ATTR");
        self.restricted = restricted.map(|(_, path)| path.to_uppercase()).collect();
        let groups: Vec<GroupId> = op.whoami().await?.ids("GROUPS");
        self.is_ordinary_user = !groups.contains(&GroupId::from(0));
        Ok(())
    }

    /// Finds out which of the security groups of `nic` this user may use. The server takes one that does not exist.
    pub async fn look_up_groups(&mut self, op: &Operation<'_>, nic: &Vector) -> Result<()> {
        for id in groups(nic.get("SECURITY_GROUPS")) {
            if self.is_ordinary_user && !self.security_groups.contains_key(&id) {
                let is_allowed = match op.find(id).await {
                    Err(error) if error.is_unauthorized() => false,
                    found => found.map(|_| true)?,
                };
                self.security_groups.insert(id, is_allowed);
            }
        }
        Ok(())
    }

    /// One of the security groups of `nic` that this user may not use.
    pub fn forbidden_group(&self, nic: &Vector) -> Option<SecurityGroupId> {
        let mut all = groups(nic.get("SECURITY_GROUPS")).into_iter();
        all.find(|id| self.security_groups.get(id) == Some(&false))
    }

    /// Reads the source of `device`, unless it was read before.
    pub async fn look_up(&mut self, op: &Operation<'_>, device: &Vector) -> Result<()> {
        let Some(reference) = Reference::of(device) else {
            return Ok(());
        };
        if DeviceKind::of(device) == DeviceKind::Disk {
            if !self.images.contains_key(&reference) {
                let image = read_source(&reference, op).await?;
                self.images.extend(image.map(|image| (reference, image)));
            }
        } else if !self.networks.contains_key(&reference) {
            let network = read_source(&reference, op).await?;
            self.networks
                .extend(network.map(|network| (reference, network)));
        }
        Ok(())
    }

    /// A template's device, with the ID of the source that it gives by name.
    pub async fn resolve(&mut self, op: &Operation<'_>, device: &Vector) -> Result<Vector> {
        let mut resolved = device.clone();
        if source_of(device).is_none() {
            self.look_up(op, device).await?;
            let key = DeviceKind::of(device).source_key();
            resolved.extend(self.source_id(device).map(|id| (key, id)));
        }
        Ok(resolved)
    }

    pub fn image(&self, disk: &Vector) -> Option<&Source<Image>> {
        self.images.get(&Reference::of(disk)?)
    }

    pub fn network(&self, nic: &Vector) -> Option<&Source<Network>> {
        self.networks.get(&Reference::of(nic)?)
    }

    pub fn found_image(&self, disk: &Vector) -> Option<&Object<Image>> {
        self.image(disk)?.as_ref().ok()
    }

    pub fn found_network(&self, nic: &Vector) -> Option<&Object<Network>> {
        self.network(nic)?.as_ref().ok()
    }

    pub fn source_id(&self, device: &Vector) -> Option<u32> {
        match DeviceKind::of(device) {
            DeviceKind::Disk => Some(self.found_image(device)?.id.get()),
            _ => Some(self.found_network(device)?.id.get()),
        }
    }

    /// Whether only administrators may set `key` on such a device.
    pub fn is_restricted(&self, device: &Vector, key: &str) -> bool {
        self.restricted
            .contains(&format!("{}/{key}", device.name()))
    }

    /// Takes the size off a request for a persistent image, which the server attaches only as it is.
    /// Returns the size that the disk must be grown to afterwards.
    pub fn defer_size(&self, disk: &mut Vector) -> Option<u64> {
        let image = self
            .found_image(disk)
            .filter(|image| image.is_persistent())?;
        let size: u64 = disk.remove("SIZE")?.parse().ok()?;
        if size > image.size() {
            Some(size)
        } else {
            None
        }
    }

    #[cfg(test)]
    pub fn add(&mut self, xml: &str) {
        if xml.starts_with("<IMAGE>") {
            let image = Object::<Image>::from_xml(xml).unwrap();
            self.images.insert(Reference::Id(image.id.get()), Ok(image));
        } else {
            let network = Object::<Network>::from_xml(xml).unwrap();
            self.networks
                .insert(Reference::Id(network.id.get()), Ok(network));
        }
    }
}
