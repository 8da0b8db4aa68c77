//! Random edits of real guests, with a stamp on each disk and an answer from each address.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::thread;
use std::time::{Duration, Instant};

use opennebula_client::kind::Image;
use opennebula_client::{ImageState, VmId};
use serde_json::{Map, json};
use tokio::runtime::Runtime;

use crate::random_edits::{
    Counts, Kind, Origin, Outcome, Relay, Site, Stock, Trial, official, setting,
};
use crate::rig::{Case, Guest, Guests, PROVIDER, Report};
use crate::switching::round_trip;

/// One of each origin.
const VMS: u64 = 4;
/// How long a guest may take to notice a change.
const PATIENCE: Duration = Duration::from_secs(60);

struct Subject {
    name: String,
    origin: Origin,
    trial: Trial,
    /// What was written, by the data that it was written on.
    stamps: BTreeMap<String, String>,
    /// The most that each has held. A persistent image's record may not follow its growth.
    sizes: BTreeMap<String, u64>,
}

#[test]
fn random_edits_keep_every_stamp_and_address() {
    let seed = setting("SEED").unwrap_or(1);
    let edits = setting("COUNT").unwrap_or(24).div_ceil(VMS) as usize;
    let networks = Vec::from_iter((0..VMS).map(|_| [Guests::from_env(), Guests::from_env()]));
    // These must outlast the case, which destroys through them.
    let runtime = Runtime::new().unwrap();
    let relay;
    let case = Case::new();
    case.forgo_round_trips();
    relay = Relay::start(&runtime, &case.cloud.endpoint, |request| {
        // The server passes these on unread, and libvirt refuses them.
        for (vector, key) in [("DISK", "IO"), ("NIC", "FILTER")] {
            let tag = format!("&lt;{vector}&gt;");
            *request = request.replace(&tag, &format!("{tag}&lt;{key}&gt;none&lt;/{key}&gt;"));
        }
    });
    case.set_env("OPENNEBULA_ENDPOINT", Some(&relay.endpoint));

    let (name, path) = (case.name("boot"), &networks[0][0].image);
    let image = format!("NAME={name}\nPATH=\"{path}\"\nDEV_PREFIX=vd");
    let boot = case.cloud.allocate::<Image>(json!([image, 1, false]));
    (case.cloud).wait_until(boot, |image| image.state() == ImageState::Ready);
    let subjects = (0..).zip(&networks).map(|(number, networks)| {
        let name = format!("vm{number}");
        let site = Site {
            name: &name,
            bridge: &networks[0].bridge,
            addresses: networks.each_ref().map(|network| network.address(0)),
            boot: Some(boot.get()),
            memory: 192,
        };
        Subject {
            trial: Trial::new(seed, number, Stock::make(&case.cloud, &site)),
            origin: Origin::nth(number),
            stamps: BTreeMap::new(),
            sizes: BTreeMap::new(),
            name,
        }
    });
    let mut subjects = Vec::from_iter(subjects);

    let mut report = create(&case, &subjects);
    for round in 0.. {
        judge(&case, &relay, &report, &mut subjects, round);
        let mut has_work = false;
        for subject in &mut subjects {
            has_work |= subject.trial.advance(edits);
            relay.arrange(subject.id(&case).get(), subject.trial.mishap);
        }
        if !has_work {
            break;
        }
        report = case.try_apply(&config(subjects.iter()));
        assert_empty_plan(&case, &report, &subjects);
    }
    // A guest that was left off still has stamps to show.
    subjects.iter_mut().for_each(|s| s.trial.power_on());
    let report = case.apply(&config(subjects.iter()));
    judge(&case, &relay, &report, &mut subjects, usize::MAX);

    let mut counts = Counts::default();
    (subjects.iter()).for_each(|subject| counts.merge(&subject.trial.counts));
    println!("Random edits on real guests, seed {seed}:\n{counts}");
}

fn config<'a>(subjects: impl Iterator<Item = &'a Subject>) -> String {
    let vms = subjects.map(|subject| (subject.name.clone(), subject.trial.config.json()));
    json!({ "resource": { "opennebula_virtual_machine": Map::from_iter(vms) } }).to_string()
}

/// Creates every VM, and leaves the official ones with a state that ours has never written.
fn create(case: &Case, subjects: &[Subject]) -> Report {
    let of = |is_official| (subjects.iter()).filter(move |s| s.origin.is_official == is_official);
    let mut resources = Vec::new();
    if let Some(binary) = round_trip::official() {
        case.use_provider(&binary);
        case.try_apply(&config(of(true))).succeeded();
        resources = case.state_file()["resources"].as_array().unwrap().clone();
        case.write("terraform.tfstate", "");
        case.use_provider(PROVIDER.as_ref());
    }
    let report = case.apply(&config(of(false)));
    let mut file = case.state_file();
    if resources.is_empty() {
        resources.extend(of(true).map(|subject| {
            let attributes = official::create(&case.cloud, &subject.trial.config);
            let mut resource = file["resources"][0].clone();
            resource["name"] = subject.name.as_str().into();
            resource["instances"] = json!([{ "schema_version": 0, "attributes": attributes }]);
            resource
        }));
    }
    file["resources"].as_array_mut().unwrap().extend(resources);
    case.write("terraform.tfstate", &file.to_string());
    report
}

