//! `completions`: teaches a shell the subcommands, kinds and criteria.

use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

const MORE: &str = "\
Example, for ~/.bashrc:
  source <(terraform-provider-opennebula completions bash)";

/// Print a script that makes a shell complete these commands
#[derive(clap::Args)]
#[command(after_help = MORE)]
pub struct Arguments {
    /// The shell that the script is for
    shell: Shell,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let (mut command, mut script) = (crate::Arguments::command(), Vec::new());
    clap_complete::generate(
        arguments.shell,
        &mut command,
        env!("CARGO_PKG_NAME"),
        &mut script,
    );
    super::output::print(String::from_utf8(script)?.trim_end())?;
    Ok(ExitCode::SUCCESS)
}
