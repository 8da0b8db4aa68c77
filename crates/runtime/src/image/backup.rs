//! Backups, which are images, and restoring one into new images.

use std::collections::BTreeMap;
use std::time::Duration;

use opennebula_client::{
    Client, DatastoreId, ImageId, ImageType, Progress, Template, VmId, VmTemplateId,
};

use super::{Image, wait_until_ready};
use crate::text::listed;
use crate::{Error, ErrorKind, Result, create};

/// How long after its first image the driver may take to make the template.
const TEMPLATE_TIME: Duration = Duration::from_secs(60);

pub(crate) struct Backup(Image);

impl Backup {
    pub async fn read(client: &Client, id: ImageId) -> Result<Self> {
        match client.info(id).await? {
            image if image.image_type() == ImageType::Backup => Ok(Self(image)),
            image => Err(Error::invalid(format!("{image} is not a backup."))),
        }
    }

    pub fn is_of(&self, vm: VmId) -> bool {
        self.0.vms().contains(&vm)
    }

    /// When an increment was made, or else the last. The server takes any number up to the last.
    pub fn time_of(&self, increment: Option<u32>) -> Result<i64> {
        let increments = self.0.xml().all("BACKUP_INCREMENTS/INCREMENT");
        let times: BTreeMap<u32, i64> = increments
            .filter_map(|it| it.parsed("ID").zip(it.parsed("DATE")))
            .collect();
        let Some(id) = increment else {
            let last = times.into_values().next_back();
            return Ok(last.or(self.0.parsed("REGTIME")).unwrap_or_default());
        };
        times.get(&id).copied().ok_or_else(|| {
            Error::invalid(match times.is_empty() {
                true => format!("{} is a full backup, which has no increments.", self.0),
                false => format!(
                    "{} has no increment {id}, only {}.",
                    self.0,
                    listed(times.keys())
                ),
            })
        })
    }

    pub fn check_has(&self, disk: u32) -> Result<()> {
        let disks = self.0.ids::<()>("BACKUP_DISK_IDS");
        // Backups of older servers do not say.
        if disks.is_empty() || disks.contains(&disk.into()) {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "{} has no disk {disk}, only {}.",
            self.0,
            listed(disks)
        )))
    }
}

/// What to make of a backup.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extraction<'a> {
    /// The backup.
    pub backup: ImageId,
    /// The template's name. The image of disk 0 is called `NAME-disk-0`, and so on.
    pub name: &'a str,
    /// The datastore for the images.
    pub datastore: DatastoreId,
    /// One of its increments, in place of the last.
    pub increment: Option<u32>,
    /// The only disk to restore. There is then no template.
    pub disk: Option<u32>,
    /// Whether the template's NICs ask for the addresses that the VM had.
    pub keeps_addresses: bool,
}

/// What a restore has made.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Restored {
    /// The images, by the ID that each disk had.
    pub images: BTreeMap<u32, ImageId>,
    /// The template that uses them.
    pub template: Option<VmTemplateId>,
}

/// Restores a backup into new images and a template, exactly once, and waits for them.
///
/// What it has made is found by name, since a driver that fails half way does not say.
pub async fn restore(client: &Client, what: Extraction<'_>, made: &mut Restored) -> Result<()> {
    let backup = Backup::read(client, what.backup).await?;
    backup.time_of(what.increment)?;
    what.disk.map_or(Ok(()), |disk| backup.check_has(disk))?;
    if find(client, what).await? != Restored::default() {
        let reason = format!(
            "This user has a template called {0:?}, or an image such as \"{0}-disk-0\".",
            what.name
        );
        return Err(Error::new(ErrorKind::NameTaken, reason));
    }
    let mut options = Template::new().with("NAME", what.name);
    options.set("NO_IP", if what.keeps_addresses { "NO" } else { "YES" });
    options.extend(what.increment.map(|id| ("INCREMENT_ID", id)));
    options.extend(what.disk.map(|id| ("DISK_ID", id)));

    let write = || async {
        client
            .image_restore(what.backup, what.datastore, &options)
            .await
            .map(|_| true)
    };
    let has_begun = |client: Client| async move {
        Ok(find(&client, what).await?.images.pop_first().map(|_| false))
    };
    let mut has_ended = client.once(write, has_begun).await;
    if matches!(has_ended, Ok(false)) && what.disk.is_none() {
        let has_template = || async {
            Ok(match find(client, what).await?.template {
                Some(_) => Progress::Done(true),
                None => Progress::Pending("there is none yet".into()),
            })
        };
        has_ended = client
            .within(TEMPLATE_TIME)
            .wait_for("the restored template", has_template)
            .await;
    }
    let lasting = client.scoped(Duration::from_secs(10), Default::default());
    *made = find(&lasting, what).await?;
    has_ended?;
    if made.images.is_empty() {
        return Err(Error::new(
            ErrorKind::Failed,
            "The backup's driver reported success, and made no image.",
        ));
    }
    for id in made.images.values() {
        wait_until_ready(client, *id).await?;
    }
    Ok(())
}

async fn find(client: &Client, what: Extraction<'_>) -> opennebula_client::Result<Restored> {
    let prefix = format!("{}-disk-", what.name);
    let restored = |image: Image| {
        let disk = image.name.strip_prefix(&prefix)?.parse().ok()?;
        let is_ours =
            image.owner?.uname == client.username() && what.disk.is_none_or(|only| only == disk);
        if is_ours {
            Some((disk, image.id))
        } else {
            None
        }
    };
    Ok(Restored {
        images: client
            .fresh_pool()
            .await?
            .into_iter()
            .filter_map(restored)
            .collect(),
        template: match what.disk {
            Some(_) => None,
            None => create::own_named(client, what.name).await?.pop(),
        },
    })
}
