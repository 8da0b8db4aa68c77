//! The calls that manage the default quotas. Those spell "no limit" as -2 only, and the blocks as -1 too.

use opennebula_client::kind::{Group, User};
use opennebula_client::{Template, Vector};
use tfplugin::{Diagnostic, Diagnostics, Path};

use super::DefaultQuotas;
use super::entries::{self, DEFAULT, UNLIMITED};
use crate::arguments::Identity;
use crate::framework::{Context, Failure, Operation, Result};
use crate::resources::sub_resource::SubResource;

const USERS: &str = "users";
const GROUPS: &str = "groups";

fn respelt(entries: &Template, from: &str, to: &str) -> Template {
    let respell = |entry: &Vector| {
        let mut respelt = entry.clone();
        respelt.extend(
            entry
                .iter()
                .filter(|(_, limit)| limit.parse() == from.parse::<f64>())
                .map(|(key, _)| (key, to)),
        );
        respelt
    };
    entries.all_vectors().map(respell).collect()
}

async fn held(op: &Operation<'_>, holders: &str) -> Result<Template> {
    let description = match holders {
        USERS => op.default_quotas::<User>().await?,
        _ => op.default_quotas::<Group>().await?,
    };
    Ok(respelt(&entries::held_in(&description), UNLIMITED, DEFAULT))
}

async fn change(
    op: &Operation<'_>,
    holders: &str,
    before: &Template,
    after: &Template,
) -> Result<()> {
    let [before, after] = [before, after].map(|entries| respelt(entries, UNLIMITED, DEFAULT));
    for entries in entries::changes(&held(op, holders).await?, &before, &after) {
        let entries = respelt(&entries, DEFAULT, UNLIMITED);
        match holders {
            _ if entries.is_empty() => {}
            USERS => op.set_default_quotas::<User>(&entries).await?,
            _ => op.set_default_quotas::<Group>(&entries).await?,
        }
    }
    Ok(())
}

/// The import IDs of the default quotas that limit something.
pub async fn limited_by_default(op: &Operation<'_>) -> Result<Vec<&'static str>> {
    let mut limited = Vec::new();
    for holders in [USERS, GROUPS] {
        if entries::limiting(&held(op, holders).await?)
            .next()
            .is_some()
        {
            limited.push(holders);
        }
    }
    Ok(limited)
}

impl SubResource for DefaultQuotas {
    const NAME: &'static str = "opennebula_default_quotas";

    fn subject(&self) -> String {
        match self.applies_to.as_str() {
            Some(holders) => format!("the default quotas of {holders}"),
            None => "the default quotas".to_owned(),
        }
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        entries::validate(std::slice::from_ref(&self.limits), diagnostics);
        for (index, block) in self.limits.vm.items().iter().enumerate() {
            if !block.vm.cluster_ids.is_unset() {
                let path = Path::from("vm").index(index).attribute("cluster_ids");
                diagnostics.push(Diagnostic::invalid(path, "A cluster has no default quota."));
            }
        }
    }

    async fn write(&mut self, op: &Operation<'_>, prior: Option<&mut Self>) -> Result<()> {
        let ours = if op.cx.is_unclaimed { None } else { prior };
        let before = ours.map(|ours| ours.limits.encode()).unwrap_or_default();
        change(op, self.applies_to.text(), &before, &self.limits.encode()).await?;
        self.identity = Identity::of(self.applies_to.text());
        Ok(())
    }

    async fn observe(&self, op: &Operation<'_>) -> Result<Option<Self>> {
        let held = held(op, self.applies_to.text()).await?;
        let observed = if op.is_import() {
            entries::imported(&held).collect()
        } else {
            let expected = respelt(&self.limits.encode(), UNLIMITED, DEFAULT);
            match entries::observe(&expected, &held) {
                same if same == expected => return Ok(Some(self.clone())),
                observed => observed,
            }
        };
        Ok(Some(Self {
            limits: self.limits.decode(&observed),
            ..self.clone()
        }))
    }

    async fn remove(&self, op: &Operation<'_>) -> Result<()> {
        change(
            op,
            self.applies_to.text(),
            &self.limits.encode(),
            &Template::new(),
        )
        .await
    }

    fn from_import_id(_: &Context, id: &str) -> Result<Self> {
        if ![USERS, GROUPS].contains(&id) {
            return Err(Failure::new(format!(
                "{id:?} is neither {USERS:?} nor {GROUPS:?}."
            )));
        }
        Ok(Self {
            identity: Identity::of(id),
            applies_to: id.into(),
            ..Self::default()
        })
    }
}
