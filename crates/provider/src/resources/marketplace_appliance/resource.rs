//! The calls that manage an appliance.

use opennebula_client::{ApplianceId, Object, Progress, Template, kind};
use tfplugin::Operation::{Create, Delete, Update};
use tfplugin::{Attr, Plan};

use super::Appliance;
use super::model::TYPES;
use crate::framework::{Context, Failure, Operation, Result, Timeouts, codec, marker, minutes};
use crate::resources::image;
use crate::resources::pool_resource::PoolResource;

const READY: i32 = 1;
const ERROR: i32 = 3;
const DISABLED: i32 = 4;

impl PoolResource for Appliance {
    type Kind = kind::Appliance;

    const NAME: &'static str = "opennebula_marketplace_appliance";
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
        if let Some(origin) = self
            .origin_id
            .value()
            .filter(|_| self.r#type.text() == "IMAGE")
        {
            image::wait_until_usable(op, origin.into())
                .await
                .map_err(|failure| {
                    failure
                        .advise("`origin_id` must name an image that is ready.")
                        .at("origin_id")
                })?;
        }
        template.set("TYPE", self.r#type.text());
        template.set("ORIGIN_ID", self.origin_id.value().map_or(-1, i64::from));
        // Without it here, any update would empty the version that the server chose.
        template.extend((!self.version.is_set()).then_some(("VERSION", "0.0")));
        let outcome = Self::allocate_marked(op, &template, || {
            op.appliance_allocate(&template, marketplace)
        })
        .await;
        if outcome.is_err() {
            // A refusal can leave an appliance behind, which the state must then know.
            let left = marker::find::<kind::Appliance>(
                &op.cleanup_client(),
                template.get(marker::KEY).unwrap_or_default(),
            )
            .await;
            if let Ok(Some(id)) = left {
                self.identity.id = id.to_string().into();
            }
        }
        outcome
    }

    async fn wait_until_ready(
        &self,
        op: &Operation<'_>,
        id: ApplianceId,
    ) -> Result<Object<kind::Appliance>> {
        wait_until_uploaded(op, id).await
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
            wait_until_uploaded(op, appliance.id).await?;
            op.appliance_enable(appliance.id, !self.disabled.is_true())
                .await?;
        }
        Ok(())
    }

    async fn delete(&self, op: &Operation<'_>, appliance: &Object<kind::Appliance>) -> Result<()> {
        op.delete(appliance.id).await?;
        let earlier = failure(appliance);
        Self::wait_until_deleted(op, appliance.id, |seen| {
            failure(seen).filter(|new| Some(new) != earlier.as_ref())
        })
        .await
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

fn failure(appliance: &Object<kind::Appliance>) -> Option<String> {
    let reason = appliance.error().unwrap_or("the driver gave no reason");
    (appliance.parsed("STATE") == Some(ERROR)).then(|| format!("it is in state ERROR: {reason}"))
}

pub async fn wait_until_uploaded(
    op: &Operation<'_>,
    id: ApplianceId,
) -> Result<Object<kind::Appliance>> {
    let judge = |seen: Option<&Object<kind::Appliance>>| match seen {
        None => Progress::Failed("it does not exist".into()),
        Some(appliance) if matches!(appliance.parsed("STATE"), Some(READY | DISABLED)) => {
            Progress::Done(appliance.clone())
        }
        Some(appliance) => failure(appliance).map_or(
            Progress::Pending("it is being uploaded".into()),
            Progress::Failed,
        ),
    };
    Ok(op.wait(id, "to be ready", judge).await?)
}
