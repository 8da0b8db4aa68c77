//! The VM's disks: what each starts as, and what it is saved as.

use anyhow::{Context, Result, bail, ensure};
use opennebula_client::{Client, ImageType, Object, Template, Vector, check_name, kind};
use opennebula_runtime::filter::Candidate;
use opennebula_runtime::vm::source::Reference;

use super::plan::{self, NO_ISO, Plan};
use crate::cloud::OrCannot;

pub type Image = Object<kind::Image>;

pub struct Disk {
    pub vector: Vector,
    /// None for an empty or a volatile disk.
    pub image: Option<Image>,
    /// The name of the image to make of it.
    pub saved_as: Option<String>,
    /// Whether the new template has it.
    pub is_kept: bool,
}

impl Disk {
    /// Whether it needs an image of its own for the build. The VM would write to a persistent one, and
    /// the server cannot save a disk that has none.
    pub fn needs_stand_in(&self) -> bool {
        match &self.image {
            Some(image) => image.is_persistent(),
            None => self.saved_as.is_some(),
        }
    }

    pub fn can_be_saved(&self) -> bool {
        self.image.as_ref().is_some_and(is_disk_image)
    }

    fn start_from(&mut self, path: &str, image: Image) -> Result<()> {
        set_image(&mut self.vector, image.id);
        // A template's size is for its own image, which may be smaller.
        if self
            .vector
            .parsed("SIZE")
            .is_some_and(|size: u64| size < image.size())
        {
            self.vector.remove("SIZE");
        }
        ensure!(
            is_disk_image(&image) || !image.is_persistent(),
            "{path}: {image} is persistent and cannot be copied, so the build might alter it."
        );
        self.image = Some(image);
        Ok(())
    }

    fn grow(&mut self, path: &str, size: u32) -> Result<()> {
        match &self.image {
            None if size == 0 => bail!("{path}: an empty disk needs a size of 1 MB or more."),
            Some(_) if size == 0 => {}
            Some(image) if u64::from(size) < image.size() => bail!(
                "{path}: {size} MB is less than the {} MB of {image}, and a disk cannot shrink.",
                image.size()
            ),
            _ => self.vector.set("SIZE", size),
        }
        Ok(())
    }
}

/// Makes a `DISK` stand on this image, however it named its own.
pub fn set_image(disk: &mut Vector, id: opennebula_client::ImageId) {
    disk.retain(|key, _| !key.starts_with("IMAGE"));
    disk.set("IMAGE_ID", id);
}

fn is_disk_image(image: &Image) -> bool {
    matches!(image.image_type(), ImageType::Os | ImageType::Datablock)
}

fn new_disk(vector: Vector) -> Disk {
    Disk {
        vector,
        image: None,
        saved_as: None,
        is_kept: true,
    }
}

/// All disks, in the order of their IDs on the VM.
pub async fn resolve(client: &Client, plan: &Plan, template: &Template) -> Result<Vec<Disk>> {
    let machine = &plan.machine;
    let mut disks = Vec::new();
    for vector in template.vectors("DISK") {
        let mut disk = new_disk(vector.clone());
        let is_replaced = disks.is_empty() && machine.image.is_some();
        if !is_replaced && let Some(reference) = Reference::of(vector) {
            let image = async { client.info(reference.resolve(client).await?).await };
            let image = (image.await).or_cannot("find an image of `source_template`")?;
            disk.start_from("source_template", image)?;
        }
        disks.push(disk);
    }
    if let Some(lookup) = &machine.image {
        let image = lookup.find(client, Candidate::image).await?;
        match image.image_type() {
            ImageType::Os | ImageType::Datablock => {}
            ImageType::Cdrom => bail!("source_image: {image} is a CD-ROM. {NO_ISO}."),
            other => bail!("source_image: {image} is of the type {other}, and not a disk."),
        }
        match disks.first() {
            None => disks.push(new_disk(Vector::new("DISK"))),
            Some(first) if Reference::of(&first.vector).is_none() => {
                disks[0] = new_disk(Vector::new("DISK"));
            }
            Some(_) => {}
        }
        disks[0].start_from("source_image", image)?;
    }
    let first = disks.iter().position(Disk::can_be_saved).with_context(|| {
        format!("source_template: it has no disk with an image to save, so add a `source_image`. {NO_ISO}.")
    })?;
    disks[first].grow("disk_size", machine.disk_size)?;

    let default_name = |index| {
        let name = &plan.output.as_ref()?.image_name;
        Some(match index == first {
            true => name.clone(),
            false => format!("{name}-disk-{index}"),
        })
    };
    for (index, disk) in disks
        .iter_mut()
        .enumerate()
        .filter(|(_, it)| it.can_be_saved())
    {
        disk.saved_as = default_name(index);
    }
    for (index, planned) in machine.disks.iter().enumerate() {
        let name = default_name(disks.len());
        disks.push(further(client, index, planned, name).await?);
    }
    let names = Vec::from_iter(disks.iter().filter_map(|disk| disk.saved_as.as_ref()));
    for (index, name) in names.iter().enumerate() {
        check_name(name)
            .map_err(|why| anyhow::anyhow!("Cannot save a disk as {name:?}: {why}."))?;
        ensure!(
            !names[..index].contains(name),
            "Two disks would be saved as {name:?}."
        );
    }
    Ok(disks)
}

/// `default_name` is None if the build saves nothing.
async fn further(
    client: &Client,
    index: usize,
    planned: &plan::Disk,
    default_name: Option<String>,
) -> Result<Disk> {
    let mut disk = new_disk(Vector::new("DISK"));
    disk.is_kept = planned.is_kept;
    if let Some(lookup) = &planned.image {
        disk.start_from(&lookup.path, lookup.find(client, Candidate::image).await?)?;
    }
    disk.grow(&format!("disk[{index}].size"), planned.size)?;
    if planned.is_kept && (disk.image.is_none() || disk.can_be_saved()) {
        disk.saved_as = default_name.map(|name| planned.image_name.clone().unwrap_or(name));
    }
    if disk.image.is_none() && disk.saved_as.is_none() {
        disk.vector.extend([("TYPE", "fs"), ("FORMAT", "raw")]);
    }
    Ok(disk)
}
