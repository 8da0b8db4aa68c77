//! A Cluster API infrastructure provider for OpenNebula.

mod api;
mod check;
mod cloud;
mod controller;
mod problem;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const MANAGER: &str = include_str!("../config/manager.yaml");
/// Stands for the image in [`MANAGER`].
const IMAGE: &str = "IMAGE";

/// A Cluster API infrastructure provider for OpenNebula
///
/// Without a command it is the manager, which reconciles ONEClusters and ONEMachines.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    manager: controller::Arguments,
    /// How much to log: error, warn, info or debug
    #[arg(long, global = true, value_name = "LEVEL", default_value = "info")]
    log_level: Level,
}

#[derive(Subcommand)]
enum Command {
    Check(check::Arguments),
    /// Print the CRDs, the RBAC rules and the Deployment
    Components {
        /// The manager's container image
        #[arg(long)]
        image: String,
    },
}

// The manager mostly waits, and one thread keeps it small.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arguments = CommandLine::parse();
    start_logging(arguments.log_level);
    let outcome = match arguments.command {
        None => controller::run(arguments.manager).await.map(|()| true),
        Some(Command::Check(arguments)) => check::run(&arguments).await,
        Some(Command::Components { image }) => print_components(&image).map(|()| true),
    };
    match outcome {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Only our own crates log. The Kubernetes client would quote a reply that it cannot parse, even a Secret.
fn start_logging(level: Level) {
    let ours = [
        env!("CARGO_CRATE_NAME"),
        "opennebula_client",
        "opennebula_runtime",
    ];
    let filter = Targets::new().with_targets(ours.map(|target| (target, level)));
    let format = tracing_subscriber::fmt::layer()
        .with_target(false)
        .with_writer(io::stderr);
    tracing_subscriber::registry()
        .with(format)
        .with(filter)
        .init();
}

fn print_components(image: &str) -> Result<()> {
    let crds = serde_saphyr::to_string_multiple(&api::crd::all())?;
    let manager = MANAGER.replace(IMAGE, &serde_json::to_string(image)?);
    Ok(write!(io::stdout(), "{crds}---\n{manager}")?)
}
