//! Calls on users, groups and virtual data centers.
//!
//! The server refuses to add a member twice or to remove one that is missing. Here both succeed,
//! which makes these calls safe to repeat.

use crate::{
    Client, GroupId, Id, Kind, Result, Template, UserId, VdcId, ZoneId, kind, rpc::Params,
};

/// A kind of object that a virtual data center can give its groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum VdcResource {
    /// Clusters, each with its hosts, datastores and networks.
    Cluster,
    /// Hosts.
    Host,
    /// Datastores.
    Datastore,
    /// Virtual networks.
    Network,
}

impl VdcResource {
    /// Each of them.
    pub const ALL: [Self; 4] = [Self::Cluster, Self::Host, Self::Datastore, Self::Network];

    pub(crate) fn element(self) -> &'static str {
        match self {
            Self::Cluster => kind::Cluster::ELEMENT,
            Self::Host => kind::Host::ELEMENT,
            Self::Datastore => kind::Datastore::ELEMENT,
            Self::Network => kind::Network::ELEMENT,
        }
    }
}

/// One thing that a virtual data center gives its groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct VdcGrant {
    /// The zone that it is in.
    pub zone: ZoneId,
    /// Its kind.
    pub resource: VdcResource,
    /// Its ID, or [`EVERY`](Self::EVERY).
    pub id: i32,
}

impl VdcGrant {
    /// In place of an ID: every object of the kind, now and later.
    pub const EVERY: i32 = -10;
}

impl Client {
    /// Creates a user. The first of `groups` is its primary group.
    pub async fn user_allocate(
        &self,
        name: &str,
        password: &str,
        driver: &str,
        groups: &[GroupId],
    ) -> Result<UserId> {
        self.write("one.user.allocate", (name, password, driver, groups))
            .await
    }

    /// Sets a user's password, which revokes all its login tokens.
    pub async fn user_set_password(&self, id: UserId, password: &str) -> Result<()> {
        self.write_idempotent("one.user.passwd", (id, password))
            .await
    }

    /// Sets a user's driver. With an empty password, the stored form of the old one stays.
    pub async fn user_set_driver(&self, id: UserId, driver: &str, password: &str) -> Result<()> {
        self.write_idempotent("one.user.chauth", (id, driver, password))
            .await
    }

    /// Sets a user's primary group. It leaves the old one, unless it was in the new one already.
    pub async fn user_set_primary_group(&self, id: UserId, group: GroupId) -> Result<()> {
        self.write_idempotent("one.user.chgrp", (id, group)).await
    }

    /// Puts a user in a secondary group.
    pub async fn user_add_group(&self, id: UserId, group: GroupId) -> Result<()> {
        self.ensure("one.user.addgroup", (id, group), "already in this group")
            .await
    }

    /// Takes a user out of a secondary group, and so out of its administrators.
    pub async fn user_remove_group(&self, id: UserId, group: GroupId) -> Result<()> {
        self.ensure("one.user.delgroup", (id, group), "not part of this group")
            .await
    }

    /// Creates a group, which joins the default virtual data center.
    pub async fn group_allocate(&self, name: &str) -> Result<GroupId> {
        self.write("one.group.allocate", name).await
    }

    /// Makes a member of a group one of its administrators.
    pub async fn group_add_admin(&self, id: GroupId, user: UserId) -> Result<()> {
        self.ensure("one.group.addadmin", (id, user), "already an administrator")
            .await
    }

    /// Makes an administrator of a group an ordinary member.
    pub async fn group_remove_admin(&self, id: GroupId, user: UserId) -> Result<()> {
        self.ensure("one.group.deladmin", (id, user), "not an administrator")
            .await
    }

    /// Replaces each of a user's or a group's quota entries that `entries` names.
    pub async fn set_quotas<K: Kind>(&self, id: Id<K>, entries: &Template) -> Result<()> {
        self.write_idempotent(&kind::method::<K>("quota"), (id, entries))
            .await
    }

    /// The quotas that hold for each user, or each group, where its own say -1.
    pub async fn default_quotas<K: Kind>(&self) -> Result<crate::Element> {
        let xml: String = self.read(&format!("one.{}quota.info", K::API), ()).await?;
        xml.parse()
    }

    /// Replaces each entry of those that `entries` names.
    pub async fn set_default_quotas<K: Kind>(&self, entries: &Template) -> Result<()> {
        self.write_idempotent(&format!("one.{}quota.update", K::API), entries)
            .await
    }

    /// Lets a user log in, or stops that and revokes their login tokens.
    pub async fn user_enable(&self, id: UserId, enabled: bool) -> Result<()> {
        self.write_idempotent("one.user.enable", (id, enabled))
            .await
    }

    /// Creates a virtual data center.
    pub async fn vdc_allocate(&self, template: &Template) -> Result<VdcId> {
        self.write("one.vdc.allocate", template).await
    }

    /// Puts a group in a virtual data center.
    pub async fn vdc_add_group(&self, id: VdcId, group: GroupId) -> Result<()> {
        self.ensure("one.vdc.addgroup", (id, group), "already assigned")
            .await
    }

    /// Takes a group out of a virtual data center, and with it any equal access from elsewhere.
    pub async fn vdc_remove_group(&self, id: VdcId, group: GroupId) -> Result<()> {
        self.ensure("one.vdc.delgroup", (id, group), "not assigned")
            .await
    }

    /// Adds to what a virtual data center gives its groups.
    pub async fn vdc_grant(&self, id: VdcId, grant: VdcGrant) -> Result<()> {
        self.change_grant("add", id, grant, "already assigned")
            .await
    }

    /// Takes something from a virtual data center, and with it any equal access from elsewhere.
    pub async fn vdc_revoke(&self, id: VdcId, grant: VdcGrant) -> Result<()> {
        self.change_grant("del", id, grant, "not assigned").await
    }

    async fn change_grant(&self, verb: &str, id: VdcId, grant: VdcGrant, done: &str) -> Result<()> {
        let method = format!("one.vdc.{verb}{}", grant.resource.element().to_lowercase());
        self.ensure(&method, (id, grant.zone, grant.id), done).await
    }

    /// Makes a call that is refused with the words `done` if there is nothing to do.
    async fn ensure(&self, method: &str, params: impl Params, done: &str) -> Result<()> {
        match self.write_idempotent(method, params).await {
            Err(error) if error.says(done) => Ok(()),
            outcome => outcome,
        }
    }
}
