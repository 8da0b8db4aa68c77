//! The commands that Packer gives a plugin.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::builder::ImageBuilder;
use crate::data_source::ImageSource;
use crate::protocol::{self, Encoding};
use crate::reference;

/// The builder's and the data source's. A template writes it `opennebula-image`.
const COMPONENT: &str = "image";

/// A plugin that Packer starts by itself. To install it, run:
///
/// packer plugins install --path FILE example.com/local/opennebula
#[derive(Parser)]
#[command(name = "packer-plugin-opennebula", version, verbatim_doc_comment)]
enum Command {
    /// Print what the plugin offers, as JSON
    Describe,
    /// Print the reference of every argument, in Markdown
    Reference,
    #[command(hide = true)]
    Start {
        kind: Kind,
        #[arg(long)]
        protobuf: bool,
        #[arg(value_parser = [COMPONENT])]
        name: String,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    Builder,
    Datasource,
}

/// Runs the command on this process's command line.
pub fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Describe => describe(),
        Command::Reference => write!(io::stdout(), "{}", reference::page()).map_err(Into::into),
        Command::Start { kind, protobuf, .. } => start(kind, protobuf),
    };
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    drop(writeln!(io::stderr(), "error: {error:#}"));
    ExitCode::FAILURE
}

fn describe() -> Result<()> {
    let description = protocol::description(env!("CARGO_PKG_VERSION"), &[COMPONENT], &[COMPONENT]);
    Ok(writeln!(io::stdout(), "{description}")?)
}

fn start(kind: Kind, wants_protobuf: bool) -> Result<()> {
    // Packer copies this into its own log. If it has died, cleaning up must go on without one.
    (tracing_subscriber::fmt().with_writer(io::stderr))
        .log_internal_errors(false)
        .without_time()
        .init();
    let encoding = match wants_protobuf {
        true => Encoding::Protobuf,
        false => Encoding::Gob,
    };
    let runtime = (tokio::runtime::Builder::new_current_thread().enable_all()).build()?;
    let outcome = match kind {
        Kind::Builder => runtime.block_on(protocol::serve_builder::<ImageBuilder>(encoding)),
        Kind::Datasource => runtime.block_on(protocol::serve_data_source::<ImageSource>(encoding)),
    };
    runtime.shutdown_background();
    outcome
}
