//! The one binary: a plugin when Terraform or OpenTofu starts it, and otherwise a few subcommands.

// These print as the standard ones do, but a reader that has gone does not stop the work halfway.
#[macro_use(eprintln, println)]
extern crate anstream;

mod commands;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod installation;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use crate::commands::Command;

const RUN_BY_HAND: &str = "\
This program is a plugin: Terraform or OpenTofu starts it for a configuration that requires
the provider \"OpenNebula/opennebula\". To try such a configuration without a cloud:

  terraform-provider-opennebula sandbox -- terraform apply";

/// A Terraform and OpenTofu provider for OpenNebula.
#[derive(Parser)]
#[command(version, after_help = RUN_BY_HAND, args_conflicts_with_subcommands = true)]
struct Arguments {
    /// Serve until interrupted, and print the variable that makes Terraform use this process
    #[arg(long)]
    debug: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

/// Runs the program with this process's arguments.
pub fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn run() -> Result<ExitCode> {
    if std::env::args_os().len() == 1 && tfplugin::is_plugin_process() {
        tfplugin::serve(opennebula_provider::plugin())?;
        return Ok(ExitCode::SUCCESS);
    }
    let arguments = Arguments::parse();
    if let Some(command) = arguments.command {
        command.run()
    } else if arguments.debug {
        tfplugin::serve_reattached(
            opennebula_provider::plugin(),
            &installation::Sources::default().addresses(),
        )?;
        Ok(ExitCode::SUCCESS)
    } else {
        eprint!("{}", Arguments::command().render_help());
        Ok(ExitCode::from(2))
    }
}
