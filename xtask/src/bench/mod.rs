//! `cargo xtask bench`: the table in docs/guides/performance.md.

mod cloud;
mod fleet;
mod lifecycle;
mod light;
mod meter;
mod ranges;
mod relay;
mod start;
mod table;
mod workspace;

use std::path::{self, PathBuf};
use std::{env, fs, thread};

use anyhow::{Context, Result};
use clap::ValueEnum;

use self::cloud::Cloud;
pub use self::meter::stand_in;
use self::table::Table;
use crate::cargo;
use crate::process::live_endpoint;
use crate::sandbox::Sandbox;
use crate::tool::Tool;

/// Measure the provider's speed and its load on the server, and print each figure beside its target
#[derive(clap::Args)]
pub struct Arguments {
    /// The official provider's binary, to compare with
    #[arg(long, value_name = "PATH")]
    official: Option<PathBuf>,
    /// Use the cloud in OPENNEBULA_ENDPOINT, as its administrator. This makes thousands of VMs
    #[arg(long)]
    live: bool,
    /// Measure only these rows
    #[arg(long, value_delimiter = ',')]
    rows: Vec<Row>,
    /// Use this tool: tofu, terraform or a path
    #[arg(long)]
    tool: Option<String>,
    /// Measure this binary instead of a release build
    #[arg(long, value_name = "PATH")]
    provider: Option<PathBuf>,
    /// Leave the VMs of the large plans in the cloud and their state in this folder, for the next run
    #[arg(long, value_name = "FOLDER", requires = "live")]
    keep: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Row {
    /// Start to schema served
    Start,
    /// Create, retag and destroy 50 VMs
    Lifecycle,
    /// Create 1, 20 and 50 VMs: for a cloud with a stock scheduler
    Placement,
    /// 100 lookups of one kind
    Lookups,
    /// 100 VMs that wait for 60 s
    Waiting,
    /// Plan for 1 VM in a cloud of 5,000
    Crowd,
    /// 20 and 200 address ranges in one network, with ten holds each
    Ranges,
    /// Plan over 200 and 1,000 VMs
    Plan,
    /// Plan over 200 and 2,000 VMs
    Growth,
}

/// What every row works with.
struct Bench {
    cloud: Cloud,
    tool: Tool,
    ours: PathBuf,
    official: Option<PathBuf>,
    keep: Option<PathBuf>,
    network: u32,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let absolute = |path: &Option<PathBuf>| path.as_ref().map(path::absolute).transpose();
    if arguments.live {
        live_endpoint()?;
    }
    let ours = absolute(&arguments.provider)?;
    let ours = ours.map_or_else(|| cargo::build_provider("release"), Ok)?;
    let sandbox = if arguments.live {
        None
    } else {
        Some(Sandbox::start(&ours)?)
    };
    let setting = |name: &str| {
        let name = format!("OPENNEBULA_{name}");
        let value = match &sandbox {
            Some(sandbox) => (sandbox.variables.iter().find(|v| v.0 == name)).map(|v| v.1.clone()),
            None => env::var(&name).ok(),
        };
        value.with_context(|| format!("{name} is not set"))
    };
    let (username, password) = (setting("USERNAME")?, setting("PASSWORD")?);
    let cloud = Cloud::new(&setting("ENDPOINT")?, username, password)?;
    let bench = Bench {
        tool: match &arguments.tool {
            Some(name) => Tool::named(name)?,
            None => Tool::available()?.remove(0),
        },
        official: absolute(&arguments.official)?,
        keep: absolute(&arguments.keep)?,
        network: cloud.network()?,
        cloud,
        ours,
    };
    let (cores, cloud) = (thread::available_parallelism()?, bench.cloud.describe()?);
    let kind = if arguments.live { "" } else { "a sandbox of " };
    println!(
        "{} on {cores} cores, against {kind}{cloud}.",
        bench.tool.title
    );

    let wants = |row| arguments.rows.is_empty() || arguments.rows.contains(&row);
    let measured = bench.measure(&Table::start(), wants);
    if let Ok(load) = fs::read_to_string("/proc/loadavg") {
        let averages: Vec<_> = load.split(' ').take(3).collect();
        println!("\nLoad over 1, 5 and 15 minutes: {}.", averages.join(", "));
    }
    let spared = if bench.keep.is_some() {
        Some(fleet::NAME)
    } else {
        None
    };
    let tidied = bench.cloud.tidy(spared);
    measured.and(tidied)
}

impl Bench {
    fn measure(&self, table: &Table, wants: impl Fn(Row) -> bool) -> Result<()> {
        type Measure = fn(&Bench, &Table) -> Result<()>;
        let rows: [(Row, Measure); 7] = [
            (Row::Start, start::rows),
            (Row::Lifecycle, lifecycle::whole),
            (Row::Placement, lifecycle::placement),
            (Row::Lookups, light::lookups),
            (Row::Waiting, light::waiting),
            (Row::Ranges, ranges::rows),
            (Row::Crowd, light::crowd),
        ];
        for (_, measure) in rows.into_iter().filter(|(row, _)| wants(*row)) {
            measure(self, table)?;
        }
        fleet::plans(self, table, wants(Row::Plan), wants(Row::Growth))
    }

    /// Does the same work with this provider and then, if there is one, the official one.
    fn both<T>(&self, work: impl Fn(&path::Path) -> Result<T>) -> Result<Pair<T>> {
        let ours = work(&self.ours)?;
        let official = self.official.as_deref().map(&work).transpose();
        let official = official.context("with the official provider")?;
        Ok(Pair { ours, official })
    }
}

/// A result of this provider's, and of the official one's.
struct Pair<T> {
    ours: T,
    official: Option<T>,
}

impl<T> Pair<T> {
    fn map(&self, figure: impl Fn(&T) -> f64) -> Pair<f64> {
        Pair {
            ours: figure(&self.ours),
            official: self.official.as_ref().map(&figure),
        }
    }
}
