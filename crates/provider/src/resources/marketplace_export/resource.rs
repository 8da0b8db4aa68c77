//! The calls that manage an export from a marketplace. The server has no call for an export: a client makes the two objects.

use opennebula_client::{ApplianceId, ImageId, Kind, Object, Template, Vector, VmTemplateId, kind};
use opennebula_runtime::{conditions, create, marker, wait};
use tfplugin::Attr;
use tfplugin::Operation::{Create, Delete};

use super::MarketplaceExport;
use crate::arguments::Access;
use crate::framework::{Failure, Operation, Result, Timeouts, checks, in_use, minutes};
use crate::resources::image::Image;
use crate::resources::marketplace_appliance as appliance;
use crate::resources::pool_resource::PoolResource;
use opennebula_runtime::storage;

const IN_USE: &str = "Terminate them or detach the disk, then try again. To replace an export that VMs use, give the new one another name and set `create_before_destroy` in its `lifecycle` block.";

impl PoolResource for MarketplaceExport {
    type Kind = kind::Image;

    const NAME: &'static str = "opennebula_marketplace_export";
    const TIMEOUTS: Timeouts = &[(Create, minutes(60)), (Delete, minutes(20))];
    const RESERVED: &'static [&'static str] = &[
        "DEV_PREFIX",
        "DRIVER",
        "FORMAT",
        "FROM_APP",
        "FROM_APP_MD5",
        "FROM_APP_NAME",
    ];

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    async fn allocate(&mut self, op: &Operation<'_>, ours: Template) -> Result<ImageId> {
        let datastore = self
            .datastore_id
            .value()
            .ok_or_else(|| Failure::new("`datastore_id` is not set."))?;
        let source = self
            .source(op)
            .await
            .map_err(|failure| failure.at("appliance_id"))?;
        let mut template = embedded(&source, "APPTEMPLATE64")?;
        template.merge(ours.with("FROM_APP", source.id));
        Ok(storage::create_image(op, &template, datastore).await?)
    }

    async fn wait_until_ready(
        &self,
        op: &Operation<'_>,
        id: ImageId,
    ) -> Result<Object<kind::Image>> {
        Ok(wait::until(op, id, "to be ready", conditions::image_ready).await?)
    }

    async fn observe(&mut self, op: &Operation<'_>, image: &Object<kind::Image>) -> Result<()> {
        let template = if op.is_import() {
            if !image.template.contains("FROM_APP") {
                return Err(Failure::new("It was not exported from an appliance.")
                    .advise("Import it as an `opennebula_image`."));
            }
            exported_template(op, image).await?
        } else {
            self.template(op).await?
        };
        // An update by hand can drop the attribute, and the image is no other for that.
        self.appliance_id = image
            .template
            .parsed("FROM_APP")
            .or(self.appliance_id.value())
            .into();
        self.datastore_id = image.datastore_id().into();
        self.image_id = image.id.into();
        self.template_id = template.as_ref().map(|template| template.id).into();
        self.with_template = template.is_some().into();
        // An argument has drifted if either object differs from it.
        let of_image = Access::of(image);
        let of_template = template
            .as_ref()
            .map_or_else(|| of_image.clone(), Access::of);
        for (expected, image, template) in [
            (
                &mut self.permissions,
                of_image.permissions,
                of_template.permissions,
            ),
            (&mut self.owner, of_image.owner, of_template.owner),
            (&mut self.group, of_image.group, of_template.group),
        ] {
            *expected = if *expected == image { template } else { image };
        }
        Ok(())
    }

    async fn change(
        &mut self,
        op: &Operation<'_>,
        image: &Object<kind::Image>,
        prior: Option<&mut Self>,
    ) -> Result<()> {
        let mut fresh = Self::default();
        let prior = prior.unwrap_or(&mut fresh);
        let template = match (prior.template(op).await?, self.with_template.is_true()) {
            (None, true) => {
                let id = self
                    .make_template(op, image)
                    .await
                    .map_err(|failure| failure.during("make the template"))?;
                (prior.template_id, self.template_id) = (id.into(), id.into());
                Some(op.info(id).await?)
            }
            (Some(template), false) => {
                op.delete(template.id).await?;
                None
            }
            (template, _) => template,
        };
        self.template_id = template.as_ref().map(|template| template.id).into();
        if let Some(template) = template {
            if template.name == image.name && image.name != self.name.text() {
                op.rename(template.id, self.name.text()).await?;
            }
            self.share(op, &template, prior).await?;
        }
        self.share(op, image, prior).await
    }

    async fn delete(&self, op: &Operation<'_>, image: &Object<kind::Image>) -> Result<()> {
        in_use::wait_until_free(op, &image.vms(), Vec::new(), IN_USE).await?;
        if let Some(template) = self.template(op).await? {
            op.delete(template.id).await?;
        }
        Image::default().delete(op, image).await
    }
}

