//! The steps that make the images and the template.

use anyhow::Result;
use opennebula_client::{Client, Id, Kind, Template, UpdateMode, VmId, kind};
use opennebula_runtime::create;
use opennebula_runtime::image::{self, SourceDisk};

use super::blueprint::Blueprint;
use super::machine::make_shareable;
use super::names::Names;
use super::plan::{Output, Plan};
use super::{Build, STEP_TIMEOUT};
use crate::cloud::OrCannot;

pub async fn check_names(
    client: &Client,
    plan: &Plan,
    blueprint: &Blueprint<'_>,
    force: bool,
) -> Result<(Names<kind::Image>, Names<kind::VmTemplate>)> {
    let (mut images, mut templates) = (Names::new(), Names::new());
    for name in blueprint.disks.iter().filter_map(|it| it.saved_as.as_ref()) {
        images.check(client, name, force).await?;
    }
    if let Some(name) = plan
        .output
        .as_ref()
        .and_then(|it| it.template_name.as_ref())
    {
        templates.check(client, name, force).await?;
    }
    Ok((images, templates))
}

impl Build<'_> {
    /// Only a clone can have the attributes that the user is not allowed to set.
    pub(super) async fn make_template(&mut self) -> Result<()> {
        let (client, name) = (self.within(STEP_TIMEOUT), self.scratch_name());
        let empty = Template::new().with("NAME", &name);
        // Another build's -force may have replaced the source by now.
        let source = match &self.blueprint.template {
            Some(source) => (client.find(source.id).await).or_cannot("read `source_template`")?,
            None => None,
        };
        let write = || async {
            match &source {
                Some(source) => client.template_clone(source.id, &name).await,
                None => client.template_allocate(&empty).await,
            }
        };
        let id = create::once_named(&client, &name, write).await;
        self.template = Some(id.or_cannot("make the VM template")?);
        Ok(())
    }

    pub(super) async fn save_disks(&mut self, vm: VmId, output: &Output) -> Result<()> {
        for (index, disk) in (0..).zip(&self.blueprint.disks) {
            let (Some(name), None) = (&disk.saved_as, self.saved[index as usize]) else {
                continue;
            };
            (self
                .run
                .ui
                .say(format!("Saving disk {index} as {name:?}...")))
            .await;
            let (client, scratch) = (self.within(self.plan.save_timeout), self.scratch_name());
            let source = SourceDisk {
                vm,
                disk: index,
                snapshot: None,
            };
            let (mut made, goal) = (None, format!("save disk {index}"));
            (image::save_disk(&client, source, &scratch, output.datastore, &mut made).await)
                .or_cannot(&goal)?;
            if let Some(id) = made {
                make_shareable(&client, id).await.or_cannot(&goal)?;
            }
            self.saved[index as usize] = made;
        }
        Ok(())
    }

    /// Takes a moment, and is not interrupted: others can see the results from here on.
    pub(super) async fn publish(&mut self, output: &Output) -> Result<()> {
        let (client, force) = (self.regardless(STEP_TIMEOUT), self.run.flags.force);
        for id in self.saved.iter().flatten() {
            (self.describe(&client, *id, output, Template::new(), UpdateMode::Merge)).await?;
        }
        if let Some(id) = self.template {
            let contents = self.blueprint.new_template(&self.saved);
            (self.describe(&client, id, output, contents, UpdateMode::Replace)).await?;
        }
        for (id, name) in self.images() {
            let scratch = self.scratch_name();
            (self.image_names.give(&client, id, &name, scratch, force)).await?;
        }
        if let Some((id, name)) = self.template.zip(output.template_name.as_ref()) {
            let scratch = self.scratch_name();
            (self.template_names.give(&client, id, name, scratch, force)).await?;
        }
        Ok(())
    }

    /// Each saved image, with the name that it is to have.
    pub(super) fn images(&self) -> Vec<(Id<kind::Image>, String)> {
        let disks = self.saved.iter().zip(&self.blueprint.disks);
        Vec::from_iter(disks.filter_map(|(id, disk)| id.zip(disk.saved_as.clone())))
    }

    async fn describe<K: Kind>(
        &self,
        client: &Client,
        id: Id<K>,
        output: &Output,
        mut contents: Template,
        mode: UpdateMode,
    ) -> Result<()> {
        let object = format!("{} {id}", K::NOUN);
        contents.merge(output.attributes.clone());
        if !contents.is_empty() {
            (client.update(id, &contents, mode).await).or_cannot(format!("write {object}"))?;
        }
        if let Some(group) = self.blueprint.group {
            (client.chown(id, None, Some(group)).await)
                .or_cannot(format!("give {object} its `group`"))?;
        }
        if let Some(permissions) = output.permissions {
            (client.chmod(id, permissions).await)
                .or_cannot(format!("give {object} its `permissions`"))?;
        }
        Ok(())
    }
}
