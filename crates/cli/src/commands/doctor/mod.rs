//! `doctor`: checks what a first apply depends on, and says how to mend each fault.

mod binary;
mod cloud;
mod quotas;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use crate::installation::Sources;

const CLOUD_FAILED: u8 = 3;
const WRONG_BINARY: u8 = 4;

/// Check the endpoint, TLS, credentials, version, OneFlow, quotas and which provider binary runs
///
/// The settings come from the environment, as for an empty provider block. It changes nothing.
#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 no check failed, 1 error, 3 a check of the cloud failed, \
                        4 only the check of the binary failed."
)]
pub struct Arguments {
    /// The root module whose provider binary is checked [default: the current folder, if it is one]
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// How long to wait for each answer
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sources: Sources,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Ok,
    Warning,
    Failed,
    Skipped,
}

#[derive(Serialize)]
struct Finding {
    status: Status,
    detail: String,
    remedy: Option<String>,
}

impl Finding {
    fn ok(detail: impl Into<String>) -> Self {
        Self {
            status: Status::Ok,
            detail: detail.into(),
            remedy: None,
        }
    }

    fn skipped(detail: impl Into<String>) -> Self {
        Self {
            status: Status::Skipped,
            ..Self::ok(detail)
        }
    }

    fn warning(detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            status: Status::Warning,
            detail: detail.into(),
            remedy: Some(remedy.into()),
        }
    }

    fn failed(detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            status: Status::Failed,
            ..Self::warning(detail, remedy)
        }
    }
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    #[serde(flatten)]
    finding: Finding,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let binary = binary::check(arguments.project.as_deref(), arguments.sources)?;
    let mut checks = cloud::check(arguments.timeout);
    let status = if checks.iter().any(|it| it.finding.status == Status::Failed) {
        CLOUD_FAILED
    } else if binary.status == Status::Failed {
        WRONG_BINARY
    } else {
        0
    };
    checks.push(Check {
        name: "binary",
        finding: binary,
    });
    if arguments.json {
        println!("{:#}", json!({ "ok": status == 0, "checks": checks }));
    } else {
        checks.iter().for_each(print);
    }
    Ok(ExitCode::from(status))
}

fn print(Check { name, finding }: &Check) {
    let status = match finding.status {
        Status::Ok => "ok",
        Status::Warning => "warning",
        Status::Failed => "FAILED",
        Status::Skipped => "skipped",
    };
    println!("{status:8} {name:12} {}", finding.detail);
    for line in finding.remedy.iter().flat_map(|remedy| remedy.lines()) {
        println!("{}", format!("{:22}{line}", "").trim_end());
    }
}
