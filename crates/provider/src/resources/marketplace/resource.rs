//! The calls that manage a marketplace.

use opennebula_client::{MarketplaceId, Object, Template, Version, kind};
use opennebula_runtime::create;
use opennebula_runtime::text::{is_yes, listed};
use tfplugin::Operation::{Create, Update};
use tfplugin::{Attr, Diagnostic, Diagnostics, Model, Plan};

use super::Marketplace;
use super::model::S3;
use crate::framework::{
    Context, Failure, Operation, Result, Timeouts, codec, minutes, refuse_several,
};
use crate::resources::pool_resource::PoolResource;

const DRIVER: &str = "MARKET_MAD";

impl PoolResource for Marketplace {
    type Kind = kind::Marketplace;

    const NAME: &'static str = "opennebula_marketplace";
    const TIMEOUTS: Timeouts = &[(Create, minutes(20)), (Update, minutes(20))];
    /// What the blocks stand for.
    const RESERVED: &'static [&'static str] = &[
        DRIVER,
        "ACCESS_KEY_ID",
        "AWS",
        "BASE_URL",
        "BRIDGE_LIST",
        "BUCKET",
        "CPU",
        "ENDPOINT",
        "FILESYSTEM",
        "FORCE_PATH_STYLE",
        "FORMAT",
        "FREE_MB",
        "IMAGE_SIZE_MB",
        "MEMORY",
        "PRIVILEGED",
        "PUBLIC_DIR",
        "READ_LENGTH",
        "REGION",
        "SECRET_ACCESS_KEY",
        "SIGNATURE_VERSION",
        "SKIP_UNTESTED",
        "TOTAL_MB",
        "USED_MB",
        "VCPU",
    ];

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    fn render(&self) -> Template {
        let backends = [
            ("http", encode(&self.http)),
            ("s3", self.s3.items().first().map(S3::encode)),
            ("one", encode(&self.one)),
            ("linuxcontainers", encode(&self.lxc)),
            ("turnkeylinux", encode(&self.turnkey)),
            (
                "dockerhub",
                if self.dockerhub.is_true() {
                    Some(Template::new())
                } else {
                    None
                },
            ),
        ];
        let mut template = codec::encode(self);
        for (driver, settings) in backends {
            template.merge(
                settings
                    .map(|settings| settings.with(DRIVER, driver))
                    .unwrap_or_default(),
            );
        }
        template
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        refuse_several(self, &["http", "s3", "one", "lxc", "turnkey"], diagnostics);
    }

    async fn plan(cx: &Context, plan: &mut Plan<Self>) -> Result<()> {
        let Some(prior) = &plan.prior else {
            return plan.config.check_new(cx).await;
        };
        if plan.planned.disabled.is_true()
            && !prior.disabled.is_true()
            && cx.provider.is_reachable()
        {
            let marketplace = Operation::new(cx)?
                .info(prior.identity.parse::<MarketplaceId>()?)
                .await?;
            if let Some(appliances) = appliances(&marketplace) {
                let detail = format!(
                    "The server deletes {appliances}. Enabling the marketplace does not bring back what you published."
                );
                cx.report(
                    Diagnostic::warning(
                        format!("Disabling {marketplace} deletes its appliances"),
                        detail,
                    )
                    .at("disabled"),
                );
            }
        }
        Ok(())
    }

    async fn allocate(&mut self, op: &Operation<'_>, template: Template) -> Result<MarketplaceId> {
        let made = create::once_marked(op, &template, || op.marketplace_allocate(&template)).await;
        made.map_err(|error| Failure::from(error).advise_on("method registry code", "OpenNebula 7.4.0 fails so on a federation's slave. Make the marketplace in the master's zone."))
    }

    async fn observe(
        &mut self,
        _: &Operation<'_>,
        marketplace: &Object<kind::Marketplace>,
    ) -> Result<()> {
        let (held, driver) = (
            &marketplace.template,
            marketplace.field(DRIVER).unwrap_or_default(),
        );
        *self = codec::decode(self, held);
        self.disabled = is_disabled(marketplace).into();
        self.http = decode(held, driver == "http");
        self.s3 = decode(held, driver == "s3");
        self.one = decode(held, driver == "one");
        self.lxc = decode(held, driver == "linuxcontainers");
        self.turnkey = decode(held, driver == "turnkeylinux");
        self.dockerhub = (driver == "dockerhub").into();
        for s3 in self.s3.items_mut() {
            s3.r#type = S3::service(held).into();
        }
        Ok(())
    }

    async fn change(
        &mut self,
        op: &Operation<'_>,
        marketplace: &Object<kind::Marketplace>,
        _: Option<&mut Self>,
    ) -> Result<()> {
        if self.disabled.is_true() != is_disabled(marketplace) {
            op.marketplace_enable(marketplace.id, !self.disabled.is_true())
                .await?;
        }
        Ok(())
    }

    async fn delete(
        &self,
        op: &Operation<'_>,
        marketplace: &Object<kind::Marketplace>,
    ) -> Result<()> {
        match (op.delete(marketplace.id).await, appliances(marketplace)) {
            (Err(error), Some(appliances)) if error.says("not empty") => {
                Err(Failure::new(format!("It still has {appliances}."))
                    .advise("Delete its appliances, then try again."))
            }
            (outcome, _) => Ok(outcome?),
        }
    }
}

