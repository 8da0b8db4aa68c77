//! Locks, which guard an object against us too.

use opennebula_client::{Kind, LockLevel, Object};
use tfplugin::{Attr, Model};

use crate::framework::Failure;

const UNLOCK: &str = "UNLOCK";

#[derive(Clone, Default, Model)]
pub struct Lock {
    /// Which actions are locked. An update lifts the lock and puts it back. A locked object is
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
            .advise("Apply `lock = \"UNLOCK\"` to it first, and then try again.")
    }
}
