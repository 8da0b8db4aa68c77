//! What a provider's process uses. Terraform starts this program in its place, which runs it.

use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

pub const PROVIDER: &str = "BENCH_PROVIDER";
pub const LOG: &str = "BENCH_LOG";

/// One process, from its start to its end.
pub struct Usage {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

/// Runs the provider, if this process was started in its place.
pub fn stand_in() -> Option<Result<()>> {
    let (provider, log) = (env::var_os(PROVIDER)?, env::var_os(LOG)?);
    Some(record(provider.as_ref(), log.as_ref()))
}

fn record(provider: &Path, log: &Path) -> Result<()> {
    let start = Instant::now();
    Command::new(provider).status()?;
    let (seconds, cpu_seconds) = (start.elapsed().as_secs_f64(), children_cpu_seconds()?);
    let unit = if cfg!(target_os = "macos") {
        1 << 20
    } else {
        1 << 10
    };
    let peak_mib = getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss() as f64 / f64::from(unit);
    let mut log = fs::File::options().append(true).open(log)?;
    Ok(log.write_all(format!("[{seconds},{cpu_seconds},{peak_mib}]\n").as_bytes())?)
}

/// The CPU time of all descendants that have ended.
pub fn children_cpu_seconds() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

pub fn read(log: &Path) -> Result<Vec<Usage>> {
    let parse = |line| {
        let [seconds, cpu_seconds, peak_mib] = serde_json::from_str::<[f64; 3]>(line)?;
        Ok(Usage {
            seconds,
            cpu_seconds,
            peak_mib,
        })
    };
    let text = fs::read_to_string(log).context("cannot read what the provider used")?;
    text.lines().map(parse).collect()
}
