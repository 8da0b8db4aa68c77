//! `export`: writes a configuration for what exists.

use std::fs::{self, File};
use std::io::{IsTerminal, Write, stderr};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::{ArgMatches, Args, Command, FromArgMatches, ValueHint};
use opennebula_provider::{Export, Inventory, LeftOut, ObjectKind};
use serde_json::json;
use tfplugin::{Diagnostic, Member, Value};

use super::criteria::{self, NO_MATCH};
use super::kinds::short_names;
use super::output::print;

const INCOMPLETE: u8 = 5;

const MORE: &str = "\
It only reads from the cloud, and never overwrites a file. The cloud and the credentials come from
the environment, as for an empty provider block. Ranges, router NICs and other parts go with the
objects that they are in. A kind that lacks one of the given criteria is not exported.

Exit codes: 0 written, 1 failed, 2 wrong usage, 3 nothing to export, 5 some objects left out.

Example:
  terraform-provider-opennebula export --out shop virtual_machine image --tags app=shop";

/// Write a configuration that imports what exists and changes nothing
#[derive(Args)]
#[command(after_help = MORE)]
pub struct Arguments {
    /// The folder to write to, which is made if need be
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    out: PathBuf,
    /// The kinds of object to export; vm, vnet, secgroup and the like work too [default: all]
    #[arg(value_name = "KIND", value_parser = PossibleValuesParser::new(kinds().map(spellings)))]
    kinds: Vec<String>,
    /// Print the files, the objects, what was left out and what is not expressed as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    criteria: Criteria,
}

fn kinds() -> impl Iterator<Item = ObjectKind> {
    ObjectKind::all().filter(|kind| kind.is_exportable())
}

fn spellings(kind: ObjectKind) -> PossibleValue {
    PossibleValue::new(kind.name()).aliases(short_names(kind))
}

/// The criteria of all kinds together.
struct Criteria(Result<Value, Diagnostic>);

impl Criteria {
    fn offered() -> impl Iterator<Item = &'static Member> {
        let all = kinds()
            .filter(|kind| !kind.is_part())
            .flat_map(ObjectKind::criteria);
        let mut seen = std::collections::BTreeSet::new();
        all.filter(move |criterion| seen.insert(criterion.name))
    }
}

impl FromArgMatches for Criteria {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(criteria::given(Self::offered(), matches)))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|criteria| *self = criteria)
    }
}

impl Args for Criteria {
    fn augment_args(command: Command) -> Command {
        command.args(Self::offered().map(criteria::option))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let named: Vec<_> = kinds()
        .filter(|kind| {
            arguments
                .kinds
                .iter()
                .any(|name| spellings(*kind).matches(name, false))
        })
        .collect();
    let given = match arguments
        .criteria
        .0
        .and_then(|given| checked(&named, given))
    {
        Ok(given) => given,
        Err(mistake) => return Ok(criteria::refuse(&mistake)),
    };
    let (export, gaps) = tokio::runtime::Runtime::new()?.block_on(async {
        let inventory = Inventory::from_environment().await?;
        inventory
            .export_with_gaps(&named, &given, show_progress)
            .await
    })?;
    write(&arguments.out, &export)?;
    if arguments.json {
        let objects = export
            .objects
            .iter()
            .map(|it| json!({ "address": it.address, "id": it.id }));
        let left_out = export
            .left_out
            .iter()
            .map(|it| json!({ "what": it.what, "reason": it.reason }));
        let gaps = (gaps.iter()).map(|it| json!({ "address": it.what, "reason": it.reason }));
        let report = json!({
            "files": Vec::from_iter(export.files.keys()),
            "objects": Vec::from_iter(objects),
            "left_out": Vec::from_iter(left_out),
            "not_expressed": Vec::from_iter(gaps),
        });
        print(format_args!("{report:#}"))?;
    } else {
        summarise(&arguments.out, &export, &gaps)?;
    }
    Ok(match (export.objects.len(), export.left_out.len()) {
        (_, 1..) => INCOMPLETE.into(),
        (0, 0) => NO_MATCH.into(),
        (1.., 0) => ExitCode::SUCCESS,
    })
}

/// Refuses a criterion that is invalid, or that a named kind does not have.
fn checked(named: &[ObjectKind], given: Value) -> Result<Value, Diagnostic> {
    for kind in named.iter().filter(|kind| !kind.is_part()) {
        let lacks = |name: &&String| kind.criteria().all(|criterion| criterion.name != *name);
        if let Some(name) = given.entries().map(|(name, _)| name).find(lacks) {
            let summary = format!(
                "--{} does not apply to {}",
                name.replace('_', "-"),
                kind.name()
            );
            return Err(Diagnostic::error(summary, "leave one of them out."));
        }
    }
    let mistake = kinds().flat_map(|kind| kind.validate(&given)).next();
    mistake.map_or(Ok(given), Err)
}

/// One line that counts up on a terminal, and a line for each tenth in a log.
fn show_progress(done: usize, total: usize) {
    if stderr().is_terminal() {
        let end = if done == total { "\n" } else { "" };
        eprint!("\rRead {done} of {total} objects{end}");
    } else if done == total || done.is_multiple_of(total.div_ceil(10).max(100)) {
        eprintln!("Read {done} of {total} objects");
    }
}

/// Writes all the files, or none if any of their names is taken.
fn write(folder: &Path, export: &Export) -> Result<()> {
    ensure!(
        !folder.is_file(),
        "{} is a file, and --out takes a folder.",
        folder.display()
    );
    for path in export.files.keys().map(|name| folder.join(name)) {
        let is_free = path.symlink_metadata().is_err();
        ensure!(
            is_free,
            "{} exists, so nothing was written. Choose another folder.",
            path.display()
        );
    }
    for (name, text) in &export.files {
        let path = folder.join(name);
        let written = fs::create_dir_all(folder)
            .and_then(|()| File::create_new(&path)?.write_all(text.as_bytes()));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

fn summarise(folder: &Path, export: &Export, gaps: &[LeftOut]) -> Result<()> {
    for gap in gaps {
        eprintln!("note: {}: {}", gap.what, gap.reason);
    }
    for left_out in &export.left_out {
        eprintln!("warning: left out {}. {}", left_out.what, left_out.reason);
    }
    if export.objects.is_empty() {
        eprintln!(
            "There is nothing to export. Built-in objects are never exported, and `find` explains criteria."
        );
        return Ok(());
    }
    let (count, folder) = (export.objects.len(), folder.display());
    let noun = if count == 1 { "object" } else { "objects" };
    print(format_args!(
        "Exported {count} {noun} to {folder}. There, `terraform plan` should import {count} and change nothing.\n\
         Objects that are made anew from it have no disk contents, and the arguments' defaults for what was unset."
    ))
}
