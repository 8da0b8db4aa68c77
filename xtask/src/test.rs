//! `cargo xtask test`.

use std::collections::BTreeMap;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use anyhow::{Result, ensure};

use crate::process::{Run, live_endpoint};
use crate::selection::{self, QUICK, TOOLS_DIFFER};
use crate::tool::Tool;
use crate::{cargo, cluster_api, features, guest, packer};

/// In the name of each acceptance test that needs the sandbox's faults or its log of calls.
const SANDBOX_ONLY: &str = "sandbox_only";

/// Starts the path of each acceptance test that boots a guest.
const GUESTS: &str = "guests::";

/// One of these starts the path of each acceptance test that is nothing without the official binary.
const WITH_OFFICIAL: [&str; 2] = [
    "adoption::official_lookups::",
    "switching::way_back::the_official_provider",
];

/// Starts the path of each acceptance test that can save a resource's state.
const SAVES_STATE: &str = "fixtures::switching_changes_nothing::";

/// Run every test with OpenTofu, and a choice of them with Terraform too if both are here
#[derive(clap::Args)]
pub struct Arguments {
    /// Run the tests that need no tool, and a small, broad choice of the acceptance tests
    #[arg(long, conflicts_with_all = ["live", "all_faults", "official", "save_states", "filters"])]
    quick: bool,
    /// Run only the acceptance tests, on the cloud in OPENNEBULA_ENDPOINT, as its administrator
    #[arg(long)]
    live: bool,
    /// Run only the tests that boot real guests, as root on the front-end of a cloud with two hosts
    #[arg(long, requires = "live")]
    guests: bool,
    /// Run only the acceptance tests, on a sandbox whose reads lag behind its writes
    #[arg(long, value_name = "REPLICA", value_parser = ["follower", "slave"], conflicts_with_all = ["live", "quick"])]
    lag: Option<String>,
    /// Inject each fault at every call in turn, and not only at a sample of them
    #[arg(long)]
    all_faults: bool,
    /// Use only this tool, for every test: tofu, terraform or a path; may be repeated
    #[arg(long)]
    tool: Vec<String>,
    /// Run only the acceptance tests, and take each of their configurations on a round trip:
    /// applied by this official binary, planned and changed by ours, and planned by it again
    #[arg(long, value_name = "PATH")]
    official: Option<PathBuf>,
    /// Save this provider's state of each resource that the filters name, for later versions to
    /// open; with --official, also that binary's, where there is none yet
    #[arg(long)]
    save_states: bool,
    /// Run only the Cluster API provider's tests, and those with Cluster API's real managers too.
    /// The folder has the programs clusterctl, core, bootstrap and control-plane, and for each of
    /// the last three its NAME-components.yaml. They listen on every interface
    #[arg(long, value_name = "DIR", conflicts_with_all = ["quick", "guests", "lag", "official", "save_states", "tool"])]
    cluster_api: Option<PathBuf>,
    /// Run only the Packer plugin's tests; with --live --guests, its example
    #[arg(long, conflicts_with_all = ["quick", "lag", "official", "save_states", "cluster_api"])]
    packer: bool,
    /// Names to filter by, and other arguments for the test binaries
    #[arg(allow_hyphen_values = true)]
    filters: Vec<String>,
    #[command(flatten)]
    guest: guest::Options,
}

/// Which tests one tool runs.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    /// Those of every crate.
    All,
    /// Likewise, but only a choice of the acceptance tests.
    Quick,
    Acceptance,
    SecondTool,
    Guests,
    SavingStates,
    ClusterApi,
    Packer,
}

impl Scope {
    fn of(arguments: &Arguments, is_first_tool: bool) -> Self {
        if arguments.guests {
            Self::Guests
        } else if arguments.quick {
            Self::Quick
        } else if arguments.save_states {
            Self::SavingStates
        } else if !is_first_tool && arguments.tool.is_empty() {
            Self::SecondTool
        } else if !is_first_tool
            || arguments.live
            || arguments.lag.is_some()
            || arguments.official.is_some()
        {
            Self::Acceptance
        } else {
            Self::All
        }
    }

