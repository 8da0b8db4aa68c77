//! The calls that manage an ACL rule. A rule never changes, so there is no update.

use opennebula_client::AclRule;

use super::{Acl, syntax};
use crate::arguments::{Identity, parse_id};
use crate::framework::{Context, Failure, Operation, Result};
use crate::resources::sub_resource::SubResource;

impl SubResource for Acl {
    const NAME: &'static str = "opennebula_acl";

    fn subject(&self) -> String {
        match self.identity.id.as_str() {
            Some(id) => format!("ACL rule {id}"),
            None => "the ACL rule".to_owned(),
        }
    }

    async fn write(&mut self, op: &Operation<'_>, prior: Option<&mut Self>) -> Result<()> {
        if prior.is_some() {
            return Ok(());
        }
        let rule = self.rule().map_err(Failure::new)?;
        match op.acl_add(rule).await {
            Ok(id) => self.identity = Identity::of(id),
            Err(error) if error.says("already exists") => {
                let rules = op.acl_rules().await?;
                let twin = rules.iter().find(|(_, held)| rule.describes(held));
                let advice = twin.map(|(id, _)| format!(
                    "It is rule {id}. Import that, or leave this one out if a virtual data center or a group's administrators account for it."
                ));
                return Err(Failure::from(error).advise(advice.unwrap_or("Apply again.".into())));
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    async fn observe(&self, op: &Operation<'_>) -> Result<Option<Self>> {
        let rules = op.look_at_rules().await?;
        Ok(rules.get(&self.identity.parse()?).map(|rule| Self {
            identity: self.identity.clone(),
            user: syntax::print_scope(rule.user).into(),
            resource: syntax::print_resource(rule.resource).into(),
            rights: syntax::print_names(syntax::RIGHTS, rule.rights).into(),
            zone: rule.zone.map(syntax::print_scope).into(),
        }))
    }

    async fn remove(&self, op: &Operation<'_>) -> Result<()> {
        Ok(op.acl_delete(self.identity.parse()?).await?)
    }

    fn from_import_id(_: &Context, id: &str) -> Result<Self> {
        Ok(Self {
            identity: Identity::of(parse_id::<u32>(id)?),
            ..Self::default()
        })
    }
}

impl Acl {
    fn rule(&self) -> std::result::Result<AclRule, String> {
        Ok(AclRule {
            user: syntax::user(self.user.text())?,
            resource: syntax::resource(self.resource.text())?,
            rights: syntax::rights(self.rights.text())?,
            zone: self.zone.as_str().map(syntax::zone).transpose()?,
        })
    }
}
