//! Locks, which guard an object against us too.

use opennebula_client::{Kind, LockLevel, Object};
use tfplugin::{Attr, Model};

use crate::framework::{Failure, Operation, Result};

const UNLOCK: &str = "UNLOCK";

#[derive(Clone, Default, Model)]
pub struct Lock {
    /// Which actions are locked. An update lifts the lock and puts it back, and so does adding or
    /// changing a part such as a range or an attached disk. A locked object and its parts are
    /// neither destroyed nor replaced until an apply has set `"UNLOCK"`.
    #[arg(one_of = &["USE", "MANAGE", "ADMIN", "ALL", UNLOCK], same = same_level, on_change = Update)]
    pub lock: Attr<String>,
}

/// The server reads ALL back as USE.
fn same_level(a: &str, b: &str) -> bool {
    [a, b].iter().all(|level| matches!(*level, "USE" | "ALL"))
}

impl Lock {
    pub fn of<K>(object: &Object<K>, expected: &Self) -> Self {
        let unlocked = if expected.lock.is_set() {
            Some(UNLOCK)
        } else {
            None
        };
        Self {
            lock: object.lock.map(LockLevel::name).or(unlocked).into(),
        }
    }

    pub fn level(&self) -> Option<LockLevel> {
        self.lock.as_str()?.parse().ok()
    }

    /// Whether `held` is what this says.
    pub fn is(&self, held: Option<LockLevel>) -> bool {
        match (self.level(), held) {
            (Some(a), Some(b)) => a == b || same_level(a.name(), b.name()),
            (a, b) => a == b,
        }
    }

    pub fn refusal<K: Kind>(level: LockLevel) -> Failure {
        Failure::new(format!("The {} is locked, at level {level}.", K::NOUN))
            .advise("Apply `lock = \"UNLOCK\"` to it first, by itself with `-target` if this apply would set that, and then try again.")
    }
}

/// Level ADMIN stops only what administrators do.
pub fn forbids_changes<K>(object: &Object<K>) -> bool {
    object.lock.is_some_and(|level| level != LockLevel::Admin)
}

/// Refuses to delete a part of a locked object.
pub fn check_unlocked<K: Kind>(object: &Object<K>) -> Result<()> {
    match object.lock {
        Some(level) if forbids_changes(object) => Err(Lock::refusal::<K>(level)),
        _ => Ok(()),
    }
}

/// Does `work` on a part of `object`, without a lock that this user has set on it. The lock comes back whatever happens.
pub async fn lifted<K: Kind>(
    op: &Operation<'_>,
    object: &Object<K>,
    work: impl Future<Output = Result<()>>,
) -> Result<()> {
    let level = match object.lock {
        Some(level) if forbids_changes(object) => level,
        _ => return work.await,
    };
    if object.xml().parsed("LOCK/OWNER") != Some(op.whoami().await?.id) {
        let reason = format!("Another user has locked {object}, at level {level}.");
        return Err(Failure::new(reason).advise("Ask them to unlock it, and then apply again."));
    }
    let id = object.id;
    let outcome = match op.unlock(id).await {
        Ok(()) => work.await,
        Err(error) => Err(error.into()),
    };
    let locked = op
        .retry_on_cleanup(|client| async move { client.lock(id, level).await })
        .await;
    outcome.and(locked.map_err(|error| Failure::from(error).during(format!("lock {object} again"))))
}
