//! Handing new VMs to the scheduler at the moments when that does not stop it.
//!
//! From version 7, oned gathers new VMs in a window, and calls the scheduler once that is full or
//! old: 7 VMs or 10 s as shipped. A round places one VM on each host, and the next follows as soon
//! as those have booted, but only if no window is open. So a single new VM stops the placing of all
//! earlier ones until its window has aged, and a caller that makes many VMs tends to start a new
//! one whenever one is done.
//!
//! While the scheduler is working briskly through our VMs, new ones therefore wait here until they
//! are enough to fill a window, which then closes at once, or until it has placed the rest.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

use crate::{
    Client, Error, Id, Kind, LcmState, Object, Result, Template, VmId, VmState, kind, mutex::lock,
};

/// How often oned looks at the age of its window.
const TICK: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Scheduler {
    queue: Mutex<Queue>,
    changed: Notify,
}

#[derive(Clone, Copy)]
struct Window {
    length: usize,
    time: Duration,
}

impl Window {
    /// None on a server that has no window, or does not tell.
    fn of(configuration: &Template) -> Option<Self> {
        Some(Self {
            length: (configuration.parsed("SCHED_MAX_WND_LENGTH")).filter(|length| *length > 1)?,
            time: Duration::from_secs(configuration.parsed::<u16>("SCHED_MAX_WND_TIME")?.into()),
        })
    }

    /// If a round takes longer than this, a window costs less than the places left empty in it.
    fn longest_hold(self) -> Duration {
        self.time / 2
    }
}

/// Our VMs on their way to running, and what they imply about the server's window.
#[derive(Default)]
struct Queue {
    held: usize,
    sending: usize,
    vms: HashMap<VmId, Stage>,
    /// How many were sent since a window was last seen to close.
    sent: usize,
    /// When a VM was last sent or placed.
    moved: Option<Instant>,
    /// How long the latest round took.
    round: Duration,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Pending,
    /// Pending for so long that nothing waits for it any more.
    Stuck,
    Booting(Instant),
}

impl Queue {
    fn has_unplaced(&self) -> bool {
        self.sending > 0 || self.vms.values().any(|stage| *stage == Stage::Pending)
    }

    /// Counts a held VM as sent, or says until when it should stay at most.
    fn admit(&mut self, window: Option<Window>, now: Instant) -> Result<(), Instant> {
        if let Some((window, moved)) = window.zip(self.moved) {
            if now > moved + window.time + TICK {
                self.sent = 0;
            }
            let would_stop_it = self.sent.is_multiple_of(window.length)
                && self.held < window.length
                && self.has_unplaced();
            if would_stop_it && self.round < window.longest_hold() {
                if now < moved + window.longest_hold() {
                    return Err(moved + window.longest_hold());
                }
                self.round = window.longest_hold();
                let pending = self.vms.values_mut().filter(|s| **s == Stage::Pending);
                pending.for_each(|stage| *stage = Stage::Stuck);
            }
        }
        self.sent += 1;
        self.sending += 1;
        self.moved = Some(now);
        Ok(())
    }

    /// Takes in that a VM is seen to be pending no more.
    fn record_placed(&mut self, id: VmId, is_booting: bool, now: Instant) {
        let Some(before) = self.vms.remove(&id) else {
            return;
        };
        let placed = match before {
            Stage::Booting(placed) => placed,
            Stage::Pending | Stage::Stuck => {
                // Nothing is placed while a window is open, though one may be filling just now.
                if self.sending == 0 {
                    self.sent = 0;
                }
                self.moved = Some(now);
                now
            }
        };
        if is_booting {
            self.vms.insert(id, Stage::Booting(placed));
        } else {
            self.round = now - placed;
        }
    }
}

impl Scheduler {
    fn change<T>(&self, work: impl FnOnce(&mut Queue) -> T) -> T {
        let result = work(&mut lock(&self.queue));
        self.changed.notify_waiters();
        result
    }

    /// Learns from a read that was made anyway.
    pub(crate) fn observe<K: Kind>(&self, id: Id<K>, object: Option<&Object<K>>) {
        let id = VmId::new(id.get());
        if !kind::same::<K, kind::Vm>() || !lock(&self.queue).vms.contains_key(&id) {
            return;
        }
        let is = |state: VmState| object.is_some_and(|vm| vm.number("STATE") == state.number());
        let is_running =
            object.is_some_and(|vm| vm.number("LCM_STATE") == LcmState::Running.number());
        if !is(VmState::Pending) {
            let is_booting = is(VmState::Active) && !is_running;
            self.change(|queue| queue.record_placed(id, is_booting, Instant::now()));
        }
    }
}

