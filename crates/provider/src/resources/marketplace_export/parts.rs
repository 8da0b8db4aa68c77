//! The objects that an export has beside its first image.

use std::collections::BTreeMap;

use opennebula_client::kind::{Datastore, Image, ServiceTemplate, VmTemplate};
use opennebula_client::{
    DatastoreId, Id, ImageId, Kind, Object, Template, UpdateMode, VmTemplateId,
};
use opennebula_runtime::{conditions, create, marker, storage, wait};

use super::MarketplaceExport;
use super::recipe::{self, Appliance, Machine, Recipe};
use crate::arguments::Access;
use crate::framework::{Failure, Operation, Result};
use crate::resources::service_template::creation;
use crate::resources::sub_resource::given;

/// Those that exist. The maps go by the names of their appliances.
#[derive(Default)]
pub struct Parts {
    pub images: BTreeMap<String, Object<Image>>,
    pub template: Option<Object<VmTemplate>>,
    pub roles: BTreeMap<String, Object<VmTemplate>>,
    pub service: Option<Object<ServiceTemplate>>,
}

fn part_name(name: &str, appliance: &str) -> String {
    format!("{name} - {appliance}")
}

fn ids<K>(objects: &BTreeMap<String, Object<K>>) -> BTreeMap<String, Id<K>> {
    objects
        .iter()
        .map(|(name, object)| (name.clone(), object.id))
        .collect()
}

async fn look<K: Kind>(op: &Operation<'_>, id: Option<Id<K>>) -> Result<Option<Object<K>>> {
    match id {
        Some(id) => op.look(id).await,
        None => Ok(None),
    }
}

async fn look_at_each<K: Kind>(
    op: &Operation<'_>,
    ids: Option<&BTreeMap<String, Id<K>>>,
) -> Result<BTreeMap<String, Object<K>>> {
    let mut found = BTreeMap::new();
    for (name, id) in ids.into_iter().flatten() {
        found.extend(op.look(*id).await?.map(|object| (name.clone(), object)));
    }
    Ok(found)
}

/// The object of this name that has the owner of `first`.
async fn beside<K: Kind>(
    op: &Operation<'_>,
    first: &Object<Image>,
    name: &str,
) -> Result<Option<Object<K>>> {
    let owner = first.owner.as_ref().map(|owner| owner.uid);
    let is_it = |it: &&Object<K>| it.name == name && it.owner.as_ref().map(|it| it.uid) == owner;
    Ok(op.pool::<K>().await?.iter().find(is_it).cloned())
}

impl Parts {
    pub async fn recorded_in(op: &Operation<'_>, export: &MarketplaceExport) -> Result<Self> {
        Ok(Self {
            images: look_at_each(op, export.other_image_ids.get()).await?,
            template: look(op, export.template_id.value()).await?,
            roles: look_at_each(op, export.role_template_ids.get()).await?,
            service: look(op, export.service_template_id.value()).await?,
        })
    }

    /// For an import, by the names that an export gives. A lone image needs no recipe, so its appliance may be gone.
    pub async fn named_after(
        op: &Operation<'_>,
        first: &Object<Image>,
        recipe: Option<&Recipe>,
    ) -> Result<Self> {
        let mut parts = Self::default();
        for source in recipe
            .iter()
            .flat_map(|recipe| recipe.images.iter().skip(1))
        {
            let found = beside(op, first, &part_name(&first.name, &source.name)).await?;
            parts
                .images
                .extend(found.map(|image| (source.name.clone(), image)));
        }
        let Some(recipe) = recipe.filter(|recipe| recipe.service.is_some()) else {
            let uses_it = |it: &Object<VmTemplate>| {
                it.template
                    .vectors("DISK")
                    .any(|disk| disk.parsed("IMAGE_ID") == Some(first.id))
            };
            parts.template = beside(op, first, &first.name).await?.filter(uses_it);
            return Ok(parts);
        };
        for machine in &recipe.machines {
            let found = beside(op, first, &part_name(&first.name, &machine.name)).await?;
            parts
                .roles
                .extend(found.map(|template| (machine.name.clone(), template)));
        }
        parts.service = beside(op, first, &first.name).await?;
        Ok(parts)
    }

    pub fn record_in(&self, export: &mut MarketplaceExport) {
        export.other_image_ids = ids(&self.images).into();
        export.template_id = self.template.as_ref().map(|it| it.id).into();
        export.role_template_ids = ids(&self.roles).into();
        export.service_template_id = self.service.as_ref().map(|it| it.id).into();
    }

    pub fn templates(&self) -> impl Iterator<Item = &Object<VmTemplate>> {
        self.template.iter().chain(self.roles.values())
    }

    pub fn has_top(&self) -> bool {
        self.template.is_some() || self.service.is_some()
    }

    pub fn access(&self) -> Vec<Access> {
        let all = self
            .images
            .values()
            .map(Access::of)
            .chain(self.templates().map(Access::of));
        all.chain(self.service.iter().map(Access::of)).collect()
    }

