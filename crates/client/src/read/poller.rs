//! The one poller, which turns all reads of VMs that fall due together into one call.
//!
//! A request is only ever answered by a call that was sent after it was made, so no answer is older
//! than a write that came before the request.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::future::join_all;
use tokio::{
    sync::{Notify, oneshot},
    time::{Instant, timeout, timeout_at},
};

use crate::{Error, VmId, attempt::AttemptError, mutex::lock, shared::Shared};

/// The most VMs in one call, which keeps a reply near 2 MiB.
const MAX_BATCH: usize = 200;
/// How long a slow call may hold up the next.
const SLOW_CALL: Duration = Duration::from_secs(2);
/// The time between polls, on average, while nothing finishes.
const POLL_INTERVAL: Duration = Duration::from_millis(360);
/// One call serves every VM that waits, so none need back off further than this.
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// How far polling may run ahead of that pace, to catch quick transitions: 27 polls.
const BURST: Duration = Duration::from_secs(10);
/// The polls that each finished wait earns, since VMs are evidently moving.
const POLLS_PER_RESULT: u32 = 4;

/// What a call had to say about one VM.
#[derive(Clone)]
pub(super) enum PollResult {
    /// The reply to its own `info`.
    Own(Arc<str>),
    /// Its own `info` says that there is no such VM.
    Gone,
    /// Its part of a batch, which lacks scheduled actions.
    Batched(Arc<str>),
    /// Nothing. A batch omits forbidden VMs as well as deleted ones.
    Omitted,
}

type Outcome = Result<PollResult, AttemptError>;

struct Request {
    id: VmId,
    /// From when it may join a call that is made anyway.
    earliest: Instant,
    /// When it wants a call of its own.
    due: Instant,
    answer: oneshot::Sender<Outcome>,
}

impl Request {
    fn new(id: VmId, now: Instant, pause: Duration, answer: oneshot::Sender<Outcome>) -> Self {
        let pause = pause.min(LONGEST_PAUSE);
        Self {
            id,
            earliest: now + pause / 2,
            due: now + pause,
            answer,
        }
    }
}

#[derive(Default)]
pub(crate) struct Poller {
    queue: Mutex<Queue>,
    changed: Notify,
}

#[derive(Default)]
struct Queue {
    requests: Vec<Request>,
    running: bool,
    /// When the polls made so far would have ended at the steady pace.
    paced_until: Option<Instant>,
}

enum Step {
    Send(Vec<Request>),
    SleepUntil(Instant),
    Stop,
}

impl Poller {
    /// Asks about a VM after about `pause`, or at once if that is zero.
    pub(super) async fn poll(shared: &Arc<Shared>, id: VmId, pause: Duration) -> Outcome {
        let (answer, answered) = oneshot::channel();
        let request = Request::new(id, Instant::now(), pause, answer);
        let running = {
            let mut queue = lock(&shared.poller.queue);
            queue.requests.push(request);
            std::mem::replace(&mut queue.running, true)
        };
        if running {
            shared.poller.changed.notify_one();
        } else {
            tokio::spawn(run(Running(Some(shared.clone()))));
        }
        answered.await.unwrap_or(Ok(PollResult::Omitted))
    }

    /// Allows a few more quick polls, because a wait has ended.
    pub(crate) fn reset_backoff(&self) {
        let paced_until = &mut lock(&self.queue).paced_until;
        *paced_until =
            paced_until.and_then(|time| time.checked_sub(POLL_INTERVAL * POLLS_PER_RESULT));
        self.changed.notify_one();
    }
}

impl Queue {
    fn step(&mut self, now: Instant) -> Step {
        self.requests.retain(|request| !request.answer.is_closed());
        let paced_until = self.paced_until.map_or(now, |time| time.max(now));
        let next_poll = now + (paced_until - now).saturating_sub(BURST);
        let is_poll = |request: &Request| request.earliest < request.due;
        let due = |request: &Request| {
            if is_poll(request) {
                request.due.max(next_poll)
            } else {
                request.due
            }
        };
        match self.requests.iter().map(due).min() {
            None => {
                self.running = false;
                Step::Stop
            }
            Some(due) if due > now => Step::SleepUntil(due),
            Some(_) => {
                let ready = self
                    .requests
                    .extract_if(.., |request| request.earliest <= now);
                let batch: Vec<_> = ready.take(MAX_BATCH).collect();
                if batch.iter().all(is_poll) {
                    self.paced_until = Some(paced_until + POLL_INTERVAL);
                }
                Step::Send(batch)
            }
        }
    }
}