impl MarketplaceExport {
    /// The appliance, once it is uploaded: the server would export half of one without a word.
    async fn source(&self, op: &Operation<'_>) -> Result<Object<kind::Appliance>> {
        let source = wait::until(
            op,
            self.appliance()?,
            "to be ready",
            conditions::appliance_ready,
        )
        .await?;
        match appliance::content(&source) {
            _ if appliance::is_disabled(&source) => {
                Err(Failure::new(format!("{source} is disabled.")))
            }
            Some("IMAGE") => Ok(source),
            _ => Err(Failure::new(format!("{source} is not of type IMAGE."))
                .advise("Export the image appliances that it names, one by one.")),
        }
    }

    fn appliance(&self) -> Result<ApplianceId> {
        self.appliance_id
            .value()
            .ok_or_else(|| Failure::new("`appliance_id` is not set."))
    }

    async fn template(&self, op: &Operation<'_>) -> Result<Option<Object<kind::VmTemplate>>> {
        match self.template_id.value() {
            Some(id) => op.look(id).await,
            None => Ok(None),
        }
    }

    async fn make_template(
        &self,
        op: &Operation<'_>,
        image: &Object<kind::Image>,
    ) -> Result<VmTemplateId> {
        let mut template = embedded(&op.info(self.appliance()?).await?, "VMTEMPLATE64")?;
        template.set("NAME", self.name.text());
        template.set(marker::KEY, marker::fresh());
        template.push(Vector::new("DISK").with("IMAGE_ID", image.id));
        Ok(create::once_marked(op, &template, || op.template_allocate(&template)).await?)
    }

    async fn share<K: Kind>(
        &self,
        op: &Operation<'_>,
        object: &Object<K>,
        prior: &Self,
    ) -> Result<()> {
        let mut access = Access {
            permissions: self.permissions.clone(),
            owner: self.owner.clone(),
            group: self.group.clone(),
            ..Access::default()
        };
        access
            .take_back_permissions::<K>(op, &prior.permissions)
            .await?;
        access.apply(op, object).await
    }
}

/// The template that an appliance keeps in Base64 under `key`; an empty one if it has none.
fn embedded(source: &Object<kind::Appliance>, key: &str) -> Result<Template> {
    let encoded = source
        .template
        .get(key)
        .or(source.field(key))
        .unwrap_or_default();
    let text = checks::from_base64(encoded).and_then(|bytes| String::from_utf8(bytes).ok());
    let unreadable =
        |reason: String| Failure::new(format!("The {key} of {source} cannot be read: {reason}"));
    let text = text.ok_or_else(|| unreadable("it is not text in Base64".into()))?;
    text.parse()
        .map_err(|error: opennebula_client::Error| unreadable(error.to_string()))
}

/// The template that an export made beside `image`: it has the image's name, and boots from it.
async fn exported_template(
    op: &Operation<'_>,
    image: &Object<kind::Image>,
) -> Result<Option<Object<kind::VmTemplate>>> {
    let uses_it = |disk: &Vector| disk.parsed("IMAGE_ID") == Some(image.id);
    let pool = op.pool::<kind::VmTemplate>().await?;
    Ok(pool
        .iter()
        .find(|template| {
            template.name == image.name && template.template.vectors("DISK").any(uses_it)
        })
        .cloned())
}
