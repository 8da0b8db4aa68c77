//! `cargo xtask test`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::process::{Run, live_endpoint};
use crate::tool::Tool;
use crate::{cargo, features, guest};

/// In the name of each acceptance test that needs the sandbox's faults or its log of calls.
const SANDBOX_ONLY: &str = "sandbox_only";

/// Starts the path of each acceptance test that boots a guest.
const GUESTS: &str = "guests::";

/// The long tests, in which the tool makes no difference. A second tool runs them only if `--tool` names it.
const LONG: [&str; 10] = [
    "text::",
    "fixtures::",
    "faults::",
    "tenants::",
    "traffic::",
    "machines::day_two",
    "machines::devices",
    "machines::from_template",
    "edits::",
    "machines::states",
];

/// Run every test, the acceptance tests with both OpenTofu and Terraform if both are here
#[derive(clap::Args)]
pub struct Arguments {
    /// Run only the acceptance tests, on the cloud in OPENNEBULA_ENDPOINT, as its administrator
    #[arg(long)]
    live: bool,
    /// Run only the tests that boot real guests, on a cloud whose one host is this machine
    #[arg(long, requires = "live")]
    guests: bool,
    /// Inject each fault at every call in turn, and not only at a sample of them
    #[arg(long)]
    all_faults: bool,
    /// Use only this tool: tofu, terraform or a path; may be repeated
    #[arg(long)]
    tool: Vec<String>,
    /// Run only the acceptance tests, and take each of their configurations on a round trip:
    /// applied by this official binary, planned and changed by ours, and planned by it again
    #[arg(long, value_name = "PATH")]
    official: Option<PathBuf>,
    /// Keep the states of those round trips, and ours, for the tests that need no official binary
    #[arg(long, requires = "official")]
    save_states: bool,
    /// Names to filter by, and other arguments for the test binaries
    #[arg(allow_hyphen_values = true)]
    filters: Vec<String>,
    #[command(flatten)]
    guest: guest::Options,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let cloud = match arguments.live {
        true => live_endpoint()?,
        false => "the sandbox".to_owned(),
    };
    let mut tools = match &arguments.tool[..] {
        [] => Tool::available()?,
        names => Result::from_iter(names.iter().map(|name| Tool::named(name)))?,
    };
    if let Some(official) = &arguments.official {
        ensure!(official.is_file(), "{} is not a file", official.display());
    }
    let mut variables = Vec::new();
    if arguments.guests {
        variables = guest::prepare(&arguments.guest)?;
        // Like the long tests, these gain nothing from a second tool.
        tools.truncate(arguments.tool.len().max(1));
    }
    let names = acceptance_tests(arguments)?.into_iter();
    let (chosen, left_out): (Vec<_>, Vec<_>) =
        names.partition(|name| name.starts_with(GUESTS) == arguments.guests);
    ensure!(
        !arguments.guests || !chosen.is_empty(),
        "no test in {GUESTS} matches"
    );
    let tally = cargo::target_folder()?.join("round-trips.tsv");
    let mut report = Vec::new();
    let mut has_passed = true;
    for (round, tool) in tools.iter().enumerate() {
        let is_everything = round == 0 && !arguments.live && arguments.official.is_none();
        let mut test = cargo_test(arguments, is_everything);
        test.env("ACCEPTANCE_TOOL", &tool.path);
        test.envs(variables.iter().cloned());
        // By whole names, since a filter matches anywhere in one, and in other crates too.
        test.args(left_out.iter().flat_map(|name| ["--skip", name]));
        if arguments.live {
            test.args(["--skip", SANDBOX_ONLY]);
        }
        let lacking = features::lacking(tool);
        test.args(lacking.iter().flat_map(|mark| ["--skip", mark]));
        if let Some(official) = &arguments.official {
            fs::write(&tally, "")?;
            test.env("ACCEPTANCE_OFFICIAL", path::absolute(official)?);
            test.env("ACCEPTANCE_TALLY", &tally);
            test.envs(
                arguments
                    .save_states
                    .then_some(("ACCEPTANCE_SAVE_STATES", "1")),
            );
            // The official binary mostly sleeps, but its idle connections use up oned's MAX_CONN.
            if std::env::var_os("RUST_TEST_THREADS").is_none() {
                test.env("RUST_TEST_THREADS", "4");
            }
        }
        let is_second_opinion = round > 0 && arguments.tool.is_empty();
        if is_second_opinion {
            test.args(LONG.iter().flat_map(|module| ["--skip", module]));
        }
        let what = match (is_everything, is_second_opinion) {
            _ if arguments.guests => "guest",
            (true, _) => "all",
            (false, true) => "the shorter acceptance",
            (false, false) => "acceptance",
        };
        let title = format!("{what} tests with {} on {cloud}", tool.title);
        eprintln!("\nRunning {title}");
        let is_ok = test.run().is_ok();
        has_passed &= is_ok;
        let verdict = if is_ok { "passed" } else { "FAILED" };
        report.push(format!("{verdict}: {title}"));
        let skipped = marked(&chosen, &lacking);
        report.extend(skipped.map(|name| format!("not applicable to {}: {name}", tool.title)));
        if arguments.official.is_some() {
            report.extend(totals(&tally)?);
        }
    }
    for name in ["OpenTofu", "Terraform"] {
        if !tools.iter().any(|tool| tool.title.starts_with(name)) {
            report.push(format!("not run: acceptance tests with {name}"));
        }
    }
    if !tools.iter().any(Tool::has_query) {
        report.push("not run: `terraform query`, which needs Terraform 1.14".to_owned());
    }
    if arguments.live {
        let skipped = marked(&chosen, &[SANDBOX_ONLY]);
        report.extend(skipped.map(|name| format!("not applicable to a real cloud: {name}")));
    }
    if !arguments.guests && !left_out.is_empty() {
        report.push(format!("not run: {GUESTS}, which needs --live --guests"));
    }
    if !arguments.filters.is_empty() {
        report.push(format!("filtered by: {}", arguments.filters.join(" ")));
    }
    println!("\n{}", report.join("\n"));
    ensure!(has_passed, "some tests failed");
    Ok(())
}