impl Marketplace {
    async fn check_new(&self, cx: &Context) -> Result<()> {
        for s3 in self.s3.items().iter().map(Model::to_value) {
            let needed = S3::schema().members.iter().filter(|it| it.is_needed);
            if let Some(name) = needed.map(|it| it.name).find(|name| s3.get(name).is_null()) {
                return Err(Failure::new(format!("A new S3 marketplace needs `{name}`.")).at("s3"));
            }
        }
        let template = self.render();
        match template.get(DRIVER) {
            Some(driver @ ("turnkeylinux" | "dockerhub")) if cx.provider.is_reachable() => {
                Operation::new(cx)?
                    .refuse_since(Version::new(6, 10), &format!("The {driver} driver"))
                    .await
            }
            None if self.to_value().is_known() && !self.tags.encode().contains(DRIVER) => {
                Err(Failure::new(
                    "A marketplace needs one of the blocks `http`, `s3`, `one` and `lxc`.",
                ))
            }
            _ => Ok(()),
        }
    }
}

impl S3 {
    fn encode(&self) -> Template {
        let template = codec::encode(self);
        match self.r#type.as_str() {
            Some("ceph") => template
                .with("AWS", "no")
                .with("SIGNATURE_VERSION", "s3")
                .with("FORCE_PATH_STYLE", "YES"),
            Some("aws") => template,
            None if !self.endpoint_url.is_set() => template,
            _ => template.with("AWS", "no"),
        }
    }

    fn service(held: &Template) -> &'static str {
        match (
            held.get("AWS").is_none_or(is_yes),
            held.get("SIGNATURE_VERSION"),
        ) {
            (true, _) => "aws",
            (false, Some("s3")) => "ceph",
            (false, _) => "minio",
        }
    }
}

fn encode<B: Model>(blocks: &Attr<Vec<B>>) -> Option<Template> {
    blocks.items().first().map(codec::encode)
}

fn decode<B: Model>(held: &Template, is_its_driver: bool) -> Attr<Vec<B>> {
    Attr::Set(if is_its_driver {
        vec![codec::decode(&B::default(), held)]
    } else {
        Vec::new()
    })
}

fn is_disabled(marketplace: &Object<kind::Marketplace>) -> bool {
    marketplace.parsed("STATE") == Some(1)
}

fn appliances(marketplace: &Object<kind::Marketplace>) -> Option<String> {
    let ids = marketplace.ids::<kind::Appliance>("MARKETPLACEAPPS");
    if !ids.is_empty() {
        Some(listed(ids.iter().map(|id| format!("appliance {id}"))))
    } else {
        None
    }
}
