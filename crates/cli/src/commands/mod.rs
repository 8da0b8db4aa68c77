//! The subcommands, one to a file.

mod sandbox;

use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    Sandbox(sandbox::Arguments),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Sandbox(arguments) => sandbox::run(arguments),
        }
    }
}
