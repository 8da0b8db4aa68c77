//! Who owns a service or its template. Unlike elsewhere, the IDs and names are all arguments.

use opennebula_client::{GroupId, Id, Kind, Object, UserId};
use tfplugin::{Attr, Model};

use crate::arguments::Access;
use crate::framework::{Failure, Operation, Result, checks};

#[derive(Clone, Default, Model)]
pub struct ServiceAccess {
    /// What the owner, the group and others may do, as three digits such as `"640"`. Each is the
    /// sum of 4 for use, 2 for manage and 1 for administer.
    #[arg(server_default, check = checks::permissions, on_change = Update)]
    permissions: Attr<String>,
    /// The ID of its owner. Set this or `uname` to hand it over.
    #[arg(server_default, stays, follows(uname), on_change = Update)]
    uid: Attr<UserId>,
    /// The name of its owner.
    #[arg(server_default, stays, follows(uid), on_change = Update)]
    uname: Attr<String>,
    /// The ID of its group. Set this or `gname` to move it.
    #[arg(server_default, stays, follows(gname), on_change = Update)]
    gid: Attr<GroupId>,
    /// The name of its group.
    #[arg(server_default, stays, follows(gid), on_change = Update)]
    gname: Attr<String>,
}

impl ServiceAccess {
    pub fn of<K>(object: &Object<K>) -> Self {
        let Access {
            permissions,
            uid,
            uname,
            gid,
            gname,
            ..
        } = Access::of(object);
        Self {
            permissions,
            uid,
            uname,
            gid,
            gname,
        }
    }

    /// Sets the permissions, and returns the user and the group that the object has yet to be given.
    pub async fn prepare<K: Kind>(
        &self,
        op: &Operation<'_>,
        object: &Object<K>,
        prior: Option<&Self>,
    ) -> Result<(Option<UserId>, Option<GroupId>)> {
        let mut access = Access {
            permissions: self.permissions.clone(),
            ..Access::default()
        };
        if let Some(prior) = prior {
            access
                .take_back_permissions::<K>(op, &prior.permissions)
                .await?;
        }
        access.apply(op, object).await?;
        let held = Self::of(object);
        let user = changed(
            op,
            (self.uid, &self.uname),
            (held.uid, &held.uname),
            "uname",
        )
        .await?;
        let group = changed(
            op,
            (self.gid, &self.gname),
            (held.gid, &held.gname),
            "gname",
        )
        .await?;
        Ok((user, group))
    }
}

type IdOrName<'a, K> = (Attr<Id<K>>, &'a Attr<String>);

async fn changed<K: Kind>(
    op: &Operation<'_>,
    (id, name): IdOrName<'_, K>,
    held: IdOrName<'_, K>,
    path: &str,
) -> Result<Option<Id<K>>> {
    let new_id = if id == held.0 { None } else { id.value() };
    match (new_id, name.as_str()) {
        (None, Some(wanted)) if name != held.1 => {
            let found = op.id_by_name(wanted).await;
            found
                .map(Some)
                .map_err(|error| Failure::from(error).at(path))
        }
        (id, _) => Ok(id),
    }
}
