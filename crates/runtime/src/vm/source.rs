//! The image or network that a device stands on.

use opennebula_client::kind::{Image, Network};
use opennebula_client::{Client, Error, Id, Kind, Object, Owner, Vector};

use super::device::{DeviceKind, source_of};

/// How a device gives its image or network.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reference {
    /// By its ID.
    Id(u32),
    /// By its name, which is unique only among one owner's objects.
    Name {
        /// That name.
        name: String,
        /// The owner's name.
        uname: Option<String>,
        /// The owner's ID, which beats the name.
        uid: Option<String>,
    },
}

impl Reference {
    /// None for a volatile disk, and for a NIC whose network the scheduler chooses.
    pub fn of(device: &Vector) -> Option<Self> {
        let name_key = DeviceKind::of(device).source_name_key();
        let text = |suffix: &str| match device.get(&format!("{name_key}{suffix}")) {
            Some("") | None => None,
            Some(text) => Some(text.to_owned()),
        };
        Some(match source_of(device) {
            Some(id) => Self::Id(id),
            None => Self::Name {
                name: text("")?,
                uname: text("_UNAME"),
                uid: text("_UID"),
            },
        })
    }

    /// The object that the server would take it for. A bare name means one of the user's own.
    pub async fn find<K: Kind>(&self, client: &Client) -> opennebula_client::Result<Option<Id<K>>> {
        let (name, uname, uid) = match self {
            Self::Id(id) => return Ok(Some(Id::from(*id))),
            Self::Name { name, uname, uid } => (name, uname, uid),
        };
        let is_owner = |owner: &Owner| match uid {
            Some(uid) => owner.uid.to_string() == *uid,
            None => owner.uname == uname.as_deref().unwrap_or(client.username()),
        };
        let is_it = |it: &&Object<K>| it.name == *name && it.owner.as_ref().is_some_and(is_owner);
        Ok(client
            .pool::<K>()
            .await?
            .iter()
            .find(is_it)
            .map(|object| object.id))
    }

    /// Like [`find`](Self::find), but a bare name can also mean the only object of that name that the user sees.
    pub async fn resolve<K: Kind>(&self, client: &Client) -> opennebula_client::Result<Id<K>> {
        match (self.find(client).await?, self) {
            (Some(id), _) => Ok(id),
            (None, Self::Id(id)) => Ok(Id::from(*id)),
            (
                None,
                Self::Name {
                    name,
                    uname: None,
                    uid: None,
                },
            ) => client.id_by_name(name).await,
            (None, Self::Name { name, .. }) => Err(Error::Name {
                noun: K::NOUN,
                name: name.clone(),
                matches: Vec::new(),
            }),
        }
    }
}

/// Says whose image a disk names, since the server looks only among the caller's own.
pub async fn name_image_owner(client: &Client, disk: &mut Vector) -> crate::Result<()> {
    name_owner_of::<Image>(client, disk).await
}

/// The same for any device, and its image or network.
pub async fn name_source_owner(client: &Client, device: &mut Vector) -> crate::Result<()> {
    match DeviceKind::of(device) {
        DeviceKind::Disk => name_owner_of::<Image>(client, device).await,
        _ => name_owner_of::<Network>(client, device).await,
    }
}

async fn name_owner_of<K: Kind>(client: &Client, device: &mut Vector) -> crate::Result<()> {
    let Some(
        reference @ Reference::Name {
            uname: None,
            uid: None,
            ..
        },
    ) = Reference::of(device)
    else {
        return Ok(());
    };
    let source = client.info(reference.resolve::<K>(client).await?).await?;
    if let Some(owner) = source
        .owner
        .filter(|owner| owner.uname != client.username())
    {
        let key = format!("{}_UNAME", DeviceKind::of(device).source_name_key());
        device.set(&key, owner.uname);
    }
    Ok(())
}