    /// Whether it has the acceptance test of this name.
    fn has(self, name: &str) -> bool {
        match self {
            Self::All | Self::Acceptance => !name.starts_with(GUESTS),
            Self::Quick => selection::has(QUICK, name),
            Self::SecondTool => selection::has(QUICK, name) || selection::has(TOOLS_DIFFER, name),
            Self::Guests => name.starts_with(GUESTS),
            Self::SavingStates => name.starts_with(SAVES_STATE),
            Self::ClusterApi | Self::Packer => false,
        }
    }

    fn title(self) -> &'static str {
        match self {
            Self::All => "all tests",
            Self::Quick => "the quick tests",
            Self::Acceptance => "acceptance tests",
            Self::SecondTool => "a choice of acceptance tests",
            Self::Guests => "guest tests",
            Self::SavingStates => "the tests that save states",
            Self::ClusterApi => "the Cluster API provider's tests",
            Self::Packer => "the Packer plugin's tests",
        }
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let cloud = match arguments.live {
        true => live_endpoint()?,
        false => "the sandbox".to_owned(),
    };
    if let Some(folder) = &arguments.cluster_api {
        return run_cluster_api(arguments, folder, &cloud);
    }
    if arguments.packer {
        return run_packer(arguments, &cloud);
    }
    let mut tools = match &arguments.tool[..] {
        [] => Tool::available()?,
        names => Result::from_iter(names.iter().map(|name| Tool::named(name)))?,
    };
    if arguments.guests || arguments.quick || arguments.save_states {
        tools.truncate(arguments.tool.len().max(1));
    }
    if let Some(official) = &arguments.official {
        ensure!(official.is_file(), "{} is not a file", official.display());
    }
    let mut variables = Vec::new();
    if arguments.guests {
        variables = guest::prepare(&arguments.guest)?;
    }
    let names = tests_in(arguments, Scope::Acceptance)?;
    if arguments.filters.is_empty() {
        selection::check(&names)?;
    }
    let tally = cargo::target_folder()?.join("round-trips.tsv");
    let mut report = Vec::new();
    let mut has_passed = true;
    let machine = boot_machine(arguments, &variables)?;
    if let Some(is_ok) = machine {
        has_passed = is_ok;
        let verdict = if is_ok { "passed" } else { "FAILED" };
        report.push(format!("{verdict}: {} on {cloud}", cluster_api::WITH_GUEST));
    }
    for (round, tool) in tools.iter().enumerate() {
        let scope = Scope::of(arguments, round == 0);
        let lacking = features::lacking(tool);
        let mut chosen = Vec::new();
        for name in names.iter().filter(|name| scope.has(name)) {
            if lacking.iter().any(|mark| name.contains(mark)) {
                report.push(format!("not run, since {} cannot: {name}", tool.title));
            } else if arguments.official.is_none()
                && WITH_OFFICIAL.iter().any(|it| name.starts_with(it))
            {
                report.push(format!("not run, since it needs --official: {name}"));
            } else if arguments.live && name.contains(SANDBOX_ONLY) {
                report.push(format!("not run, since it needs the sandbox: {name}"));
            } else {
                chosen.push(name);
            }
        }
        let title = format!("{} with {} on {cloud}", scope.title(), tool.title);
        if chosen.is_empty() && scope != Scope::All {
            let has_run = round > 0 || machine.is_some();
            ensure!(has_run, "the filters leave none of {title}");
            report.push(format!("not run, since the filters leave none: {title}"));
            continue;
        }

        let mut test = cargo_test(arguments, scope);
        select(&mut test, scope, &names, &chosen);
        if matches!(scope, Scope::All | Scope::Quick) {
            report.extend(provide_kubernetes(&mut test, arguments, scope)?);
            report.extend(provide_packer(&mut test, arguments, scope)?);
        }
        test.env("ACCEPTANCE_TOOL", &tool.path);
        test.envs(variables.iter().cloned());
        if let Some(official) = &arguments.official {
            fs::write(&tally, "")?;
            test.env("ACCEPTANCE_OFFICIAL", path::absolute(official)?);
            test.env("ACCEPTANCE_TALLY", &tally);
            test.arg("--include-ignored");
        }
        eprintln!("\nRunning {title}");
        let is_ok = test.run().is_ok();
        has_passed &= is_ok;
        let verdict = if is_ok { "passed" } else { "FAILED" };
        let count = format!("{} of {} acceptance tests", chosen.len(), names.len());
        report.push(format!("{verdict}: {title} ({count})"));
        if arguments.official.is_some() {
            report.extend(totals(&tally)?);
        }
    }
    for name in ["OpenTofu", "Terraform"] {
        if !tools.iter().any(|tool| tool.title.starts_with(name)) {
            report.push(format!("not run: acceptance tests with {name}"));
        }
    }
    if !arguments.guests && names.iter().any(|name| name.starts_with(GUESTS)) {
        report.push(format!("not run: {GUESTS}, which needs --live --guests"));
    }
    if !arguments.filters.is_empty() {
        report.push(format!("filtered by: {}", arguments.filters.join(" ")));
    }
    println!("\n{}", report.join("\n"));
    ensure!(has_passed, "some tests failed");
    Ok(())
}