/// Lets a new poller start if this one's runtime shuts down under it.
struct Running(Option<Arc<Shared>>);

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(shared) = &self.0 {
            *lock(&shared.poller.queue) = Queue::default();
        }
    }
}

async fn run(mut running: Running) {
    while let Some(shared) = &running.0 {
        let step = lock(&shared.poller.queue).step(Instant::now());
        match step {
            Step::Send(batch) => {
                drop(timeout(SLOW_CALL, tokio::spawn(serve(shared.clone(), batch))).await)
            }
            Step::SleepUntil(due) => drop(timeout_at(due, shared.poller.changed.notified()).await),
            Step::Stop => running.0 = None,
        }
    }
}

/// Makes one attempt. Each reader retries by itself, within its own deadline.
async fn serve(shared: Arc<Shared>, mut batch: Vec<Request>) {
    let ids: BTreeSet<_> = batch.iter().map(|request| request.id).collect();
    let results = tokio::select! {
        results = ask(&shared, &ids) => results,
        _ = join_all(batch.iter_mut().map(|request| request.answer.closed())) => return,
    };
    for Request { id, answer, .. } in batch {
        let outcome = results.as_ref().map_err(AttemptError::clone);
        let _ =
            answer.send(outcome.map(|seen| seen.get(&id).cloned().unwrap_or(PollResult::Omitted)));
    }
}

async fn ask(
    shared: &Shared,
    ids: &BTreeSet<VmId>,
) -> Result<HashMap<VmId, PollResult>, AttemptError> {
    let _slot = shared.slots.acquire().await;
    if let (Some(&id), 1) = (ids.first(), ids.len()) {
        let result = match shared.read_once("one.vm.info", (id, false)).await {
            Ok(xml) => PollResult::Own(xml.into()),
            Err(AttemptError::Final(error)) if error.is_not_found() => PollResult::Gone,
            Err(error) => return Err(error),
        };
        return Ok(HashMap::from([(id, result)]));
    }
    let list = ids
        .iter()
        .map(VmId::to_string)
        .collect::<Vec<_>>()
        .join(",");
    match shared.read_once("one.vmpool.infoset", (list, true)).await {
        Ok(pool) => Ok(super::vms_in(&pool)
            .map(|(id, xml)| (id, PollResult::Batched(xml.into())))
            .collect()),
        // One VM that the server cannot print spoils the whole batch, but must not fail the others.
        Err(AttemptError::Garbled(_) | AttemptError::Final(Error::Refused { .. })) => {
            Ok(HashMap::new())
        }
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The times of the calls in a simulated minute, for waits that start at `starts` and never end.
    fn calls_in_a_minute(starts: &[Duration]) -> Vec<Duration> {
        let origin = Instant::now();
        let (mut queue, mut receivers, mut calls) = (Queue::default(), Vec::new(), Vec::new());
        let mut ask = |queue: &mut Queue, id, now, pause| {
            let (answer, answered) = oneshot::channel();
            receivers.push(answered);
            queue.requests.push(Request::new(id, now, pause, answer));
        };
        for time in (0..60_000).step_by(5).map(Duration::from_millis) {
            for (id, _) in (0..).zip(starts).filter(|(_, start)| **start == time) {
                ask(&mut queue, VmId::new(id), origin + time, Duration::ZERO);
            }
            if let Step::Send(batch) = queue.step(origin + time) {
                calls.push(time);
                for Request { id, .. } in batch {
                    let pause = crate::wait::pause_after(time - starts[id.get() as usize]);
                    ask(&mut queue, id, origin + time, pause);
                }
            }
        }
        calls
    }

    #[test]
    fn a_hundred_waits_cost_under_five_calls_a_second_however_they_arrive() {
        for gap in [0, 10, 100, 500].map(Duration::from_millis) {
            let starts: Vec<_> = (0..100).map(|place| gap * place).collect();
            let calls = calls_in_a_minute(&starts).len();
            assert!(calls <= 300, "{calls} calls for waits {gap:?} apart");
        }
    }

    #[test]
    fn a_quick_transition_is_seen_quickly() {
        let calls = calls_in_a_minute(&[Duration::ZERO]);
        assert_eq!(calls[0], Duration::ZERO);
        for pair in calls
            .windows(2)
            .take_while(|pair| pair[0] < Duration::from_secs(2))
        {
            assert!(
                pair[1] - pair[0] <= pair[0] / 8 + Duration::from_millis(25),
                "{pair:?}"
            );
        }
    }
}
