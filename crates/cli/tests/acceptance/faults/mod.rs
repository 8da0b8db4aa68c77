//! Whole configurations through create, update and destroy, with a fault at one call of each.
//!
//! A seeded sample runs by default, and `cargo xtask test --all-faults faults::` tries every call.
//! `ACCEPTANCE_FAULTS_AT=24,25` repeats those rounds. A round fails if one of its faults never comes.

mod census;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use opennebula_sandbox::{Disruption, Trigger};

use crate::rig::Case;

/// Far more than a loaded machine needs, and far less than the 90 s after which a call is given up.
const CTRL_C_LIMIT: Duration = Duration::from_secs(30);
/// How long after a gateway has given up its call arrives.
const LATENESS: Duration = Duration::from_secs(3);
/// How often a round may start before its faults must have come.
const ATTEMPTS: usize = 4;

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

/// An apply ended before the call that its fault was planned for. Waits vary in their number of calls.
struct Missed {
    step: usize,
    calls: u64,
}

/// Applies with a fault at the apply's call `number`, and returns that call's method if the fault
/// came. A call that hangs is met with Ctrl-C.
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
    let is_hang = fault == Disruption::ActThenHang;
    let mut is_interrupted = false;
    while is_hang && tool.try_wait().unwrap().is_none() {
        if let Some(call) = sandbox.wait_for(&trigger, Duration::from_millis(50)) {
            let interrupt = ["-INT", "--", &format!("-{}", tool.id())];
            is_interrupted = Command::new("kill")
                .args(interrupt)
                .status()
                .unwrap()
                .success();
            let pressed = Instant::now();
            tool.wait().unwrap();
            let time = pressed.elapsed();
            assert!(time < CTRL_C_LIMIT, "Ctrl-C took {time:.1?} at {call:?}");
        }
    }
    tool.wait().unwrap();
    sandbox.calm();
    if let Disruption::Late(time) = fault {
        sandbox.advance(time);
    }
    if is_hang && !is_interrupted {
        return None;
    }
    let call = sandbox.wait_for(&trigger, Duration::ZERO)?;
    assert_eq!(call.disruption, Some(fault));
    Some(call.method)
}

/// Makes a round in which all three faults come. One that is missed moves to an earlier call.
fn round(steps: &[Step; 3], mut numbers: [u64; 3], fault: Disruption) {
    let has_come = (0..ATTEMPTS).any(|_| match attempt(steps, numbers, fault) {
        Ok(()) => true,
        Err(Missed { step, calls }) => {
            numbers[step] = (calls.min(numbers[step]) * 4 / 5).max(1);
            false
        }
    });
    assert!(has_come, "{fault:?} never came, down to calls {numbers:?}");
}

/// Takes a fresh cloud through the steps, with a fault at the call that `numbers` has for each.
fn attempt(steps: &[Step; 3], numbers: [u64; 3], fault: Disruption) -> Result<(), Missed> {
    let case = Case::new();
    for (index, name) in ["create", "update", "destroy"].into_iter().enumerate() {
        let (step, number) = (&steps[index], numbers[index]);
        let before = case.cloud.sandbox().call_count();
        let Some(method) = apply_with_fault(&case, &step.config, number, fault) else {
            let calls = case.cloud.sandbox().call_count() - before;
            case.try_apply("").succeeded();
            return Err(Missed { step: index, calls });
        };
        let mut story = format!("{fault:?} at call {number} of {name}, {method}\n");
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
    Ok(())
}

fn sweep(config: &str, fault: Disruption) {
    let steps = faultless(config);
    let calls = steps.each_ref().map(|step| step.calls);
    let test = thread::current().name().unwrap().to_owned();
    // A step with fewer calls starts again at its first.
    let at = |number: u64| calls.map(|calls| (number - 1) % calls + 1);
    let rounds: Vec<[u64; 3]> = if let Ok(numbers) = env::var("ACCEPTANCE_FAULTS_AT") {
        Vec::from_iter(numbers.split(',').map(|it| at(it.parse().unwrap())))
    } else if env::var_os("ACCEPTANCE_ALL_FAULTS").is_some() {
        Vec::from_iter((1..=*calls.iter().max().unwrap()).map(at))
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
            use super::{Disruption, LATENESS, sweep};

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
            fn sandbox_only_a_late_call_makes_nothing_twice() {
                sweep(CONFIG, Disruption::Late(LATENESS));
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