/// The names of the acceptance tests that pass the filters.
fn acceptance_tests(arguments: &Arguments) -> Result<Vec<String>> {
    let list = cargo_test(arguments, false).arg("--list").read()?;
    let names = list.lines().filter_map(|line| line.strip_suffix(": test"));
    Ok(names.map(str::to_owned).collect())
}

/// The names that have any of `marks` in them.
fn marked<'a>(names: &'a [String], marks: &[&str]) -> impl Iterator<Item = &'a String> {
    (names.iter()).filter(|name| marks.iter().any(|mark| name.contains(mark)))
}

/// Adds up the lines of outcome, count, test and detail that the round trips wrote.
fn totals(tally: &Path) -> Result<Vec<String>> {
    let text = fs::read_to_string(tally)?;
    let mut totals = BTreeMap::<_, usize>::new();
    for line in text.lines() {
        if let [outcome, count, ..] = Vec::from_iter(line.split('\t'))[..] {
            *totals.entry(outcome).or_default() += count.parse::<usize>()?;
        }
    }
    let totals = totals
        .iter()
        .map(|(outcome, count)| format!("{count:6} {outcome}"));
    let details = format!("       The details are in {}", tally.display());
    Ok(totals.chain([details]).collect())
}

fn cargo_test(arguments: &Arguments, is_everything: bool) -> Command {
    let mut cargo = cargo::command();
    // Always the whole workspace: fewer packages would mean other features, and a second build.
    cargo.args(["test", "--workspace", "--no-fail-fast"]);
    if !is_everything {
        cargo.args(["--test", "acceptance"]);
    }
    cargo.without(&["ACCEPTANCE_OFFICIAL", "ACCEPTANCE_SAVE_STATES"]);
    if arguments.live {
        cargo.env("ACCEPTANCE_LIVE", "1");
    } else {
        cargo.without(&["ACCEPTANCE_LIVE", "OPENNEBULA_", "ONE_"]);
    }
    cargo.envs(
        arguments
            .all_faults
            .then_some(("ACCEPTANCE_ALL_FAULTS", "1")),
    );
    cargo.arg("--").args(&arguments.filters);
    cargo
}