fn run_cluster_api(arguments: &Arguments, folder: &Path, cloud: &str) -> Result<()> {
    let mut test = cargo_test(arguments, Scope::ClusterApi);
    test.env("CLUSTER_API_PROGRAMS", path::absolute(folder)?);
    test.env(cluster_api::ASSETS, cluster_api::assets()?);
    test.args(["--include-ignored", "--skip", cluster_api::WITH_CAPONE]);
    test.args(["--skip", cluster_api::WITH_GUEST]);
    if arguments.live {
        test.args(["--skip", SANDBOX_ONLY]);
    }
    test.run()?;
    println!("\npassed: the Cluster API provider's tests on {cloud}");
    Ok(())
}

/// Whether the Cluster API provider's guest tests pass, if any is asked for.
fn boot_machine(arguments: &Arguments, variables: &[(&str, String)]) -> Result<Option<bool>> {
    if !arguments.guests {
        return Ok(None);
    }
    let mut names = tests_in(arguments, Scope::ClusterApi)?;
    names.retain(|name| name.starts_with(cluster_api::WITH_GUEST));
    if names.is_empty() {
        return Ok(None);
    }
    let mut test = cargo_test(arguments, Scope::ClusterApi);
    select(&mut test, Scope::ClusterApi, &[], &Vec::from_iter(&names));
    test.arg("--ignored").envs(variables.iter().cloned());
    test.env(cluster_api::ASSETS, cluster_api::assets()?);
    Ok(Some(test.run().is_ok()))
}

/// Gives an API server to the tests that need one, or leaves them out and says so.
fn provide_kubernetes(
    test: &mut Command,
    arguments: &Arguments,
    scope: Scope,
) -> Result<Option<String>> {
    let mut names = tests_in(arguments, Scope::ClusterApi)?;
    names.retain(|name| name.starts_with(cluster_api::KUBERNETES));
    if names.is_empty() {
        return Ok(None);
    }
    if scope == Scope::Quick || !cfg!(unix) {
        test.args(names.iter().flat_map(|name| ["--skip", name]));
        return Ok(Some(format!(
            "not run: {}, which needs an API server",
            cluster_api::KUBERNETES
        )));
    }
    test.env(cluster_api::ASSETS, cluster_api::assets()?);
    Ok(Some(
        "not run: Cluster API's real managers, which need --cluster-api".to_owned(),
    ))
}

fn run_packer(arguments: &Arguments, cloud: &str) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "these tests need Linux");
    let mut test = cargo_test(arguments, Scope::Packer);
    test.env(packer::TOOLS, packer::tools()?);
    if arguments.guests {
        let tool = Tool::named(arguments.tool.first().map_or("tofu", String::as_str))?;
        // The example's second half needs the provider beside the plugin.
        cargo::command()
            .args(["build", "--workspace", "--bins"])
            .run()?;
        test.env("ACCEPTANCE_TOOL", tool.path);
        test.envs(guest::prepare(&arguments.guest)?);
        test.args(["--ignored", GUESTS]);
    } else if arguments.live {
        test.args(["--skip", SANDBOX_ONLY]);
    }
    test.run()?;
    println!("\npassed: {} on {cloud}", Scope::Packer.title());
    Ok(())
}