/// Takes a VM off one of the queue's counts, however its call ends.
struct CountGuard<'a>(&'a Scheduler, fn(&mut Queue) -> &mut usize);

impl Drop for CountGuard<'_> {
    fn drop(&mut self) {
        self.0.change(|queue| *self.1(queue) -= 1);
    }
}

impl Client {
    /// Runs a call that makes a VM, which goes to the scheduler unless it is on `hold`.
    pub(crate) async fn submit(
        &self,
        hold: bool,
        call: impl Future<Output = Result<VmId>>,
    ) -> Result<VmId> {
        if hold || !self.shared.tuning.paces_scheduler {
            return call.await;
        }
        let scheduler = &self.shared.scheduler;
        let _sending = self.admission().await?;
        let id = call.await?;
        lock(&scheduler.queue).vms.insert(id, Stage::Pending);
        Ok(id)
    }

    async fn admission(&self) -> Result<CountGuard<'_>> {
        let scheduler = &self.shared.scheduler;
        let is_alone = !lock(&scheduler.queue).has_unplaced();
        // A lone VM never waits, so it need not ask for the server's settings.
        let window = if is_alone && !self.shared.configuration.initialized() {
            None
        } else {
            self.window().await?
        };
        lock(&scheduler.queue).held += 1;
        let _held = CountGuard(scheduler, |queue| &mut queue.held);
        loop {
            let changed = scheduler.changed.notified();
            let Err(until) = lock(&scheduler.queue).admit(window, Instant::now()) else {
                return Ok(CountGuard(scheduler, |queue| &mut queue.sending));
            };
            let _ = (self.limited("the scheduler", timeout_at(until, changed))).await?;
        }
    }

    async fn window(&self) -> Result<Option<Window>> {
        match self.configuration().await {
            Ok(configuration) => Ok(Window::of(&configuration)),
            Err(Error::BadReply { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STOCK: Window = Window {
        length: 7,
        time: Duration::from_secs(10),
    };

    struct Simulation {
        queue: Queue,
        window: Option<Window>,
        now: Instant,
        made: u32,
    }

    impl Simulation {
        fn new(window: Option<Window>) -> Self {
            Self {
                queue: Queue::default(),
                window,
                now: Instant::now(),
                made: 0,
            }
        }

        /// Lets VMs arrive one by one, and says how many are sent, earlier ones included.
        fn arrive(&mut self, count: usize) -> u32 {
            let before = self.made;
            for arrived in 0..=count {
                self.queue.held += usize::from(arrived > 0);
                while self.queue.held > 0 && self.queue.admit(self.window, self.now).is_ok() {
                    self.queue.held -= 1;
                    self.queue.sending -= 1;
                    self.queue.vms.insert(VmId::new(self.made), Stage::Pending);
                    self.made += 1;
                }
            }
            self.made - before
        }

        fn boot(&mut self, ids: std::ops::Range<u32>, seconds: u64) {
            for is_booting in [true, false] {
                for id in ids.clone() {
                    self.queue
                        .record_placed(VmId::new(id), is_booting, self.now);
                }
                self.now += Duration::from_secs(if is_booting { seconds } else { 0 });
            }
        }
    }

    #[test]
    fn a_busy_scheduler_gets_whole_windows_and_an_idle_one_the_rest() {
        let mut simulation = Simulation::new(Some(STOCK));
        assert_eq!(simulation.arrive(1), 1);
        assert_eq!(simulation.arrive(9), 6);
        simulation.boot(0..3, 1);
        assert_eq!(simulation.arrive(3), 0);
        simulation.boot(3..4, 1);
        assert_eq!(simulation.arrive(3), 7);
        simulation.boot(4..13, 1);
        assert_eq!(simulation.arrive(0), 0);
        simulation.boot(13..14, 1);
        assert_eq!(simulation.arrive(0), 2);
    }

    #[test]
    fn nothing_waits_without_a_window_or_while_boots_are_slow() {
        assert_eq!(Simulation::new(None).arrive(10), 10);
        let mut simulation = Simulation::new(Some(STOCK));
        simulation.arrive(7);
        simulation.boot(0..1, 30);
        simulation.boot(1..2, 6);
        assert_eq!(simulation.arrive(1), 1);
    }

    #[test]
    fn a_vm_that_cannot_be_placed_delays_others_only_once() {
        let mut simulation = Simulation::new(Some(STOCK));
        assert_eq!(simulation.arrive(8), 7);
        simulation.boot(1..7, 0);
        assert_eq!(simulation.arrive(0), 0);
        simulation.now += STOCK.longest_hold();
        assert_eq!(simulation.arrive(0), 1);
        simulation.boot(7..8, 0);
        assert_eq!(simulation.arrive(1), 1);
    }
}
