//! Reading our own writes on a server that passes them on, and answers from a copy that is behind.
//!
//! A Raft follower and a federation's slave do that, and neither tells how far behind it is. So a
//! write to one returns only once its copy has had time to catch up, and has any object that was made.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use tokio::{
    sync::OnceCell,
    time::{Instant, sleep},
};

use crate::{Client, Error, Result, Template, attempt::Effect, mutex::lock, wait::pause_after};

/// What is allowed for a change to travel and be stored.
const TRANSIT: Duration = Duration::from_millis(300);
/// The longest wait for a new object or ACL rule to show, beyond the server's own timers.
const LONGEST_LAG: Duration = Duration::from_secs(30);
/// One slow moment must not make every later write wait as long.
const LONGEST_LEARNED_LAG: Duration = Duration::from_secs(5);
/// What a slave has only a copy of.
const FEDERATED: [&str; 6] = ["user", "group", "vdc", "zone", "market", "marketapp"];

#[derive(Default)]
pub(crate) struct Replication {
    role: OnceCell<Role>,
    /// The longest that a new object has stayed unseen, in milliseconds.
    learned: AtomicU64,
    /// When a slave will have loaded the ACL rules that our writes to groups and VDCs made.
    rules_due: std::sync::Mutex<Option<Instant>>,
}

#[derive(Clone, Copy, Default)]
struct Role {
    /// Whether the zone has followers, so that a later call may reach one even if this one did not.
    is_highly_available: bool,
    /// On a follower, the time between the leader's heartbeats. It stores a change when the next one comes.
    heartbeat: Option<Duration>,
    /// On a slave, how often it loads its ACL rules.
    rule_reload: Option<Duration>,
}

impl Role {
    fn may_lag(self) -> bool {
        self.is_highly_available || self.rule_reload.is_some()
    }

    fn has_from_master(self, method: &str) -> bool {
        let kind = method.split('.').nth(1).unwrap_or_default();
        self.rule_reload.is_some() && FEDERATED.contains(&kind)
    }
}

impl Client {
    /// Whether reads may be older than this client's writes, beyond what it waits for by itself.
    ///
    /// That is so in a highly available zone and on a federation's slave, once it has written.
    pub fn may_lag(&self) -> bool {
        self.role().may_lag()
    }

    fn role(&self) -> Role {
        self.shared
            .replication
            .role
            .get()
            .copied()
            .unwrap_or_default()
    }

    /// Makes a call. If it writes, it returns once reads show what it did, or why it was refused.
    pub(crate) async fn in_step<T>(
        &self,
        effect: Effect,
        method: &str,
        call: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        if effect == Effect::None {
            return call.await;
        }
        self.learn_role().await?;
        let outcome = call.await;
        if matches!(
            outcome,
            Ok(_) | Err(Error::Refused { .. } | Error::Flow { .. })
        ) {
            self.catch_up(method).await;
        }
        outcome
    }

    async fn learn_role(&self) -> Result<()> {
        if !self.shared.tuning.waits_for_replicas {
            return Ok(());
        }
        let ask = || async { self.role_in(&*self.configuration().await?).await };
        let role = self.shared.replication.role.get_or_try_init(ask);
        self.limited("the server's role", role).await?.map(drop)
    }

    async fn role_in(&self, configuration: &Template) -> Result<Role> {
        let Some(federation) = configuration.vector("FEDERATION") else {
            return Ok(Role::default());
        };
        let is = |mode| {
            federation
                .get("MODE")
                .is_some_and(|it| it.eq_ignore_ascii_case(mode))
        };
        let is_highly_available = federation.parsed::<u32>("SERVER_ID").is_some();
        let raft = configuration.vector("RAFT");
        let heartbeat = raft.and_then(|raft| raft.parsed("BROADCAST_TIMEOUT_MS"));
        let mut role = Role {
            is_highly_available,
            ..Role::default()
        };
        if is_highly_available && self.passes_calls_on().await? {
            role.heartbeat = Some(Duration::from_millis(heartbeat.unwrap_or(500)));
        }
        if is("SLAVE") {
            role.rule_reload = Some(Duration::from_secs(
                configuration.parsed("MANAGER_TIMER").unwrap_or(15),
            ));
        }
        Ok(role)
    }

