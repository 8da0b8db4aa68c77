//! The subcommands, one to a file.

mod audit;
mod completions;
mod criteria;
mod doctor;
mod export;
mod find;
mod install;
mod kinds;
mod mocks;
mod output;
mod sandbox;
pub mod state_file;
mod strip_identities;
mod uninstall;

use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    Install(install::Arguments),
    Uninstall(uninstall::Arguments),
    Doctor(doctor::Arguments),
    Sandbox(sandbox::Arguments),
    Find(find::Arguments),
    Export(export::Arguments),
    Audit(audit::Arguments),
    StripIdentities(strip_identities::Arguments),
    Mocks(mocks::Arguments),
    Completions(completions::Arguments),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Install(arguments) => install::run(arguments),
            Self::Uninstall(arguments) => uninstall::run(arguments),
            Self::Doctor(arguments) => doctor::run(arguments),
            Self::Sandbox(arguments) => sandbox::run(arguments),
            Self::Find(arguments) => find::run(arguments),
            Self::Export(arguments) => export::run(arguments),
            Self::Audit(arguments) => audit::run(arguments),
            Self::StripIdentities(arguments) => strip_identities::run(arguments),
            Self::Mocks(arguments) => mocks::run(arguments),
            Self::Completions(arguments) => completions::run(arguments),
        }
    }
}
