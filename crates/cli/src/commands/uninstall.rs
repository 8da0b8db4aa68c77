//! `uninstall`: the way back to the official provider.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::installation::{Journal, Machine, PROGRAM, Project, Sources};

/// Undo `install`: remove this binary from the plugin folder, and restore the projects it switched
///
/// With --source, it undoes only what was done for that address.
#[derive(clap::Args)]
pub struct Arguments {
    /// Also drop this provider's lock entry and cached copy in a root module that was first
    /// initialised after `install`, or whose lock file a team made; may be repeated
    #[arg(long = "project", value_name = "DIR")]
    projects: Vec<PathBuf>,
    #[command(flatten)]
    sources: Sources,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let projects = arguments
        .projects
        .iter()
        .map(|it| Project::open(it, &arguments.sources));
    let projects = Result::<Vec<_>>::from_iter(projects)?;
    let machine = Machine::inspect(arguments.sources)?;
    let journal = Journal::open(&machine)?;
    if journal.is_empty() {
        println!("Nothing is installed.");
    }
    for project in projects.iter().filter(|it| !journal.has_released(it)) {
        Journal::forget(project)?;
    }
    journal.undo(&machine.sources)?;
    println!(
        "\nNext, run `terraform init` or `tofu init` in each project that used this binary.\n\
         If that finds its locked version gone, run `{PROGRAM} uninstall --project DIR` first.\n\
         Then let the official provider take the state over:\n\n  \
         terraform state pull | {PROGRAM} strip-identities | terraform state push -\n  \
         terraform apply -refresh-only"
    );
    Ok(ExitCode::SUCCESS)
}