    /// Only administrators may ask a server whether it leads. But anyone can leave the ID out of a
    /// read that only the leader answers: that gives an XML-RPC fault, which a follower reports as a refusal.
    async fn passes_calls_on(&self) -> Result<bool> {
        match self.read::<()>("one.vm.monitoring", ()).await {
            Err(Error::Refused { code, .. }) => Ok(code >= 0),
            outcome => outcome.map(|()| false),
        }
    }

    /// Cancellation does not end this short wait, since the caller's last look must not be older than the write.
    async fn catch_up(&self, method: &str) {
        let lag = self.lag_of(method);
        if let Some(reload) = self.role().rule_reload
            && changes_rules_unseen(method)
        {
            *lock(&self.shared.replication.rules_due) =
                Some(Instant::now() + lag + reload + TRANSIT);
        }
        if !lag.is_zero() {
            sleep(lag).await;
            self.shared.invalidate_caches();
        }
    }

    /// How far behind the server is taken to be, for the kind of object that `method` is about.
    fn lag_of(&self, method: &str) -> Duration {
        let role = self.role();
        let mut lag = role.heartbeat.map_or(Duration::ZERO, |time| time + TRANSIT);
        if role.has_from_master(method) {
            lag += 2 * TRANSIT;
        } else if !role.is_highly_available {
            return Duration::ZERO;
        }
        let learned = self.shared.replication.learned.load(Ordering::Relaxed);
        lag.max(Duration::from_millis(learned))
    }

    /// Waits until the server has the object that was just made.
    pub(crate) async fn wait_until_known(&self, api: &str, id: u32) {
        let (role, method) = (self.role(), format!("one.{api}.info"));
        if role.is_highly_available || role.has_from_master(&method) {
            self.wait_for_copy(&method, id, true).await;
        }
    }

    /// Waits until a slave has dropped what its master has deleted. An appliance goes only once its driver is done.
    pub(crate) async fn wait_until_forgotten(&self, api: &str, id: u32) {
        let method = format!("one.{api}.info");
        if self.role().has_from_master(&method) && api != "marketapp" {
            self.wait_for_copy(&method, id, false).await;
        }
    }

    /// Learns from how long it takes. It gives up in silence, since nothing may keep a new ID from the caller.
    async fn wait_for_copy(&self, method: &str, id: u32, exists: bool) {
        let client = self.within(LONGEST_LAG);
        let (start, waited) = (Instant::now(), self.lag_of(method));
        let is_behind = |outcome: Result<()>| match outcome {
            Ok(()) => !exists,
            Err(error) => exists && error.is_not_found(),
        };
        while is_behind(client.read(method, id).await) {
            let lag = (waited + start.elapsed() + TRANSIT)
                .min(LONGEST_LEARNED_LAG)
                .as_millis() as u64;
            self.shared
                .replication
                .learned
                .fetch_max(lag, Ordering::Relaxed);
            if client.sleep(pause_after(start.elapsed())).await.is_err() {
                break;
            }
        }
        self.shared.invalidate_caches();
    }

    /// Waits until a federation's slave has loaded the ACL rules that this client's writes to
    /// groups and VDCs made. Other servers have them at once.
    pub async fn wait_for_implied_rules(&self) -> Result<()> {
        let due = *lock(&self.shared.replication.rules_due);
        let time = due.map(|due| due.saturating_duration_since(Instant::now()));
        self.sleep(time.unwrap_or_default()).await
    }

    /// On a slave, waits until the ACL rule is listed, or no longer is. It gives up in silence too.
    pub(crate) async fn wait_for_rule(&self, id: u32, exists: bool) {
        let Some(reload) = self.role().rule_reload else {
            return;
        };
        let (client, start) = (self.within(reload + LONGEST_LAG), Instant::now());
        while client
            .listed_rules()
            .await
            .is_ok_and(|rules| rules.contains_key(&id) != exists)
        {
            if client.sleep(pause_after(start.elapsed())).await.is_err() {
                break;
            }
        }
    }
}

/// Whether the server adds or deletes ACL rules for this call, without saying which.
fn changes_rules_unseen(method: &str) -> bool {
    let verb = method.rsplit('.').next().unwrap_or_default();
    method.starts_with("one.vdc.") && (verb.starts_with("add") || verb.starts_with("del"))
        || method.starts_with("one.group.") && !matches!(verb, "update" | "quota")
        || method == "one.user.delete"
}
