//! The calls that most kinds of object share.

use crate::{
    Client, Error, GroupId, Id, Kind, LockLevel, Permissions, Result, Template, UserId, check_name,
    kind::{self, Call},
    rpc::Params,
};

/// What an update does with the attributes that it does not send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpdateMode {
    /// Deletes them.
    Replace = 0,
    /// Keeps them.
    Merge = 1,
}

impl Params for UpdateMode {
    fn encode(&self, xml: &mut String) -> Result<()> {
        (*self as i32).encode(xml)
    }
}

impl Client {
    /// Renames an object.
    pub async fn rename<K: Kind>(&self, id: Id<K>, name: &str) -> Result<()> {
        check_name(name).map_err(Error::Invalid)?;
        self.write_idempotent(&method::<K>(Call::Rename, "rename")?, (id, name))
            .await
    }

    /// Writes the template that [`Object::editable`](crate::Object::editable) gives.
    pub async fn update<K: Kind>(
        &self,
        id: Id<K>,
        template: &Template,
        mode: UpdateMode,
    ) -> Result<()> {
        self.write_idempotent(&kind::method::<K>("update"), (id, template, mode))
            .await
    }

    /// Sets an object's permissions.
    pub async fn chmod<K: Kind>(&self, id: Id<K>, permissions: Permissions) -> Result<()> {
        self.write_idempotent(&method::<K>(Call::Own, "chmod")?, (id, permissions.bits()))
            .await
    }

    /// Changes an object's user, its group or both.
    pub async fn chown<K: Kind>(
        &self,
        id: Id<K>,
        user: Option<UserId>,
        group: Option<GroupId>,
    ) -> Result<()> {
        self.write_idempotent(&method::<K>(Call::Own, "chown")?, (id, user, group))
            .await
    }

    /// Locks an object.
    pub async fn lock<K: Kind>(&self, id: Id<K>, level: LockLevel) -> Result<()> {
        let fail_if_locked = false;
        self.write_idempotent(
            &method::<K>(Call::Lock, "lock")?,
            (id, level.number(), fail_if_locked),
        )
        .await
    }

    /// Unlocks an object. An ordinary user is refused if it is not locked.
    pub async fn unlock<K: Kind>(&self, id: Id<K>) -> Result<()> {
        let method = method::<K>(Call::Lock, "unlock")?;
        let unlocked = |client: Client| async move {
            match client.info(id).await?.lock {
                Some(_) => Ok(None),
                None => Ok(Some(())),
            }
        };
        self.once(|| self.write(&method, id), unlocked).await
    }

    /// Deletes an object, and nothing that it refers to. Images and networks linger for a while.
    /// A VM is ended by [`vm_action`](Self::vm_action) instead.
    pub async fn delete<K: Kind>(&self, id: Id<K>) -> Result<()> {
        let method = method::<K>(Call::Delete, "delete")?;
        let going = |client: Client| async move {
            match client.find(id).await? {
                Some(object) if !object.is_being_deleted() => Ok(None),
                _ => Ok(Some(())),
            }
        };
        self.once(|| self.write::<()>(&method, id), going).await?;
        self.wait_until_forgotten(K::API, id.get()).await;
        Ok(())
    }
}

fn method<K: Kind>(call: Call, verb: &str) -> Result<String> {
    if !K::supports(call) {
        return Err(Error::Invalid(format!(
            "OpenNebula has no {verb} call for a {}",
            K::NOUN
        )));
    }
    Ok(kind::method::<K>(verb))
}
