//! Its calls.

use std::time::Duration;

use opennebula_client::{ApplianceId, Object as Remote, Progress, Template, kind};
use tfplugin::{Attr, Operation, Plan};

use super::Appliance;
use super::model::TYPES;
use crate::cloud::{Cx, Job};
use crate::failure::{Failure, Result};
use crate::image;
use crate::shared::{Managed, codec, marker, minutes};

const READY: i32 = 1;
const ERROR: i32 = 3;
const DISABLED: i32 = 4;

impl Managed for Appliance {
    type Kind = kind::Appliance;

    const NAME: &'static str = "opennebula_marketplace_appliance";
    const TIMEOUTS: &'static [(Operation, Duration)] = &[
        (Operation::Create, minutes(20)),
        (Operation::Update, minutes(20)),
        (Operation::Delete, minutes(20)),
    ];
    const RESERVED: &'static [&'static str] = &["IMPORT_ID", "LINK", "TYPE"];

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    async fn plan(_: &Cx, plan: &mut Plan<Self>) -> Result<()> {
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

    async fn allocate(&mut self, job: &Job<'_>, mut template: Template) -> Result<ApplianceId> {
        let marketplace = self
            .market_id
            .value()
            .ok_or_else(|| Failure::new("`market_id` is not set."))?;
        if let Some(origin) = self
            .origin_id
            .value()
            .filter(|_| self.r#type.text() == "IMAGE")
        {
            image::wait_until_usable(job, origin.into())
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
        let outcome = Self::allocate_marked(job, &template, || {
            job.appliance_allocate(&template, marketplace)
        })
        .await;
        if outcome.is_err() {
            // A refusal can leave an appliance behind, which the state must then know.
            let left = marker::find::<kind::Appliance>(
                &job.owed(),
                template.get(marker::KEY).unwrap_or_default(),
            )
            .await;
            if let Ok(Some(id)) = left {
                self.identity.id = id.to_string().into();
            }
        }
        outcome
    }

    async fn settle(&self, job: &Job<'_>, id: ApplianceId) -> Result<Remote<kind::Appliance>> {
        wait_until_uploaded(job, id).await
    }

    async fn observe(&mut self, _: &Job<'_>, appliance: &Remote<kind::Appliance>) -> Result<()> {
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
        job: &Job<'_>,
        appliance: &Remote<kind::Appliance>,
        _: Option<&mut Self>,
    ) -> Result<()> {
        if self.disabled.is_true() != is_disabled(appliance) {
            wait_until_uploaded(job, appliance.id).await?;
            job.appliance_enable(appliance.id, !self.disabled.is_true())
                .await?;
        }
        Ok(())
    }

    async fn delete(&self, job: &Job<'_>, appliance: &Remote<kind::Appliance>) -> Result<()> {
        job.delete(appliance.id).await?;
        let earlier = failure(appliance);
        Self::wait_until_deleted(job, appliance.id, |seen| {
            failure(seen).filter(|new| Some(new) != earlier.as_ref())
        })
        .await
    }
}

/// What it holds, as `type` names it.
pub fn content(appliance: &Remote<kind::Appliance>) -> Option<&'static str> {
    TYPES
        .get(appliance.parsed::<usize>("TYPE")?.checked_sub(1)?)
        .copied()
}

pub fn is_disabled(appliance: &Remote<kind::Appliance>) -> bool {
    appliance.parsed("STATE") == Some(DISABLED)
}

fn failure(appliance: &Remote<kind::Appliance>) -> Option<String> {
    let reason = appliance.error().unwrap_or("the driver gave no reason");
    (appliance.parsed("STATE") == Some(ERROR)).then(|| format!("it is in state ERROR: {reason}"))
}

pub async fn wait_until_uploaded(
    job: &Job<'_>,
    id: ApplianceId,
) -> Result<Remote<kind::Appliance>> {
    let judge = |seen: Option<&Remote<kind::Appliance>>| match seen {
        None => Progress::Failed("it does not exist".into()),
        Some(appliance) if matches!(appliance.parsed("STATE"), Some(READY | DISABLED)) => {
            Progress::Done(appliance.clone())
        }
        Some(appliance) => failure(appliance).map_or(
            Progress::Pending("it is being uploaded".into()),
            Progress::Failed,
        ),
    };
    Ok(job.wait(id, "to be ready", judge).await?)
}
