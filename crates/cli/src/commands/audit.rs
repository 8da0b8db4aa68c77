//! `audit`: lists what the cloud has and no state knows.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::ValueHint;
use opennebula_provider::{Audit, Inventory, Managed, Stray};
use serde_json::json;

use super::output::print;
use super::state_file::StateFile;

const FOUND: u8 = 3;
const INCOMPLETE: u8 = 5;

const MORE: &str = "\
It only reads. The cloud and the credentials come from the environment, as for an empty provider
block. Give every state that uses this cloud, or the others' objects are listed too.

Exit codes: 0 nothing found, 1 failed, 2 wrong usage, 3 objects found, 5 none found, but a kind
could not be listed.

Example:
  terraform state pull | terraform-provider-opennebula audit -";

/// List what this provider made and no state knows, as a killed run leaves it, with import blocks
#[derive(clap::Args)]
#[command(after_help = MORE)]
pub struct Arguments {
    /// A state file, or - for standard input
    #[arg(value_name = "STATE", required = true, value_hint = ValueHint::FilePath)]
    states: Vec<PathBuf>,
    /// Also list every other object that no state manages, but for OpenNebula's own
    #[arg(long)]
    unmanaged: bool,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let piped = arguments.states.iter().filter(|path| *path == "-");
    if piped.count() > 1 {
        bail!("standard input can be read only once, so give - only once");
    }
    let mut managed = Managed::default();
    for path in &arguments.states {
        match StateFile::read(path)? {
            Some(state) => add(&mut managed, &state)
                .with_context(|| format!("cannot read the state {}", path.display()))?,
            // That is what a failed `state pull` gives, and everything would then look lost.
            None if path == Path::new("-") => {
                bail!("standard input is empty. If there is no state yet, give an empty file")
            }
            None => eprintln!("warning: the state {} is empty.", path.display()),
        }
    }
    let audit = tokio::runtime::Runtime::new()?.block_on(async {
        let inventory = Inventory::from_environment().await?;
        inventory.audit(&managed, arguments.unmanaged).await
    })?;
    if arguments.json {
        print_json(&audit)?;
    } else {
        print_blocks(&audit, arguments.unmanaged)?;
    }
    Ok(match (audit.strays.len(), audit.left_out.len()) {
        (0, 0) => ExitCode::SUCCESS,
        (0, _) => INCOMPLETE.into(),
        _ => FOUND.into(),
    })
}

fn add(managed: &mut Managed, state: &StateFile) -> Result<()> {
    for resource in &state.resources {
        let Some(name) = resource.our_type() else {
            continue;
        };
        for instance in &resource.instances {
            managed.add(&name, instance.get("attributes").map_or("", |it| it.get()))?;
        }
    }
    Ok(())
}

fn print_json(audit: &Audit) -> Result<()> {
    let objects = |is_marked| {
        let strays = audit.strays.iter().filter(|it| it.is_marked == is_marked);
        let object = |it: &Stray| json!({ "type": it.resource, "id": it.id, "name": it.name, "import": it.import });
        Vec::from_iter(strays.map(object))
    };
    let left_out =
        (audit.left_out.iter()).map(|it| json!({ "what": it.what, "reason": it.reason }));
    let report = json!({
        "orphans": objects(true),
        "unmanaged": objects(false),
        "left_out": Vec::from_iter(left_out),
    });
    print(format_args!("{report:#}"))
}

/// Standard output is a configuration, so that it can go into a file.
fn print_blocks(audit: &Audit, has_unmanaged: bool) -> Result<()> {
    for (is_marked, label) in [(true, "Made by this provider"), (false, "Unmanaged")] {
        for stray in audit.strays.iter().filter(|it| it.is_marked == is_marked) {
            let summary = stray.summary.replace(char::is_control, " ");
            print(format_args!("# {label}: {summary}\n{}", stray.import))?;
        }
    }
    for left_out in &audit.left_out {
        eprintln!("warning: left out {}. {}", left_out.what, left_out.reason);
    }
    let marked = audit.strays.iter().filter(|it| it.is_marked).count();
    eprintln!("Objects that this provider made and no state knows: {marked}");
    if has_unmanaged {
        eprintln!(
            "Other objects that no state manages: {}",
            audit.strays.len() - marked
        );
    }
    Ok(())
}
