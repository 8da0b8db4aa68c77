//! `strip-identities`: makes a state one that the official provider can open with any Terraform.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::value::to_raw_value;

use super::output::print;
use super::state_file::StateFile;

const MORE: &str = "\
Terraform 1.12 and later store an identity with each of this provider's resources, and cannot read
it with the official provider. It only repeats the ID, so nothing is lost.

Example:
  terraform state pull | terraform-provider-opennebula strip-identities | terraform state push -";

/// Print a state without this provider's resource identities, for going back to the official provider
#[derive(clap::Args)]
#[command(after_help = MORE)]
pub struct Arguments {
    /// The state to read, which is not changed
    #[arg(value_name = "STATE", default_value = "-")]
    state: PathBuf,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let mut state = StateFile::read(&arguments.state)?.context("the state is empty")?;
    let ours = state
        .resources
        .iter_mut()
        .filter(|it| it.our_type().is_some());
    let instances = ours.flat_map(|resource| &mut resource.instances);
    let count = instances.filter_map(|it| it.remove("identity")).count();
    if count > 0 {
        // `state push` takes a different state only with a higher serial.
        let serial = state
            .rest
            .get("serial")
            .and_then(|it| it.get().parse::<u64>().ok());
        let next = serial.context("the state has no serial")?.saturating_add(1);
        state.rest.insert("serial".to_owned(), to_raw_value(&next)?);
    }
    print(state.into_text()?)?;
    eprintln!("Identities removed: {count}");
    Ok(ExitCode::SUCCESS)
}
