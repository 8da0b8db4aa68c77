//! Their calls, which are the same for users and groups.

use opennebula_client::{Id, Kind, Template, kind};
use tfplugin::{Attr, Diagnostic, Diagnostics, Model};

use super::model::Quotas;
use super::{GroupQuotas, UserQuotas, entries};
use crate::arguments::{Identity, parse_id};
use crate::framework::{Context, Failure, Operation, Result};
use crate::resources::sub_resource::{SubResource, given, mention};

macro_rules! quotas_of {
    ($model:ident, $name:literal, $kind:ident, $holder:ident) => {
        impl SubResource for $model {
            const NAME: &'static str = $name;

            fn subject(&self) -> String {
                format!("the quotas of {}", mention(self.$holder))
            }

            fn validate(&self, diagnostics: &mut Diagnostics) {
                if entries::is_exempt(self.$holder) {
                    let detail = "oneadmin and its group can have no quotas.";
                    diagnostics.push(Diagnostic::invalid(stringify!($holder), detail));
                }
                entries::validate(std::slice::from_ref(&self.quotas), diagnostics);
            }

            async fn write(&mut self, op: &Operation<'_>, prior: Option<&mut Self>) -> Result<()> {
                let holder = given(&self.$holder, stringify!($holder))?;
                let prior = prior.map(|prior| &prior.quotas);
                self.quotas.write(op, holder, prior).await
            }

            async fn observe(&self, op: &Operation<'_>) -> Result<Option<Self>> {
                let holder: Id<kind::$kind> = self.quotas.identity.parse()?;
                let quotas = self.quotas.observe(op, holder).await?;
                Ok(quotas.map(|quotas| Self {
                    $holder: holder.into(),
                    quotas,
                }))
            }

            async fn remove(&self, op: &Operation<'_>) -> Result<()> {
                self.quotas.remove::<kind::$kind>(op).await
            }

            fn from_import_id(_: &Context, id: &str) -> Result<Self> {
                Ok(Self {
                    $holder: Attr::Unset,
                    quotas: Quotas::from_import_id(id)?,
                })
            }
        }
    };
}

quotas_of!(UserQuotas, "opennebula_user_quotas", User, user_id);
quotas_of!(GroupQuotas, "opennebula_group_quotas", Group, group_id);

impl Quotas {
    async fn write<K: Kind>(
        &mut self,
        op: &Operation<'_>,
        id: Id<K>,
        prior: Option<&Self>,
    ) -> Result<()> {
        let _guard = op.exclusive(id).await;
        let holder = op.info(id).await?;
        let ours = if !op.cx.is_unclaimed { prior } else { None };
        let before = ours.map(|ours| ours.limits.encode()).unwrap_or_default();
        entries::apply(op, &holder, &before, &self.limits.encode()).await?;
        self.identity = Identity::of(id);
        self.r#type = self.r#type.value().into();
        Ok(())
    }

    async fn observe<K: Kind>(&self, op: &Operation<'_>, id: Id<K>) -> Result<Option<Self>> {
        let Some(holder) = op.look(id).await? else {
            return Ok(None);
        };
        let held = entries::held(&holder);
        let observed = if op.is_import() {
            let is_meant = |section: &str| {
                let kind = self.r#type.as_str();
                kind.is_none_or(|kind| kind.eq_ignore_ascii_case(section))
            };
            entries::imported(&held)
                .filter(|entry| is_meant(entry.name()))
                .collect()
        } else {
            entries::observe(&self.limits.encode(), &held)
        };
        Ok(Some(Self {
            limits: self.limits.decode(&observed),
            ..self.clone()
        }))
    }

    async fn remove<K: Kind>(&self, op: &Operation<'_>) -> Result<()> {
        let id: Id<K> = self.identity.parse()?;
        let _guard = op.exclusive(id).await;
        match op.find(id).await? {
            Some(holder) => {
                entries::apply(op, &holder, &self.limits.encode(), &Template::new()).await
            }
            None => Ok(()),
        }
    }

    fn from_import_id(text: &str) -> Result<Self> {
        let (id, kind) = text
            .split_once(':')
            .map_or((text, None), |(id, kind)| (id, Some(kind)));
        let is_section = |kind| {
            Self::schema()
                .member(kind)
                .is_some_and(|member| member.is_block)
        };
        match parse_id::<u32>(id) {
            Ok(id) if kind.is_none_or(is_section) => Ok(Self {
                identity: Identity::of(id),
                r#type: kind.into(),
                ..Self::default()
            }),
            _ => Err(Failure::new(format!(
                "{text:?} is not of the form ID or ID:KIND, where KIND is datastore, network, image or vm."
            ))),
        }
    }
}
