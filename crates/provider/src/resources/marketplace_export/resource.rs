//! The calls that manage an export from a marketplace. The server has no call for an export: a client makes the objects.

use opennebula_client::{ImageId, Kind, Object, Template, kind};
use opennebula_runtime::{conditions, wait};
use tfplugin::Operation::{Create, Delete, Update};
use tfplugin::{Attr, Plan};

use super::MarketplaceExport;
use super::parts::{self, Parts};
use super::recipe::Recipe;
use crate::arguments::Access;
use crate::framework::{Context, Failure, Operation, Result, Timeouts, minutes};
use crate::resources::image::{check_deletable, delete_with_templates};
use crate::resources::pool_resource::PoolResource;
use crate::resources::sub_resource::given;

/// On the first image of a template or a service: the ID of that appliance. FROM_APP has the image's own.
const WHOLE_KEY: &str = "TF_FROM_APP";
/// The note that a part has gone, or was never made, which the outputs alone cannot show.
const INCOMPLETE_NOTE: &str = "incomplete";

impl PoolResource for MarketplaceExport {
    type Kind = kind::Image;

    const NAME: &'static str = "opennebula_marketplace_export";
    const TIMEOUTS: Timeouts = &[
        (Create, minutes(60)),
        (Update, minutes(60)),
        (Delete, minutes(20)),
    ];
    const RESERVED: &'static [&'static str] = &[
        "DEV_PREFIX",
        "DRIVER",
        "FORMAT",
        "FROM_APP",
        "FROM_APP_MD5",
        "FROM_APP_NAME",
        WHOLE_KEY,
    ];

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    async fn plan(cx: &Context, plan: &mut Plan<Self>) -> Result<()> {
        if is_incomplete(cx) {
            let planned = &mut plan.planned;
            (planned.other_image_ids, planned.role_template_ids) = (Attr::Unknown, Attr::Unknown);
        }
        Ok(())
    }

    async fn allocate(&mut self, op: &Operation<'_>, mut ours: Template) -> Result<ImageId> {
        let id = given(&self.appliance_id, "appliance_id")?;
        let recipe = Recipe::of(op, id)
            .await
            .map_err(|failure| failure.at("appliance_id"))?;
        if let (Some(service), true) = (&recipe.service, self.with_template.is_true()) {
            op.require_flow()?;
            let stand_ins = recipe.machines.iter().map(|it| (it.name.clone(), 0.into()));
            // What this server cannot take is known before any download.
            Recipe::service_body(op, service, self.name.text(), &stand_ins.collect()).await?;
        }
        let first = recipe
            .images
            .first()
            .ok_or_else(|| Failure::new("It has no image."))?;
        if first.id != id {
            ours.set(WHOLE_KEY, id);
        }
        parts::download(op, first, ours, given(&self.datastore_id, "datastore_id")?).await
    }

    async fn wait_until_ready(
        &self,
        op: &Operation<'_>,
        id: ImageId,
    ) -> Result<Object<kind::Image>> {
        Ok(wait::until(op, id, "to be ready", conditions::image_ready).await?)
    }

    async fn observe(&mut self, op: &Operation<'_>, image: &Object<kind::Image>) -> Result<()> {
        let whole = image.template.parsed(WHOLE_KEY);
        let source = whole.or(image.template.parsed("FROM_APP"));
        let parts = if !op.is_import() {
            Parts::recorded_in(op, self).await?
        } else if let Some(whole) = whole {
            Parts::named_after(op, image, Some(&Recipe::of(op, whole).await?)).await?
        } else if source.is_some() {
            Parts::named_after(op, image, None).await?
        } else {
            return Err(Failure::new("It was not exported from an appliance.")
                .advise("Import it as an `opennebula_image`."));
        };
        let count = |export: &Self| {
            let images = export.other_image_ids.get().map_or(0, |all| all.len());
            images + export.role_template_ids.get().map_or(0, |all| all.len())
        };
        if parts.images.len() + parts.roles.len() < count(self) {
            op.cx.set_note(INCOMPLETE_NOTE, true);
        }
        parts.record_in(self);
        // An update by hand can drop the attribute, and the image is no other for that.
        self.appliance_id = self.appliance_id.value().or(source).into();
        self.datastore_id = image.datastore_id().into();
        self.image_id = image.id.into();
        self.with_template = parts.has_top().into();
        // An argument has drifted if any object differs from it.
        let all = [vec![Access::of(image)], parts.access()].concat();
        let held = |expected: &Attr<String>, pick: fn(&Access) -> &Attr<String>| {
            let mut values = all.iter().map(pick);
            values
                .find(|held| *held != expected)
                .unwrap_or(expected)
                .clone()
        };
        self.permissions = held(&self.permissions, |access| &access.permissions);
        self.owner = held(&self.owner, |access| &access.owner);
        self.group = held(&self.group, |access| &access.group);
        Ok(())
    }

    async fn change(
        &mut self,
        op: &Operation<'_>,
        image: &Object<kind::Image>,
        prior: Option<&mut Self>,
    ) -> Result<()> {
        let (mut fresh, is_new) = (Self::default(), prior.is_none());
        let prior = prior.unwrap_or(&mut fresh);
        let mut parts = Parts::recorded_in(op, prior).await?;
        let with_template = self.with_template.is_true();
        let outcome = async {
            parts.rename(op, &image.name, self.name.text()).await?;
            if !with_template {
                parts.delete_templates(op).await?;
            }
            if is_new || is_incomplete(op.cx) || (with_template && !parts.has_top()) {
                parts.complete(op, self, image.id).await?;
            }
            Ok::<_, Failure>(())
        };
        let outcome = outcome.await;
        parts.record_in(prior);
        parts.record_in(self);
        outcome?;
        if is_incomplete(op.cx) {
            op.cx.set_note(INCOMPLETE_NOTE, false);
        }
        for service in parts.service.iter() {
            self.share(op, service, prior).await?;
        }
        for template in Vec::from_iter(parts.templates()) {
            self.share(op, template, prior).await?;
        }
        for image in parts.images.values().chain([image]) {
            self.share(op, image, prior).await?;
        }
        Ok(())
    }

    async fn delete(&self, op: &Operation<'_>, image: &Object<kind::Image>) -> Result<()> {
        let mut parts = Parts::recorded_in(op, self).await?;
        // The first image goes last, since the state forgets the rest once that is gone.
        let images = Vec::from_iter(parts.images.values().chain([image]).cloned());
        check_deletable(op, &images, &Vec::from_iter(parts.templates().cloned())).await?;
        parts.delete_templates(op).await?;
        delete_with_templates(op, &images, &[]).await
    }
}

fn is_incomplete(cx: &Context) -> bool {
    cx.note(INCOMPLETE_NOTE) == Some(true)
}

impl MarketplaceExport {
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