/// Gives Packer to the tests that need it, or leaves them out and says so.
fn provide_packer(
    test: &mut Command,
    arguments: &Arguments,
    scope: Scope,
) -> Result<Option<String>> {
    let title = Scope::Packer.title();
    if !cfg!(target_os = "linux") {
        return Ok(Some(format!("not run: {title}, which need Linux")));
    }
    let names = tests_in(arguments, Scope::Packer)?;
    if names.is_empty() {
        return Ok(None);
    }
    if scope == Scope::Quick {
        test.args(names.iter().flat_map(|name| ["--skip", name]));
        return Ok(Some(format!("not run: {title}, which need Packer")));
    }
    test.env(packer::TOOLS, packer::tools()?);
    Ok(Some(
        "not run: Packer's example, which needs --packer --live --guests".to_owned(),
    ))
}

/// The names of the tests in one binary that pass the filters.
fn tests_in(arguments: &Arguments, scope: Scope) -> Result<Vec<String>> {
    let list = cargo_test(arguments, scope).arg("--list").read()?;
    let names = list.lines().filter_map(|line| line.strip_suffix(": test"));
    Ok(names.map(str::to_owned).collect())
}

/// Narrows the acceptance tests from `names` to `chosen`, by whole names: a part of one would match
/// in other crates too.
fn select(test: &mut Command, scope: Scope, names: &[String], chosen: &[&String]) {
    // There the user's filters must still match parts of the names in other crates.
    if scope != Scope::All && !test.get_args().any(|argument| argument == "--exact") {
        test.arg("--exact");
    }
    if matches!(scope, Scope::All | Scope::Quick) {
        let left_out = names.iter().filter(|name| !chosen.contains(name));
        test.args(left_out.flat_map(|name| ["--skip", name]));
    } else {
        test.args(chosen);
    }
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

fn cargo_test(arguments: &Arguments, scope: Scope) -> Command {
    let mut cargo = cargo::command();
    // Always the whole workspace: fewer packages would mean other features, and a second build.
    cargo.args(["test", "--workspace", "--no-fail-fast"]);
    match scope {
        Scope::All | Scope::Quick => &mut cargo,
        Scope::ClusterApi => cargo.args(["--test", "manager"]),
        Scope::Packer => cargo.args(["--test", "packer"]),
        _ => cargo.args(["--test", "acceptance"]),
    };
    cargo.without(&[
        "ACCEPTANCE_OFFICIAL",
        "ACCEPTANCE_SAVE_STATES",
        "ACCEPTANCE_LAG",
    ]);
    if let Some(replica) = &arguments.lag {
        cargo.env("ACCEPTANCE_LAG", replica);
    }
    if arguments.live {
        cargo.env("ACCEPTANCE_LIVE", "1");
    } else {
        cargo.without(&["ACCEPTANCE_LIVE", "OPENNEBULA_", "ONE_"]);
    }
    if arguments.all_faults {
        cargo.env("ACCEPTANCE_ALL_FAULTS", "1");
    }
    if arguments.save_states {
        cargo.env("ACCEPTANCE_SAVE_STATES", "1");
    }
    if env::var_os("RUST_TEST_THREADS").is_none() {
        if arguments.official.is_some() {
            // The official binary mostly sleeps, but its idle connections use up oned's MAX_CONN.
            cargo.env("RUST_TEST_THREADS", "4");
        } else if !arguments.live {
            // Many tests wait for a time limit or a slow driver, which would leave cores idle.
            let cores = thread::available_parallelism().map_or(1, usize::from);
            cargo.env("RUST_TEST_THREADS", (2 * cores).to_string());
        }
    }
    cargo.arg("--").args(&arguments.filters);
    cargo
}
