//! The connections to OpenNebula, and the one poll on each that notices what happens to any VM.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use opennebula_client::{Client, LcmState, PoolFilter, VmId, VmState};
use opennebula_runtime::vm::{Vm, scheduler_refusal};
use opennebula_runtime::{Error, ErrorKind};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::watch::{Queues, Target};
use crate::cloud::credentials::Login;
use crate::problem::{Problem, Result};

/// The pause between polls just after something has changed.
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
/// The time for one reconciliation's calls.
const TIME_LIMIT: Duration = Duration::from_secs(2 * 60);
/// The time that a poll has at least, before the cloud counts as down.
const SHORTEST_PATIENCE: Duration = Duration::from_secs(10);

const UNUSED_LIFETIME: Duration = Duration::from_secs(15 * 60);

type State = (VmState, LcmState);

pub struct Clouds {
    connections: Mutex<HashMap<Login, Arc<Cloud>>>,
    queues: Queues,
    poll_interval: Duration,
}

/// One user's connection to one cloud.
pub struct Cloud {
    client: Client,
    /// See [`Login::cloud`].
    pub digest: String,
    pub account: String,
    /// Clusters take turns, since they may share images and templates.
    pub turn: tokio::sync::Mutex<()>,
    /// VMs are made one at a time. Side by side they come no sooner, and the scheduler falls far behind.
    pub making: tokio::sync::Mutex<()>,
    /// What each reconciler last saw of its VMs.
    seen: Mutex<HashMap<Target, Vec<(VmId, State)>>>,
    stirred: Notify,
    /// While the poll gets no answer, reconcilers fail at once. They would otherwise keep other clouds waiting.
    outage: Mutex<Option<Problem>>,
}

impl Cloud {
    pub fn client(&self) -> Client {
        self.client.within(TIME_LIMIT)
    }

    /// Wakes `target` once, when one of its VMs is no longer as it is here.
    pub fn watch(&self, target: Target, vms: &[Vm]) {
        let states = vms.iter().map(|vm| (vm.id, state_of(vm))).collect();
        lock(&self.seen).insert(target, states);
        let is_unplaceable =
            |vm: &Vm| vm.state() == VmState::Pending && scheduler_refusal(vm).is_some();
        if vms
            .iter()
            .any(|vm| is_moving(state_of(vm)) && !is_unplaceable(vm))
        {
            self.stirred.notify_one();
        }
    }

    /// The targets whose VMs have changed. If the cloud cannot be asked, all must find that out.
    async fn poll(&self, patience: Duration) -> Vec<Target> {
        let asked = lock(&self.seen).clone();
        let ids = asked.values().flatten().map(|(id, _)| id.get());
        let (first, last) = match ids.clone().min().zip(ids.max()) {
            Some(range) => range,
            None if self.is_down() => (0, 0),
            None => return Vec::new(),
        };
        let filter = PoolFilter::default().ids(first..=last);
        let listed = self.client.within(patience).vm_summaries(&filter).await;
        *lock(&self.outage) = None;
        let listed = listed.map_err(Error::from).unwrap_or_else(|error| {
            let is_down = matches!(error.kind(), ErrorKind::Unreachable | ErrorKind::TimedOut);
            let problem = Problem::from(error);
            tracing::warn!("cannot poll the VMs: {problem}");
            if is_down {
                *lock(&self.outage) = Some(problem);
            }
            Vec::new()
        });
        let states = listed.iter().map(|vm| (vm.id, (vm.state, vm.lcm_state)));
        let states: HashMap<_, _> = states.collect();
        let mut seen = lock(&self.seen);
        // The steps on the way to running are not worth a reconciliation each.
        let is_as_seen = |(id, old): &(VmId, State)| {
            let new = states.get(id);
            new.is_some_and(|new| new == old || (is_moving(*new) && is_moving(*old)))
        };
        let has_changed = |target: &Target, vms: &mut Vec<(VmId, State)>| {
            // What a reconciler has seen in the meantime may be newer than the listing.
            asked.get(target) == Some(vms) && !vms.iter().all(is_as_seen)
        };
        seen.extract_if(has_changed)
            .map(|(target, _)| target)
            .collect()
    }

    fn is_down(&self) -> bool {
        lock(&self.outage).is_some()
    }

    fn has_moving_vms(&self) -> bool {
        lock(&self.seen)
            .values()
            .flatten()
            .any(|(_, state)| is_moving(*state))
    }
}

impl Clouds {
    pub fn new(queues: Queues, poll_interval: Duration) -> Self {
        Self {
            connections: Mutex::default(),
            queues,
            poll_interval: poll_interval.max(SHORTEST_PAUSE),
        }
    }

    pub fn connect(self: &Arc<Self>, login: Login) -> Result<Arc<Cloud>> {
        let mut connections = lock(&self.connections);
        if let Some(cloud) = connections.get(&login) {
            return lock(&cloud.outage).clone().map_or(Ok(cloud.clone()), Err);
        }
        let cloud = Arc::new(Cloud {
            client: login.client()?,
            digest: login.cloud(),
            account: login.account(),
            turn: tokio::sync::Mutex::default(),
            making: tokio::sync::Mutex::default(),
            seen: Mutex::default(),
            stirred: Notify::new(),
            outage: Mutex::default(),
        });
        connections.insert(login.clone(), cloud.clone());
        tokio::spawn(self.clone().follow(login, cloud.clone()));
        Ok(cloud)
    }

    /// Stops watching the target's VMs, on whichever cloud.
    pub fn forget(&self, target: &Target) {
        for cloud in lock(&self.connections).values() {
            lock(&cloud.seen).remove(target);
        }
    }

    /// Polls briskly while VMs are changing, and ever less while they are stuck.
    async fn follow(self: Arc<Self>, login: Login, cloud: Arc<Cloud>) {
        let mut last_change = Instant::now();
        loop {
            sleep(SHORTEST_PAUSE).await;
            let mut more = self.poll_interval - SHORTEST_PAUSE;
            if cloud.has_moving_vms() || cloud.is_down() {
                more = more.min(last_change.elapsed() / 10);
            }
            if timeout(more, cloud.stirred.notified()).await.is_ok() {
                last_change = Instant::now();
            }
            for target in cloud.poll(self.poll_interval.max(SHORTEST_PATIENCE)).await {
                last_change = Instant::now();
                self.queues.wake(target);
            }
            // A connection goes when only the map and this loop have it, as after a new password.
            let mut connections = lock(&self.connections);
            if lock(&cloud.seen).is_empty()
                && Arc::strong_count(&cloud) == 2
                && last_change.elapsed() > UNUSED_LIFETIME
            {
                connections.remove(&login);
                return;
            }
        }
    }
}

fn state_of(vm: &Vm) -> State {
    (vm.state(), vm.lcm_state())
}

fn is_moving((state, lcm_state): State) -> bool {
    match state {
        VmState::Active => !lcm_state.is_stable(),
        other => !other.is_stable(),
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