/// Demands that the next plan leaves alone each VM whose apply succeeded.
fn assert_empty_plan(case: &Case, report: &Report, subjects: &[Subject]) {
    let plan = case.run(&["plan"]).succeeded();
    for subject in subjects {
        let has_failed = !subject.about(report.errors()).is_empty();
        let is_settled = has_failed || !plan.changes().contains_key(&*subject.address());
        let config = &subject.trial.config;
        assert!(is_settled, "the plan is not empty for\n{config}");
    }
}

fn judge(case: &Case, relay: &Relay, report: &Report, subjects: &mut [Subject], round: usize) {
    let errors = report.errors();
    let claimed = subjects.iter().map(|s| s.about(errors.clone()).len());
    let is_breach = errors.iter().any(|e| e.contains("bug in the provider"));
    assert!(
        claimed.sum::<usize>() == errors.len() && !is_breach,
        "{report}"
    );
    let mut faults = Vec::new();
    thread::scope(|scope| {
        let looks = Vec::from_iter(subjects.iter_mut().map(|subject| {
            let id = subject.id(case);
            let outcome = Outcome {
                plan_warnings: subject.about(report.warnings()),
                errors: subject.about(errors.clone()),
                writes: relay.take_writes(id.get()),
                state: case.state(&subject.address()),
                vm: case.cloud.object(id),
            };
            scope.spawn(move || {
                let verdict = subject.trial.judge(&outcome);
                for disk in subject.trial.devices() {
                    let size = subject.sizes.entry(disk.data.clone()).or_default();
                    *size = disk.size().max(*size);
                }
                let verdict = verdict.and_then(|()| match outcome.vm.is_running() {
                    true => subject.look_inside(round),
                    false => Ok(()),
                });
                verdict.err().map(|fault| subject.trial.explain(&fault))
            })
        }));
        faults.extend(looks.into_iter().flat_map(|look| look.join().unwrap()));
    });
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

impl Subject {
    fn address(&self) -> String {
        format!("opennebula_virtual_machine.{}", self.name)
    }

    fn id(&self, case: &Case) -> VmId {
        case.id(&self.address())
    }

    fn about(&self, mut diagnostics: Vec<String>) -> Vec<String> {
        diagnostics.retain(|said| said.starts_with(&format!("{}: ", self.address())));
        diagnostics
    }

    /// Demands that the guest has what the oracle takes it to have, and stamps its new disks.
    fn look_inside(&mut self, round: usize) -> Result<(), String> {
        let devices = self.trial.devices().iter();
        let (disks, nics): (Vec<_>, Vec<_>) = devices.partition(|d| d.kind == Kind::Disk);
        let addresses = nics.iter().flat_map(|nic| nic.vector.parsed("IP"));
        let addresses: Vec<Ipv4Addr> = addresses.collect();
        // A failed attach can leave it without a NIC until the next apply.
        let Some(&first) = addresses.first() else {
            return Ok(());
        };
        let guest = Guest::at(first);
        guest.wait_until_up();
        for &address in &addresses {
            patiently(|| {
                if Guest::answers(address) {
                    Ok(())
                } else {
                    Err(address)
                }
            })
            .map_err(|address| format!("{address} does not answer"))?;
        }

        // A guest names its disks as it likes, so they are known by stamp and size.
        let stamp_of = |data: &String| self.stamps.get(data).cloned();
        let mut wanted = Vec::from_iter(
            disks
                .iter()
                .map(|d| (stamp_of(&d.data), self.sizes[&d.data])),
        );
        wanted.sort();
        let seen = patiently(|| {
            let seen = guest.disks();
            let mut found = Vec::from_iter(seen.iter().map(|d| (d.stamp.clone(), d.size_mb)));
            found.sort();
            match found == wanted {
                true => Ok(seen),
                false => Err(format!("the guest has {found:?}, and not {wanted:?}")),
            }
        })?;
        let stamp = |size: u64| format!("{} in round {round}, at {size} MB", self.name);
        for disk in seen.iter().filter(|disk| disk.stamp.is_none()) {
            guest.stamp(&disk.device, &stamp(disk.size_mb));
        }
        for disk in disks {
            (self.stamps.entry(disk.data.clone())).or_insert_with(|| stamp(self.sizes[&disk.data]));
        }
        let stamped = seen.iter().filter(|disk| disk.stamp.is_some()).count();
        let counts = &mut self.trial.counts;
        counts.add("seen from inside", "stamps read back", stamped);
        counts.add("seen from inside", "addresses answering", addresses.len());
        Ok(())
    }
}

fn patiently<T, E>(attempt: impl Fn() -> Result<T, E>) -> Result<T, E> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(_) if start.elapsed() < PATIENCE => thread::sleep(Duration::from_secs(1)),
            outcome => return outcome,
        }
    }
}
