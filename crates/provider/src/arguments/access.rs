//! Who owns an object, and who may use it.

use opennebula_client::{GroupId, Kind, Object, Permissions, UserId, kind};
use tfplugin::{Attr, Model};

use crate::framework::{Failure, Operation, Result, checks};
use opennebula_runtime::text::is_yes;

#[derive(Clone, Default, Model)]
pub struct Access {
    /// What the owner, the group and others may do, as three digits such as `"640"`. Each is the
    /// sum of 4 for use, 2 for manage and 1 for administer.
    #[arg(server_default, check = checks::permissions, on_change = Update)]
    pub permissions: Attr<String>,
    /// The name of the user who owns it. Unset, the owner is left as it is.
    #[arg(sticky, stays, on_change = Update)]
    pub owner: Attr<String>,
    /// The name of the group that it belongs to. Unset, the group is left as it is.
    #[arg(sticky, stays, on_change = Update)]
    pub group: Attr<String>,
    /// The ID of its owner.
    #[output(follows(owner, user))]
    pub uid: Attr<UserId>,
    /// The name of its owner.
    #[output(follows(owner, user))]
    pub uname: Attr<String>,
    /// The ID of its group.
    #[output(follows(group))]
    pub gid: Attr<GroupId>,
    /// The name of its group.
    #[output(follows(group))]
    pub gname: Attr<String>,
}

impl Access {
    pub fn of<K>(object: &Object<K>) -> Self {
        let owner = object.owner.as_ref();
        let uname: Attr<String> = owner.map(|owner| owner.uname.clone()).into();
        let gname: Attr<String> = owner.map(|owner| owner.gname.clone()).into();
        Self {
            permissions: object
                .permissions
                .map(|permissions| permissions.to_string())
                .into(),
            owner: uname.clone(),
            group: gname.clone(),
            uid: owner.map(|owner| owner.uid).into(),
            gid: owner.map(|owner| owner.gid).into(),
            uname,
            gname,
        }
    }

    /// Asks for the permissions that a new object gets, if `prior` set others and this sets none.
    pub async fn take_back_permissions<K: Kind>(
        &mut self,
        op: &Operation<'_>,
        prior: &Attr<String>,
    ) -> Result<()> {
        if prior.is_set() && !self.permissions.is_set() && !op.cx.is_unclaimed {
            self.permissions = first_permissions::<K>(op).await?.to_string().into();
        }
        Ok(())
    }

    /// Hands the object over last, since that can take away the right to change it.
    pub async fn apply<K: Kind>(&self, op: &Operation<'_>, object: &Object<K>) -> Result<()> {
        let held = Self::of(object);
        if self.permissions.is_set() && self.permissions != held.permissions {
            op.chmod(object.id, self.permissions.text().parse()?)
                .await?;
        }
        let user = changed::<kind::User>(op, &self.owner, &held.owner)
            .await
            .map_err(|failure| failure.at("owner"))?;
        let group = changed::<kind::Group>(op, &self.group, &held.group)
            .await
            .map_err(|failure| failure.at("group"))?;
        if user.is_some() || group.is_some() {
            op.chown(object.id, user, group).await?;
        }
        Ok(())
    }
}

/// What the server gives an object that this user makes.
async fn first_permissions<K: Kind>(op: &Operation<'_>) -> Result<Permissions> {
    const STOCK_UMASK: u32 = 0o177;
    let (user, configuration) = (op.whoami().await?, op.configuration().await?);
    let umask = user
        .template
        .get("UMASK")
        .or(configuration.get("DEFAULT_UMASK"));
    let umask = umask.and_then(|text| u32::from_str_radix(text, 8).ok());
    let most = match configuration.get("ENABLE_OTHER_PERMISSIONS") {
        _ if user.id.get() == 0 || user.parsed("GID") == Some(0) => 0o777,
        Some(flag) if !is_yes(flag) => 0o660,
        _ => 0o666,
    };
    // A datastore's group may always use it at first.
    let least = if K::NOUN == kind::Datastore::NOUN {
        0o040
    } else {
        0
    };
    Ok(format!("{:03o}", most & !umask.unwrap_or(STOCK_UMASK) | least).parse()?)
}

async fn changed<K: Kind>(
    op: &Operation<'_>,
    wanted: &Attr<String>,
    held: &Attr<String>,
) -> Result<Option<opennebula_client::Id<K>>> {
    match wanted.as_str() {
        Some(name) if wanted != held => op.id_by_name(name).await.map(Some).map_err(Failure::from),
        _ => Ok(None),
    }
}
