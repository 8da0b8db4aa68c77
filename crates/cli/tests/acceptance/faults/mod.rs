//! Whole configurations through create, update and destroy, with a fault at one call of each.
//!
//! A seeded sample runs by default, and `cargo xtask test --all-faults faults::` tries every call.
//! `ACCEPTANCE_FAULTS_AT=24,25` repeats those rounds.

mod census;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use opennebula_sandbox::{Disruption, Trigger};

use crate::rig::Case;

/// A configuration, and what applying it without a fault took and left.
struct Step {
    config: String,
    calls: u64,
    census: Vec<String>,
}

fn faultless(config: &str) -> [Step; 3] {
    let case = Case::new();
    let step = |number: u8| format!("{config}locals {{ step = {number} }}\n");
    [step(1), step(2), String::new()].map(|config| {
        let before = case.cloud.sandbox().call_count();
        case.try_apply(&config).succeeded();
        Step {
            calls: case.cloud.sandbox().call_count() - before,
            census: census::of(&case),
            config,
        }
    })
}

/// Applies with a fault at the apply's call `number`, and returns that call's method if it came.
/// A call that hangs is met with Ctrl-C.
fn apply_with_fault(case: &Case, config: &str, number: u64, fault: Disruption) -> Option<String> {
    let sandbox = case.cloud.sandbox();
    let trigger = Trigger::Call(sandbox.call_count() + number);
    sandbox.disrupt(trigger.clone(), fault);
    case.configure(config);
    let mut apply = case.command(&["apply", "-auto-approve"]);
    // A terminal signals a whole process group.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut apply, 0);
    let mut tool = (apply.stdout(Stdio::null()).stderr(Stdio::null()).spawn()).unwrap();
    while fault == Disruption::ActThenHang && tool.try_wait().unwrap().is_none() {
        if (sandbox.wait_for(&trigger, Duration::from_millis(50))).is_some() {
            let interrupt = ["-INT", "--", &format!("-{}", tool.id())];
            Command::new("kill").args(interrupt).status().unwrap();
            let (pressed, call) = (Instant::now(), sandbox.wait_for(&trigger, Duration::ZERO));
            tool.wait().unwrap();
            let method = call.unwrap().method;
            eprintln!(
                "Ctrl-C at call {number}, {method}: {:.2?}",
                pressed.elapsed()
            );
        }
    }
    tool.wait().unwrap();
    // Waits take a varying number of calls, so the fault may not have come.
    sandbox.calm();
    let call = sandbox.wait_for(&trigger, Duration::ZERO);
    call.map(|call| call.method)
}

/// Takes a fresh cloud through the steps, with a fault at the call that `numbers` has for each.
fn round(steps: &[Step; 3], numbers: [u64; 3], fault: Disruption) {
    let case = Case::new();
    for ((step, number), name) in steps
        .iter()
        .zip(numbers)
        .zip(["create", "update", "destroy"])
    {
        let method = apply_with_fault(&case, &step.config, number, fault);
        let mut story = format!("{fault:?} at call {number} of {name}, {method:?}\n");
        // Two applies may mend. The third only shows that the plan is empty.
        let is_settled = (0..3).any(|_| {
            let report = case.try_apply(&step.config);
            story += &format!("{:?} {report}", report.changes());
            report.is_success() && report.changes().is_empty()
        });
        assert!(is_settled, "{story}");
        let census = census::of(&case);
        let beyond = |all: &[String], others: &[String]| {
            let count = |lines: &[String], line| lines.iter().filter(|it| *it == line).count();
            let more = all.iter().filter(|it| count(all, *it) > count(others, *it));
            Vec::from_iter(more.cloned())
        };
        let (surplus, missing) = (beyond(&census, &step.census), beyond(&step.census, &census));
        assert!(
            census == step.census,
            "{story}surplus: {surplus:?}\nmissing: {missing:?}"
        );
    }
}

fn sweep(config: &str, fault: Disruption) {
    let steps = faultless(config);
    let calls = steps.each_ref().map(|step| step.calls);
    let test = thread::current().name().unwrap().to_owned();
    let rounds: Vec<[u64; 3]> = if let Ok(numbers) = env::var("ACCEPTANCE_FAULTS_AT") {
        Vec::from_iter(numbers.split(',').map(|it| [it.parse().unwrap(); 3]))
    } else if env::var_os("ACCEPTANCE_ALL_FAULTS").is_some() {
        Vec::from_iter((1..=*calls.iter().max().unwrap()).map(|it| [it; 3]))
    } else {
        let mut random = fastrand::Rng::with_seed(test.bytes().map(u64::from).sum());
        vec![calls.map(|calls| random.u64(1..=calls))]
    };
    // A thread for each round, so that one that fails does not hide the others.
    let fails = |numbers: &&[u64; 3]| {
        thread::scope(|scope| {
            let thread = thread::Builder::new().name(test.clone());
            let round = thread.spawn_scoped(scope, || round(&steps, **numbers, fault));
            round.unwrap().join().is_err()
        })
    };
    let failed = Vec::from_iter(rounds.iter().filter(fails));
    eprintln!("{test}: {} rounds over {calls:?} calls", rounds.len());
    assert!(failed.is_empty(), "these rounds failed: {failed:?}");
}

/// Makes a module of tests from each configuration beside this file.
macro_rules! sweeps {
    ($($name:ident),+) => {$(
        mod $name {
            use super::{Disruption, sweep};

            const CONFIG: &str = include_str!(concat!(stringify!($name), ".tf"));

            #[test]
            fn sandbox_only_a_refusal_loses_nothing() {
                sweep(CONFIG, Disruption::Deny);
            }

            #[test]
            fn sandbox_only_a_lost_request_is_made_again() {
                sweep(CONFIG, Disruption::Refuse);
            }

            #[test]
            fn sandbox_only_a_lost_reply_makes_nothing_twice() {
                sweep(CONFIG, Disruption::DropReply);
            }

            #[test]
            #[cfg(unix)]
            fn sandbox_only_ctrl_c_leaves_nothing_that_the_state_does_not_know() {
                sweep(CONFIG, Disruption::ActThenHang);
            }
        }
    )+};
}

sweeps!(machines, platform, compounds);
