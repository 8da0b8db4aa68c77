//! Random edits in process. Each VM has a sandbox of its own, so its life depends on no other.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use opennebula_client::VmId;
use opennebula_sandbox::{DriverAction, Options};
use serde_json::json;
use tokio::runtime::{Builder, Runtime};

use super::oracle::Verdict;
use super::terraform::{Said, Terraform};
use super::{Counts, Origin, Outcome, Relay, Site, Stock, Trial, official, setting};
use crate::rig::Case;

const EDITS_FOR_EACH_VM: u64 = 20;
/// They mostly wait.
const VMS_AT_ONCE: usize = 16;

/// The rig knows a test by its thread's name, and these threads work for this test.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.thread_name(module_path!()).enable_all();
    builder.build().unwrap()
});

#[test]
fn random_edits_lose_nothing() {
    let seed = setting("SEED").unwrap_or(1);
    let count = setting("COUNT").unwrap_or(240).div_ceil(EDITS_FOR_EACH_VM);
    let numbers = setting("VM").map_or(0..count, |only| only..only + 1);
    let next = AtomicU64::new(numbers.start);
    let found = Mutex::new((Counts::default(), 0));
    let work = || {
        while let number = next.fetch_add(1, Ordering::Relaxed)
            && numbers.contains(&number)
        {
            let (trial, verdict) = Life::begin(seed, number).run();
            let (counts, faults) = &mut *found.lock().unwrap();
            counts.merge(&trial.counts);
            if let Err(fault) = verdict {
                // At once, since a long run takes minutes.
                println!("{}", trial.explain(&fault));
                *faults += 1;
            }
        }
    };
    thread::scope(|scope| (0..VMS_AT_ONCE).for_each(|_| drop(scope.spawn(work))));
    let (counts, faults) = found.into_inner().unwrap();
    println!("Random edits in process, seed {seed}:\n{counts}");
    assert_eq!(faults, 0, "VMs met the faults above");
    // One VM that is repeated alone may have had none.
    let has_failed_attaches = counts.total("failed attaches") > 0;
    assert!(
        has_failed_attaches || numbers.count() == 1,
        "no attach was made to fail"
    );
}

struct Life {
    case: Arc<Mutex<Case>>,
    relay: Relay,
    terraform: Terraform,
    trial: Trial,
    origin: Origin,
}

impl Life {
    fn begin(seed: u64, number: u64) -> Self {
        let case = Arc::new(Mutex::new(Case::on_sandbox(Options {
            delay: Duration::ZERO,
            ..Options::default()
        })));
        let (shared, locked) = (Arc::downgrade(&case), case.lock().unwrap());
        let cloud = &locked.cloud;
        let site = Site {
            name: "vm",
            bridge: "br0",
            addresses: [[10, 0, 0, 1].into(), [10, 1, 0, 1].into()],
            boot: None,
            memory: 16,
        };
        let relay = Relay::start(&RUNTIME, &cloud.endpoint, move |request| {
            let action = match request.contains("one.vm.attachnic") {
                true => DriverAction::AttachNic,
                false => DriverAction::AttachDisk,
            };
            let case = shared.upgrade().unwrap();
            case.lock().unwrap().cloud.sandbox().fail_next(action);
        });
        let settings = json!({
            "endpoint": relay.endpoint,
            "flow_endpoint": cloud.flow_endpoint,
            "username": cloud.admin.username,
            "password": cloud.admin.password,
        });
        Self {
            terraform: Terraform::new(&settings, Rng::with_seed(seed ^ (number << 32))),
            trial: Trial::new(seed, number, Stock::make(cloud, &site)),
            origin: Origin::nth(number),
            case: case.clone(),
            relay,
        }
    }

    fn run(mut self) -> (Trial, Verdict) {
        let mut verdict = match self.origin.is_official {
            true => {
                let state = official::create(&self.case().cloud, &self.trial.config);
                self.terraform.state = state;
                self.judge(Said::default())
            }
            false => self.apply(),
        };
        while verdict.is_ok() && self.trial.advance(EDITS_FOR_EACH_VM as usize) {
            self.relay.arrange(self.id().get(), self.trial.mishap);
            verdict = self.apply();
        }
        if !self.terraform.state.is_null() {
            self.case().cloud.delete(self.id());
        }
        (self.trial, verdict)
    }

    fn apply(&mut self) -> Verdict {
        let (config, mut said) = (self.trial.config.json(), Said::default());
        let lawful = RUNTIME.block_on(self.terraform.apply(&config, &mut said));
        if self.terraform.state.is_null() {
            return Err(format!("there is no VM: {lawful:?} {:?}", said.errors));
        }
        let (has_succeeded, count) = (said.errors.is_empty(), said.had_unknowns.into());
        (self.trial.counts).add("first plans", "with unknown arguments", count);
        (self.trial.counts).add("first plans", "with none", 1 - count);
        lawful.and(self.judge(said))?;
        match has_succeeded {
            true => RUNTIME.block_on(self.terraform.check_empty_plan(&config)),
            false => Ok(()),
        }
    }

    fn judge(&mut self, said: Said) -> Verdict {
        let vm = self.case().cloud.object(self.id());
        self.trial.judge(&Outcome {
            plan_warnings: said.plan_warnings,
            errors: said.errors,
            writes: self.relay.take_writes(self.id().get()),
            state: self.terraform.state.clone(),
            vm,
        })
    }

    fn case(&self) -> MutexGuard<'_, Case> {
        self.case.lock().unwrap()
    }

    fn id(&self) -> VmId {
        let id = self.terraform.state["id"].as_str();
        id.unwrap().parse().unwrap()
    }
}
