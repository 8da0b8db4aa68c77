//! `uninstall`: the way back to the official provider.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::installation::{Journal, Machine, Project};

/// Undo `install`: remove this binary from the plugin folder, and restore the projects it switched
#[derive(clap::Args)]
pub struct Arguments {
    /// Also drop this provider's lock entry and cached copy in a root module that was first
    /// initialised after `install`; may be repeated
    #[arg(long = "project", value_name = "DIR")]
    projects: Vec<PathBuf>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let projects = arguments.projects.iter().map(|it| Project::open(it));
    let projects = Result::<Vec<_>>::from_iter(projects)?;
    let journal = Journal::open(&Machine::inspect()?)?;
    if journal.is_empty() {
        println!("Nothing is installed.");
    }
    for project in projects.iter().filter(|it| !journal.has_released(it)) {
        Journal::forget(project)?;
    }
    journal.undo()?;
    println!("\nNext, run `terraform init` or `tofu init` in each project that used this binary.");
    Ok(ExitCode::SUCCESS)
}
