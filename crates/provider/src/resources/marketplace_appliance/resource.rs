//! The calls that manage an appliance.

use opennebula_client::{ApplianceId, Object, Template, kind};
use opennebula_runtime::{conditions, create, marker, wait};
use tfplugin::Operation::{Create, Delete, Update};
use tfplugin::{Attr, Plan};

use super::Appliance;
use super::model::TYPES;
use crate::framework::{
    Context, Failure, Operation, Result, Timeouts, codec, minutes, restore_default,
};
use crate::resources::pool_resource::PoolResource;

const DISABLED: i32 = 4;
const FIRST_VERSION: &str = "0.0";

impl PoolResource for Appliance {
    type Kind = kind::Appliance;

    const NAME: &'static str = "opennebula_marketplace_appliance";
    const USES_IMAGES: bool = true;
    const TIMEOUTS: Timeouts = &[
        (Create, minutes(20)),
        (Update, minutes(20)),
        (Delete, minutes(20)),
    ];
    const RESERVED: &'static [&'static str] = &["IMPORT_ID", "LINK", "TYPE"];

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    async fn plan(_: &Context, plan: &mut Plan<Self>) -> Result<()> {
        if plan.prior.is_some() {
            restore_default(
                &plan.config.version,
                &mut plan.planned.version,
                FIRST_VERSION,
            );
        }
        if plan.prior.is_none()
            && plan.config.r#type.text() == "IMAGE"
            && plan.config.origin_id.is_unset()
        {
            return Err(Failure::new(
                "An appliance of type IMAGE needs the ID of the image to upload.",
            )
            .at("origin_id"));
        }
        Ok(())
    }

    async fn allocate(
        &mut self,
        op: &Operation<'_>,
        mut template: Template,
    ) -> Result<ApplianceId> {
        let marketplace = self
            .market_id
            .value()
            .ok_or_else(|| Failure::new("`market_id` is not set."))?;
        if let Some(origin) = self.origin_id.value()
            && self.r#type.text() == "IMAGE"
        {
            wait::until(op, origin.into(), "to be ready", conditions::image_ready)
                .await
                .map_err(|error| {
                    Failure::from(error)
                        .advise("`origin_id` must name an image that is ready.")
                        .at("origin_id")
                })?;
        }
        template.set("TYPE", self.r#type.text());
        template.set("ORIGIN_ID", self.origin_id.value().map_or(-1, i64::from));
        // Without it here, any update would empty the version that the server chose.
        if !self.version.is_set() {
            template.set("VERSION", FIRST_VERSION);
        }
        let outcome = create::once_marked(op, &template, || {
            op.appliance_allocate(&template, marketplace)
        })
        .await;
        if let (Some(origin), "IMAGE") = (self.origin_id.value(), self.r#type.text()) {
            op.cx.provider.image_locks.note_copy(origin.into()).await;
        }
        if outcome.is_err() {
            // A refusal can leave an appliance behind, which the state must then know.
            let left = create::find::<kind::Appliance>(
                &op.cleanup_client(),
                self.name.text(),
                template.get(marker::KEY).unwrap_or_default(),
            )
            .await;
            if let Ok(Some(id)) = left {
                self.identity.id = id.to_string().into();
            }
        }
        Ok(outcome?)
    }

    async fn wait_until_ready(
        &self,
        op: &Operation<'_>,
        id: ApplianceId,
    ) -> Result<Object<kind::Appliance>> {
        Ok(wait::until(op, id, "to be ready", conditions::appliance_ready).await?)
    }

    async fn observe(
        &mut self,
        _: &Operation<'_>,
        appliance: &Object<kind::Appliance>,
    ) -> Result<()> {
        *self = codec::decode(self, &appliance.template);
        self.market_id = appliance.parsed("MARKETPLACE_ID").into();
        self.r#type = content(appliance).into();
        self.origin_id = appliance.parsed("ORIGIN_ID").into();
        self.version = appliance.field("VERSION").into();
        self.disabled = is_disabled(appliance).into();
        Ok(())
    }

    async fn change(
        &mut self,
        op: &Operation<'_>,
        appliance: &Object<kind::Appliance>,
        _: Option<&mut Self>,
    ) -> Result<()> {
        if self.disabled.is_true() != is_disabled(appliance) {
            wait::until(op, appliance.id, "to be ready", conditions::appliance_ready).await?;
            op.appliance_enable(appliance.id, !self.disabled.is_true())
                .await?;
        }
        Ok(())
    }

    async fn delete(&self, op: &Operation<'_>, appliance: &Object<kind::Appliance>) -> Result<()> {
        op.delete(appliance.id).await?;
        let earlier = conditions::appliance_deleted(Some(appliance));
        // An error that it had before does not say that the deletion failed.
        let condition =
            |seen: Option<&Object<kind::Appliance>>| match conditions::appliance_deleted(seen) {
                now if now == earlier => conditions::deleted(seen, |_| None),
                now => now,
            };
        Ok(wait::until_deleted(op, appliance.id, condition).await?)
    }
}

/// What it holds, as `type` names it.
pub fn content(appliance: &Object<kind::Appliance>) -> Option<&'static str> {
    TYPES
        .get(appliance.parsed::<usize>("TYPE")?.checked_sub(1)?)
        .copied()
}

pub fn is_disabled(appliance: &Object<kind::Appliance>) -> bool {
    appliance.parsed("STATE") == Some(DISABLED)
}
