//! One VM's life: what to apply next, and whether what came of it is right.

use std::fmt::Write;

use fastrand::Rng;
use opennebula_client::kind::Vm;
use opennebula_client::{Object, VmState};
use serde_json::Value;

use super::config::Config;
use super::counts::Counts;
use super::devices::{Device, Tracker};
use super::generator::Generator;
use super::oracle::{Oracle, Scene, Verdict, demand};
use super::relay::{Call, Mishap};
use super::stock::Stock;

/// How a VM begins.
#[derive(Clone, Copy)]
pub struct Origin {
    pub has_template: bool,
    pub is_official: bool,
}

impl Origin {
    /// Each of the four in turn.
    pub fn nth(number: u64) -> Self {
        Self {
            has_template: number & 1 != 0,
            is_official: number & 2 != 0,
        }
    }

    fn name(self) -> &'static str {
        match (self.is_official, self.has_template) {
            (false, false) => "from our state, without a template",
            (false, true) => "from our state, with a template",
            (true, false) => "from official state, without a template",
            (true, true) => "from official state, with a template",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Purpose {
    Create,
    Edit(Vec<&'static str>),
    Retry,
    Revert,
}

/// What one apply did to one VM.
pub struct Outcome {
    pub plan_warnings: Vec<String>,
    pub errors: Vec<String>,
    pub writes: Vec<Call>,
    pub state: Value,
    pub vm: Object<Vm>,
}

pub struct Trial {
    /// What is to be applied now.
    pub config: Config,
    pub mishap: Option<Mishap>,
    pub counts: Counts,
    title: String,
    origin: Origin,
    stock: Stock,
    generator: Generator,
    tracker: Tracker,
    oracle: Option<Oracle>,
    purpose: Purpose,
    /// The last configuration that applied, and the one that has failed halfway since.
    settled: Config,
    failed: Option<Config>,
    is_running: bool,
    /// All that has happened, to tell with a fault.
    story: Vec<String>,
}

impl Trial {
    pub fn new(seed: u64, number: u64, stock: Stock) -> Self {
        let origin = Origin::nth(number);
        let rng = Rng::with_seed(Rng::with_seed(seed).u64(..) ^ number).fork();
        let mut generator = Generator::new(rng, stock.clone());
        let config = generator.first(origin.has_template, origin.is_official);
        let mut counts = Counts::default();
        counts.add("VMs", origin.name(), 1);
        Self {
            title: format!("seed {seed}, VM {number}, {}", origin.name()),
            settled: config.clone(),
            tracker: Tracker::default(),
            purpose: Purpose::Create,
            mishap: None,
            oracle: None,
            failed: None,
            is_running: true,
            story: Vec::new(),
            config,
            counts,
            origin,
            stock,
            generator,
        }
    }

    pub fn devices(&self) -> &[Device] {
        &self.tracker.devices
    }

    /// Chooses the next configuration, within a number of edits for the VM's whole life. False if
    /// there is nothing left to do, and `config` is then the last one that applied.
    pub fn advance(&mut self, edits: usize) -> bool {
        let left = edits - self.counts.total("edits");
        let rng = &mut self.generator.rng;
        self.mishap = None;
        if let Some(failed) = &self.failed {
            (self.purpose, self.config) = match self.purpose != Purpose::Revert && rng.bool() {
                true => (Purpose::Revert, self.settled.clone()),
                false => (Purpose::Retry, failed.clone()),
            };
            return true;
        }
        if left == 0 {
            (self.purpose, self.config) = (Purpose::Edit(Vec::new()), self.settled.clone());
            return false;
        }
        if rng.u8(..4) == 0 {
            self.mishap = Some(Mishap {
                after: [0, 0, 0, 1, 1, 2][rng.usize(..6)],
                is_in_driver: rng.u8(..3) != 0 && self.is_running,
            });
        }
        let count = rng.usize(1..=4).min(left);
        let held = &self.oracle.as_ref().unwrap().held;
        let (config, names) = (self.generator).edit(&self.settled, held, self.is_running, count);
        (names.iter()).for_each(|name| self.counts.add("edits", name, 1));
        (self.counts).add("edits by origin", self.origin.name(), count);
        (self.purpose, self.config) = (Purpose::Edit(names), config);
        true
    }

    /// Asks for the last configuration that applied, with the VM running. That counts as no edit.
    pub fn power_on(&mut self) {
        (self.config.arguments).insert("desired_state".into(), "running".into());
    }

    pub fn judge(&mut self, outcome: &Outcome) -> Verdict {
        self.tracker.observe(&outcome.vm, &outcome.writes);
        self.story.push(self.chapter(outcome));
        let verdict = self.weigh(outcome);
        self.is_running = outcome.vm.is_running();
        verdict
    }

    /// A fault, with what led to it.
    pub fn explain(&self, fault: &str) -> String {
        let recent = &self.story[self.story.len().saturating_sub(3)..];
        let (title, step) = (&self.title, self.story.len());
        format!(
            "FAULT ({title}, apply {step}): {fault}\n{}",
            recent.concat()
        )
    }

    fn weigh(&mut self, outcome: &Outcome) -> Verdict {
        let scene = Scene {
            config: &self.config,
            state: &outcome.state,
            devices: &self.tracker.devices,
        };
        let Some(oracle) = &mut self.oracle else {
            demand!(outcome.errors.is_empty(), "the VM was not created");
            self.oracle = Some(Oracle::new(
                self.stock.clone(),
                &scene,
                self.origin.is_official,
            )?);
            return Ok(());
        };
        let counts = &mut self.counts;
        let reverts = self.purpose == Purpose::Revert;
        if let Some(attach) = outcome.writes.iter().find(|call| call.is_spoiled) {
            demand!(!outcome.errors.is_empty(), "a failed attach gave no error");
            let how = match (attach.method == "one.vm.attach", attach.is_accepted) {
                (true, true) => "a disk, in the driver",
                (true, false) => "a disk, refused by the server",
                (false, true) => "a NIC, in the driver",
                (false, false) => "a NIC or alias, refused by the server",
            };
            counts.add("failed attaches", how, 1);
            counts.add("applies", "failed at an attach", 1);
            self.failed = Some(self.config.clone());
            let is_single = matches!(&self.purpose, Purpose::Edit(names) if names.len() == 1);
            return oracle.after_failure(&scene, is_single, counts);
        }
        if !outcome.errors.is_empty() {
            demand!(outcome.writes.is_empty(), "it failed after it had written");
            demand!(self.purpose != Purpose::Retry, "a retry was refused");
            let ground = oracle.ground_for_refusal(&self.config);
            let ground = ground.ok_or("it refused an edit that the rules allow")?;
            demand!(
                !outcome.plan_warnings.is_empty(),
                "the plan gave no warning"
            );
            demand!(!reverts || ground != "a shrink", "a revert was refused");
            counts.add("refusals", ground, 1);
            let what = if reverts { "revert refused" } else { "refused" };
            counts.add("applies", what, 1);
            return Ok(());
        }
        oracle.after_success(&scene, reverts, counts)?;
        let (vm, arguments) = (&outcome.vm, &self.config.arguments);
        let memory = vm.template.parsed::<u64>("MEMORY").unwrap();
        demand!(arguments["memory"] == memory, "its memory is {memory}");
        let is_off = vm.state() == VmState::Poweroff;
        let should_run =
            (arguments.get("desired_state")).map_or(self.is_running, |s| s == "running");
        let is_right = if should_run { vm.is_running() } else { is_off };
        demand!(is_right, "it is in {}", vm.state_name());
        match &self.purpose {
            Purpose::Edit(names) if names.is_empty() => {}
            Purpose::Retry => counts.add("applies", "retry succeeded", 1),
            Purpose::Revert => counts.add("applies", "revert succeeded", 1),
            _ => counts.add("applies", "succeeded", 1),
        }
        (self.settled, self.failed) = (self.config.clone(), None);
        Ok(())
    }

    fn chapter(&self, outcome: &Outcome) -> String {
        let mut text = format!("--- {:?}\n{}", self.purpose, self.config);
        let mut line = |line: String| writeln!(text, "    {line}").unwrap();
        (outcome.plan_warnings.iter()).for_each(|said| line(format!("warning: {said:?}")));
        for call in &outcome.writes {
            let mark = if call.is_spoiled { " (spoiled)" } else { "" };
            line(format!("call: {} {:?}{mark}", call.method, call.numbers));
        }
        (outcome.errors.iter()).for_each(|said| line(format!("error: {said:?}")));
        for device in self.devices() {
            let blocks = outcome.state[device.kind.name()].as_array().into_iter();
            let has_it = |block: &Value| block[device.kind.id_key()] == device.id();
            match blocks.flatten().position(has_it) {
                Some(place) => line(format!("server: {device}, for block {place}")),
                None => line(format!("server: {device}")),
            }
        }
        text
    }
}
