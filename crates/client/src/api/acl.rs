//! ACL rules. They are no objects of a pool: they have no name, and can only be listed together.

use std::collections::BTreeMap;

use crate::{Client, Element, Error, Result};

const ONE_ZONE: u64 = 1 << 32;

/// An ACL rule, as the bit masks that oned keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AclRule {
    /// Whom it is for.
    pub user: u64,
    /// The kinds of object, and which of them.
    pub resource: u64,
    /// What it allows.
    pub rights: u64,
    /// Where it holds. A new rule without a zone gets the server's own.
    pub zone: Option<u64>,
}

impl AclRule {
    /// Whether `held` is what adding this rule would make.
    pub fn describes(&self, held: &Self) -> bool {
        let is_same_zone = match self.zone {
            Some(_) => self.zone == held.zone,
            None => held.zone.is_some_and(|zone| zone & ONE_ZONE != 0),
        };
        is_same_zone
            && (self.user, self.resource, self.rights) == (held.user, held.resource, held.rights)
    }
}

impl Client {
    /// Every rule, by ID.
    pub async fn acl_rules(&self) -> Result<BTreeMap<u32, AclRule>> {
        self.wait_for_implied_rules().await?;
        self.listed_rules().await
    }

    pub(crate) async fn listed_rules(&self) -> Result<BTreeMap<u32, AclRule>> {
        const METHOD: &str = "one.acl.info";
        let parse = |rule: &Element| {
            let mask = |name| u64::from_str_radix(rule.field(name)?.trim(), 16).ok();
            let masks = AclRule {
                user: mask("USER")?,
                resource: mask("RESOURCE")?,
                rights: mask("RIGHTS")?,
                zone: Some(mask("ZONE")?),
            };
            Some((rule.parsed("ID")?, masks))
        };
        let list: Element = self.read(METHOD, ()).await?;
        match list.all("ACL").map(parse).collect() {
            Some(rules) if list.name() == "ACL_POOL" => Ok(rules),
            _ => Err(Error::bad_reply(METHOD, "it is no list of rules")),
        }
    }

    /// Adds a rule, exactly once, and returns its ID. The server refuses one that it has already.
    pub async fn acl_add(&self, mut rule: AclRule) -> Result<u32> {
        const METHOD: &str = "one.acl.addrule";
        // A slave passes the call on, and the master would fill in its own zone.
        if rule.zone.is_none() {
            let zone = self.own_zone().await?;
            rule.zone = zone.map(|zone| ONE_ZONE | u64::from(zone.get()));
        }
        let hex = |mask: u64| format!("{mask:x}");
        let parts = &(hex(rule.user), hex(rule.resource), hex(rule.rights));
        let write = || async move {
            match rule.zone {
                Some(zone) => self.write(METHOD, (parts, hex(zone))).await,
                None => self.write(METHOD, parts).await,
            }
        };
        let before = &self.listed_rules().await?;
        let added = |client: Client| async move {
            let mut rules = client.acl_rules().await?.into_iter();
            let new = rules.find(|(id, held)| rule.describes(held) && !before.contains_key(id));
            Ok(new.map(|(id, _)| id))
        };
        let id = self.once(write, added).await?;
        self.wait_for_rule(id, true).await;
        Ok(id)
    }

    /// Deletes a rule, unless it is gone already.
    pub async fn acl_delete(&self, id: u32) -> Result<()> {
        match self.write_idempotent("one.acl.delrule", id).await {
            Err(error) if error.says("does not exist") => {}
            outcome => outcome?,
        }
        self.wait_for_rule(id, false).await;
        Ok(())
    }
}
