//! The calls that manage a user.

use opennebula_client::{Object, Template, UserId, kind};
use opennebula_runtime::create;
use tfplugin::{Attr, Diagnostic, Diagnostics, Plan};

use super::User;
use crate::framework::{Context, Failure, Operation, Result, codec, edited, restore_default};
use crate::resources::pool_resource::PoolResource;

/// What the server gives back encrypted, unless asked otherwise.
const ENCRYPTED: [&str; 2] = ["SSH_PRIVATE_KEY", "SSH_PASSPHRASE"];

/// The note that we wrote the `quotas` block. The official provider fills that block in the state
/// whoever set the quotas, so its being there does not make them ours to lift.
const WROTE_QUOTAS: &str = "quotas";

impl PoolResource for User {
    type Kind = kind::User;

    const NAME: &'static str = "opennebula_user";
    // The web interfaces keep the secrets of two-factor authentication in their sections.
    const RESERVED: &'static [&'static str] = &[
        "TOKEN_PASSWORD",
        "SUNSTONE",
        "FIREEDGE",
        ENCRYPTED[0],
        ENCRYPTED[1],
    ];

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        self.login.validate(diagnostics);
        self.quotas.validate(diagnostics);
    }

    async fn plan(cx: &Context, plan: &mut Plan<Self>) -> Result<()> {
        if plan.prior.is_some() {
            restore_default(&plan.config.disabled, &mut plan.planned.disabled, false);
        }
        let kept = if plan.replace.is_empty() {
            plan.prior.as_ref()
        } else {
            None
        };
        plan.config.login.check(kept.map(|prior| &prior.login))?;
        if kept.is_some_and(|prior| plan.planned.releases_quotas(cx, prior)) {
            cx.report(Diagnostic::warning(
                "The user's quotas will be left alone",
                "The state has a `quotas` block that this provider did not write. It goes from the state, and the quotas stay as they are on the server. Manage them with opennebula_user_quotas.",
            ));
        }
        Ok(())
    }

    async fn allocate(&mut self, op: &Operation<'_>, _: Template) -> Result<UserId> {
        let (name, login, groups) = (self.name.text(), &self.login, self.all_groups()?);
        let write = || op.user_allocate(name, login.secret(), login.auth_driver.text(), &groups);
        Ok(create::once_named(op, name, write).await?)
    }

    async fn observe(&mut self, op: &Operation<'_>, user: &Object<kind::User>) -> Result<()> {
        *self = codec::decode(self, &user.template);
        self.disabled = is_disabled(user).into();
        self.login.observe(user);
        self.observe_groups(user);
        self.quotas.observe(user);
        let tags = self.tags.encode();
        if ENCRYPTED.iter().any(|key| tags.contains(key)) {
            let clear = op.info_decrypted(user.id).await?;
            let defaults = &op.cx.provider.default_tags;
            self.tags.observe(&clear.template, defaults, None);
        }
        Ok(())
    }

    async fn change(
        &mut self,
        op: &Operation<'_>,
        user: &Object<kind::User>,
        prior: Option<&mut Self>,
    ) -> Result<()> {
        let prior = prior.as_deref();
        let disables = edited(
            prior.map(|prior| &prior.disabled),
            &self.disabled,
            &is_disabled(user),
        );
        if disables == Some(true) && user.name == op.username() {
            let reason = "The provider acts as this user, and could not enable it again.";
            return Err(Failure::new(reason).at("disabled"));
        }
        if let Some(disables) = disables {
            op.user_enable(user.id, !disables).await?;
        }
        let ours = prior.filter(|prior| !self.releases_quotas(op.cx, prior));
        if !self.quotas.is_empty() {
            op.cx.set_note(WROTE_QUOTAS, true);
        }
        let before = ours.map(|prior| &prior.quotas);
        self.quotas.apply(op, user, before).await?;
        if let Some(prior) = prior {
            self.apply_groups(op, user, prior).await?;
            self.login.apply(op, user, &prior.login).await?;
        }
        Ok(())
    }
}

impl User {
    fn releases_quotas(&self, cx: &Context, prior: &Self) -> bool {
        self.quotas.is_empty() && !prior.quotas.is_empty() && cx.note(WROTE_QUOTAS) != Some(true)
    }
}

fn is_disabled(user: &Object<kind::User>) -> bool {
    user.field("ENABLED") == Some("0")
}
