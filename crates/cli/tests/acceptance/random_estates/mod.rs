//! Whole configurations, edited at random. Each step converges in one apply, or fails with advice that leads there.
//!
//! `RANDOM_ESTATES_SEED` is the first estate's seed, and `RANDOM_ESTATES_STEPS` the number of steps in all.

mod advice;
mod by_hand;
mod edits;
mod estate;
mod judge;

use std::collections::BTreeMap;
use std::env;

use fastrand::Rng;

use self::estate::Estate;
use crate::rig::Case;

const STEPS_PER_ESTATE: u64 = 25;
/// How many failures one step may have. Following one piece of advice can uncover the need for another.
const MOST_FAILURES: usize = 5;

type Counts = BTreeMap<&'static str, u64>;

fn count(counts: &mut Counts, what: &'static str) {
    *counts.entry(what).or_default() += 1;
}

fn step(case: &Case, estate: &mut Estate, random: &mut Rng, counts: &mut Counts) {
    let before = estate.clone();
    for _ in 0..random.usize(1..=5) {
        let edit = edits::make(estate, random);
        eprintln!("  {edit}");
        count(counts, "edits");
    }
    if random.u8(..5) == 0 && by_hand::change(case, random) {
        count(counts, "changes by hand before the plan");
    }
    let config = estate.config();
    let mut has_moved = false;
    let mut report = if random.u8(..3) == 0 {
        count(counts, "saved plans");
        case.configure(&config);
        case.run(&["plan", "-out=plan"]).succeeded();
        has_moved = random.bool() && by_hand::change(case, random);
        case.run(&["apply", "plan"])
    } else {
        case.try_apply(&config)
    };
    if has_moved {
        count(counts, "changes by hand under a saved plan");
    }
    count(
        counts,
        if report.is_success() {
            "steps whose first apply succeeded"
        } else {
            "steps that followed advice"
        },
    );
    // A saved plan does not know of what was done to a resource that it leaves alone.
    if has_moved && report.is_success() {
        report = case.try_apply(&config);
    }
    for _ in 0..MOST_FAILURES {
        if report.is_success() {
            break;
        }
        count(
            counts,
            advice::follow(case, &report.failed(), &before, estate),
        );
        report = case.try_apply(&config);
    }
    report.succeeded();
    case.assert_empty_plan();
    judge::compare(case, estate);
}

#[test]
fn each_step_converges_or_says_how_to() {
    let setting = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let (first_seed, steps): (u64, u64) = (
        setting("RANDOM_ESTATES_SEED", 1),
        setting("RANDOM_ESTATES_STEPS", 8),
    );
    let mut counts = Counts::new();
    for (seed, done) in (first_seed..).zip((0..steps).step_by(STEPS_PER_ESTATE as usize)) {
        let (case, mut random) = (Case::new(), Rng::with_seed(seed));
        case.forgo_round_trips();
        let mut estate = edits::first(&mut random);
        case.apply(&estate.config());
        for number in 0..STEPS_PER_ESTATE.min(steps - done) {
            eprintln!("seed {seed}, step {number}");
            step(&case, &mut estate, &mut random, &mut counts);
            count(&mut counts, "steps");
        }
        case.apply(&estate.unlocked().config());
    }
    eprintln!("{counts:#?}");
    assert_eq!(counts["steps"], steps);
}
