//! Who may do what: permission bits, locks, restricted attributes and, through the platform, ACL rules.

use std::collections::BTreeSet;

use super::{Cloud, Failure, Id, Kind, Object, Permissions, Stored};
use crate::platform;
use crate::template::Template;

/// An authenticated user.
#[derive(Clone, Debug)]
pub struct Session {
    pub uid: Id,
    pub gid: Id,
    pub uname: String,
    pub gname: String,
    /// Includes the primary group.
    pub groups: BTreeSet<Id>,
    pub umask: u16,
}

impl Session {
    pub fn oneadmin() -> Self {
        let name = String::from(platform::ADMIN_NAME);
        Self {
            uid: 0,
            gid: 0,
            uname: name.clone(),
            gname: name,
            groups: [0].into(),
            umask: 0o177,
        }
    }

    pub fn is_admin(&self) -> bool {
        self.uid == 0 || self.groups.contains(&0)
    }

    /// Refuses a new template that has restricted attributes.
    pub fn check_restricted<T: Object>(&self, template: &Template) -> Result<(), Failure> {
        match T::RESTRICTED
            .iter()
            .find(|path| !self.is_admin() && !template.values_at(path).is_empty())
        {
            Some(path) => {
                let key = path.rsplit('/').next().unwrap_or(path);
                Err(Failure::forbidden(
                    self.uid,
                    format!(
                        "{} includes a restricted attribute {key}",
                        restricted_noun(T::KIND)
                    ),
                ))
            }
            None => Ok(()),
        }
    }

    /// The name of a restricted attribute that the user may not change from `old` to `new`.
    ///
    /// It matters how many vectors have each value, but not which ones.
    /// A restricted single attribute that `new` leaves out is put back.
    pub fn restricted_change<T: Object>(
        &self,
        old: &Template,
        new: &mut Template,
    ) -> Option<&'static str> {
        if self.is_admin() {
            return None;
        }
        for path in T::RESTRICTED {
            if let Some(value) = old.get(path) {
                new.set_default(path, value);
            }
        }
        let differs = |path: &str| {
            let [mut old, mut new] = [old, &*new].map(|template| template.values_at(path));
            old.sort_unstable();
            new.sort_unstable();
            old != new
        };
        let changed = T::RESTRICTED.iter().filter(|path| differs(path));
        changed.filter_map(|path| path.split('/').next()).min()
    }
}

fn restricted_noun(kind: Kind) -> &'static str {
    match kind {
        Kind::Vm | Kind::Template => "VM Template",
        _ => "Template",
    }
}

/// The values are the bits of an ACL rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Right {
    Use = 1,
    Manage = 2,
    Admin = 4,
    Create = 8,
}

impl Right {
    pub fn label(self) -> &'static str {
        match self {
            Self::Use => "USE",
            Self::Manage => "MANAGE",
            Self::Admin => "ADMIN",
            Self::Create => "CREATE",
        }
    }
}

/// An object, existing or to be created, as authorisation sees it. -1 stands for none.
#[derive(Clone, Debug)]
pub struct Target {
    pub kind: Kind,
    pub id: Id,
    pub uid: Id,
    pub gid: Id,
    pub clusters: BTreeSet<Id>,
    pub permissions: Permissions,
    pub lock: Option<i32>,
    /// False where rules for a cluster or for all objects do not count, as for a reservation.
    pub wide_rules: bool,
}

impl Target {
    pub fn of<T: Stored>(object: &T) -> Self {
        let meta = object.meta();
        Self {
            id: meta.id,
            uid: meta.uid,
            gid: meta.gid,
            permissions: meta.permissions,
            lock: meta.lock.as_ref().map(|lock| lock.level),
            ..Self::kind(T::KIND)
        }
    }

    /// A kind as a whole.
    pub fn kind(kind: Kind) -> Self {
        let permissions = Permissions::default();
        Self {
            kind,
            id: -1,
            uid: -1,
            gid: -1,
            clusters: BTreeSet::new(),
            permissions,
            lock: None,
            wide_rules: true,
        }
    }

    pub fn in_clusters(self, clusters: impl IntoIterator<Item = Id>) -> Self {
        Self {
            clusters: clusters.into_iter().collect(),
            ..self
        }
    }

    pub fn ignoring_lock(self) -> Self {
        Self { lock: None, ..self }
    }

    fn locked_against(&self, right: Right) -> bool {
        self.lock.is_some_and(|level| level <= right as i32)
    }
}

impl Cloud {
    pub fn allows(&self, session: &Session, right: Right, target: &Target) -> bool {
        let by_bits = target.permissions.grant(
            right,
            target.uid == session.uid,
            session.groups.contains(&target.gid),
        );
        !target.locked_against(right)
            && (session.is_admin() || by_bits || platform::acl_grants(self, session, right, target))
    }

    pub fn check(&self, session: &Session, right: Right, target: &Target) -> Result<(), Failure> {
        if self.allows(session, right, target) {
            return Ok(());
        }
        let label = target.kind.label();
        let which = if target.id == -1 {
            String::new()
        } else {
            format!(" [{}]", target.id)
        };
        // Only an administrator is told about the lock.
        let reason = if session.is_admin() {
            format!("{label} is locked.{which}")
        } else {
            format!("Not authorized to perform {} {label}{which}", right.label())
        };
        Err(Failure::forbidden(session.uid, reason))
    }

    /// The object, if it exists, the user has the right and no lock is in the way.
    pub fn authorize<T: Object>(
        &self,
        session: &Session,
        right: Right,
        id: Id,
    ) -> Result<&T, Failure> {
        let object = self.get::<T>(id)?;
        self.check(session, right, &object.target(self))?;
        Ok(object)
    }

    /// The object to change, if the user may manage it.
    pub fn manage<T: Object>(&mut self, session: &Session, id: Id) -> Result<&mut T, Failure> {
        self.authorize::<T>(session, Right::Manage, id)?;
        self.get_mut(id)
    }

    /// Like [`Self::authorize`], for calls that work on a locked object.
    pub fn authorize_despite_lock<T: Object>(
        &self,
        session: &Session,
        right: Right,
        id: Id,
    ) -> Result<&T, Failure> {
        let object = self.get::<T>(id)?;
        self.check(session, right, &object.target(self).ignoring_lock())?;
        Ok(object)
    }

    pub fn authorize_create(&self, session: &Session, kind: Kind) -> Result<(), Failure> {
        self.check(
            session,
            Right::Create,
            &Target {
                uid: session.uid,
                gid: session.gid,
                ..Target::kind(kind)
            },
        )
    }

    pub fn is_visible<T: Object>(&self, session: &Session, object: &T) -> bool {
        session.is_admin()
            || object.meta().uid == session.uid
            || self.allows(session, Right::Use, &object.target(self).ignoring_lock())
    }
}