    /// Makes what is missing, and points what uses it there. Each is in `self` as soon as it exists.
    pub async fn complete(
        &mut self,
        op: &Operation<'_>,
        export: &MarketplaceExport,
        first: ImageId,
    ) -> Result<()> {
        let (recipe, name) = (
            Recipe::of(op, given(&export.appliance_id, "appliance_id")?).await?,
            export.name.text(),
        );
        let mut new_images = Vec::new();
        for source in recipe.images.iter().skip(1) {
            if !self.images.contains_key(&source.name) {
                let datastore = match recipe::is_file(source) {
                    true => first_file_datastore(op).await?,
                    false => given(&export.datastore_id, "datastore_id")?,
                };
                let ours = Template::new()
                    .with("NAME", part_name(name, &source.name))
                    .with(marker::KEY, marker::fresh());
                let id = download(op, source, ours, datastore).await?;
                self.images.insert(source.name.clone(), made(op, id).await?);
                new_images.push(source.name.as_str());
            }
        }
        for image in self.images.values() {
            wait::until(op, image.id, "to be ready", conditions::image_ready).await?;
        }
        if !export.with_template.is_true() {
            return Ok(());
        }
        let mut images = ids(&self.images);
        images.extend(
            recipe
                .images
                .first()
                .map(|source| (source.name.clone(), first)),
        );
        let roles_before = self.roles.len();
        for machine in &recipe.machines {
            let held = if recipe.service.is_some() {
                self.roles.get(&machine.name)
            } else {
                self.template.as_ref()
            };
            match held {
                Some(held) if new_images.iter().any(|image| machine.uses(image)) => {
                    let mut references = machine.template(&images);
                    references.retain(|it| matches!(it.name(), "DISK" | "OS" | "CONTEXT"));
                    op.update(held.id, &references, UpdateMode::Merge).await?;
                }
                Some(_) => {}
                None if recipe.service.is_some() => {
                    let id = make_template(op, machine, &part_name(name, &machine.name), &images)
                        .await?;
                    self.roles.insert(machine.name.clone(), made(op, id).await?);
                }
                None => {
                    self.template =
                        Some(made(op, make_template(op, machine, name, &images).await?).await?)
                }
            }
        }
        match &recipe.service {
            Some(source) if self.service.is_none() || self.roles.len() > roles_before => {
                self.write_service(op, source, name).await
            }
            _ => Ok(()),
        }
    }

    async fn write_service(
        &mut self,
        op: &Operation<'_>,
        source: &Appliance,
        name: &str,
    ) -> Result<()> {
        let body = Recipe::service_body(op, source, name, &ids(&self.roles)).await?;
        if self.service.is_none() {
            let (mut marked, mark) = (body.clone(), marker::fresh());
            marked[creation::MARKER] = mark.as_str().into();
            let (id, twins) =
                creation::create(op, &mark, || op.service_template_allocate(&marked)).await?;
            self.service = Some(made(op, id).await?);
            create::remove_twins(op, twins).await;
        }
        // This also drops the marker, which services would inherit.
        for service in self.service.iter() {
            op.require_same_in_flow(service).await?;
            op.service_template_replace(service.id, &body).await?;
        }
        Ok(())
    }

    pub async fn delete_templates(&mut self, op: &Operation<'_>) -> Result<()> {
        for service in self.service.iter() {
            op.delete(service.id).await?;
        }
        for template in Vec::from_iter(self.templates()) {
            op.delete(template.id).await?;
        }
        (self.service, self.template, self.roles) = Default::default();
        Ok(())
    }

    /// Renames those that still have the names that they were given.
    pub async fn rename(&self, op: &Operation<'_>, old: &str, new: &str) -> Result<()> {
        for (source, image) in &self.images {
            rename(op, image, &part_name(old, source), &part_name(new, source)).await?;
        }
        for (source, template) in &self.roles {
            rename(
                op,
                template,
                &part_name(old, source),
                &part_name(new, source),
            )
            .await?;
        }
        for template in self.template.iter() {
            rename(op, template, old, new).await?;
        }
        for service in self.service.iter() {
            rename(op, service, old, new).await?;
        }
        Ok(())
    }
}

async fn rename<K: Kind>(
    op: &Operation<'_>,
    object: &Object<K>,
    old: &str,
    new: &str,
) -> Result<()> {
    if object.name == old && old != new {
        op.rename(object.id, new).await?;
    }
    Ok(())
}

/// It exists, so it is read even if time has run out.
async fn made<K: Kind>(op: &Operation<'_>, id: Id<K>) -> Result<Object<K>> {
    Ok(op
        .retry_on_cleanup(|client| async move { client.info(id).await })
        .await?)
}

/// Starts to download an image appliance. `ours` has a name and a marker.
pub async fn download(
    op: &Operation<'_>,
    source: &Appliance,
    ours: Template,
    datastore: DatastoreId,
) -> Result<ImageId> {
    let mut template = recipe::embedded(source, "APPTEMPLATE64")?;
    template.merge(ours.with("FROM_APP", source.id));
    Ok(storage::create_image(op, &template, datastore).await?)
}

async fn make_template(
    op: &Operation<'_>,
    machine: &Machine,
    name: &str,
    images: &BTreeMap<String, ImageId>,
) -> Result<VmTemplateId> {
    let template = machine
        .template(images)
        .with("NAME", name)
        .with(marker::KEY, marker::fresh());
    let made = create::once_marked(op, &template, || op.template_allocate(&template)).await;
    made.map_err(|error| Failure::from(error).during("make the template"))
}

async fn first_file_datastore(op: &Operation<'_>) -> Result<DatastoreId> {
    let pool = op.pool::<Datastore>().await?;
    let found = pool
        .iter()
        .find(|datastore| datastore.field("TYPE") == Some("2"));
    found
        .map(|datastore| datastore.id)
        .ok_or_else(|| Failure::new("It needs a file datastore, and this user sees none."))
}
