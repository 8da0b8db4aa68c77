//! `install`: makes Terraform and OpenTofu take this binary for the official provider.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result};
use provider_package::Contents;
use this_machine::platform;

use crate::installation::{Journal, Machine, PROGRAM, Package, Project, Sources, Version, entries};

const STEP_LEFT: u8 = 3;

/// Make Terraform and OpenTofu use this binary for "OpenNebula/opennebula", without a network
///
/// It copies itself into the user's plugin folder, prints each change, and edits no module and no
/// CLI configuration. `uninstall` undoes it.
#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 done, 1 error, 3 installed, but a step is left for you.")]
pub struct Arguments {
    /// Also answer to this version, for modules that pin one such as 1.4.1; may be repeated
    #[arg(long = "as", value_name = "VERSION")]
    versions: Vec<Version>,
    /// Switch this root module too: set aside this provider's lock entry and cached copy, so that
    /// a plain `init` takes this binary. An entry that has this binary's hash stays; may be repeated
    #[arg(long = "project", value_name = "DIR")]
    projects: Vec<PathBuf>,
    #[command(flatten)]
    sources: Sources,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let machine = Machine::inspect(arguments.sources)?;
    let projects = arguments
        .projects
        .iter()
        .map(|it| Project::open(it, &machine.sources));
    let projects = Result::<Vec<_>>::from_iter(projects)?;
    let mut journal = Journal::open(&machine)?;
    // The running binary may be one of those that are about to be replaced, so it is read first.
    let contents = Contents::of(&env::current_exe()?, &platform());
    let contents = contents.context("cannot read this program")?;
    let hash = contents.hash();
    let mut versions = BTreeSet::from_iter(arguments.versions.into_iter().chain([Version::ours()]));
    for project in &projects {
        let admitting = project
            .lock_entries()?
            .into_iter()
            .filter(|it| it.admits(&hash));
        versions.extend(admitting.filter_map(|entry| entry.version));
    }

    serve(&machine, &contents, &versions, &mut journal)?;
    keep_other_versions(&machine, &projects, &mut journal)?;
    let mut obstacles = machine.mirror_obstacles();
    obstacles.extend(machine.override_obstacle());
    for project in &projects {
        let locked = project.lock_entries()?;
        if locked.iter().any(|entry| entry.admits(&hash)) {
            println!(
                "Kept {}, which has this binary's hash",
                project.lock_file().display()
            );
            journal.clear_cache(project)?;
            continue;
        }
        let mut found = (locked.iter()).filter_map(|it| project.selection_obstacle(&machine, it));
        match found.next() {
            // Its lock entry stays, or `init` would move it to some other official version.
            Some(obstacle) => obstacles.push(obstacle),
            None => journal.release(project)?,
        }
    }

    let sources = machine.sources.options();
    println!(
        "\nA project that you have not named keeps the binary in its lock file until you run `{PROGRAM} install{sources} --project DIR`."
    );
    if !machine.sources.is_given() {
        println!(
            "`init` now takes this provider only from {}, not from a registry,\n\
             so a project that needs an official version which is not there cannot `init` until `uninstall`.",
            machine.mirror().display()
        );
    }
    for obstacle in &obstacles {
        eprintln!(
            "\nOne step is left. {}\n{}",
            obstacle.reason, obstacle.remedy
        );
    }
    if !obstacles.is_empty() {
        return Ok(ExitCode::from(STEP_LEFT));
    }
    println!(
        "\nNext, run `terraform init` or `tofu init`; `{PROGRAM} doctor{sources}` then says which binary runs."
    );
    Ok(ExitCode::SUCCESS)
}

fn serve(
    machine: &Machine,
    contents: &Contents,
    versions: &BTreeSet<Version>,
    journal: &mut Journal,
) -> Result<()> {
    let mirror = machine.mirror();
    for address in machine.sources.addresses() {
        for &version in versions {
            let present = Package::all(&mirror, &address).into_iter();
            for zip in present.filter(|it| it.version == version && it.path.is_file()) {
                journal.claim(&zip.path, &mirror)?;
            }
            let package = Package::at(&mirror, &address, version);
            journal.make_folder(&package.path, &mirror)?;
            let folder = package.path.display();
            (contents.unpack(&package.path))
                .with_context(|| format!("cannot write to {folder}"))?;
            println!("Installed {folder}");
            // `init` would either prefer the cache's binary of this version, or overwrite it.
            for cache in machine.plugin_caches() {
                journal.claim(&Package::at(&cache, &address, version).path, &cache)?;
            }
        }
    }
    Ok(())
}

/// A provider in the plugin folder is no longer looked for in its registry. So the official
/// versions at hand go there too, for the projects that stay on them.
fn keep_other_versions(
    machine: &Machine,
    projects: &[Project],
    journal: &mut Journal,
) -> Result<()> {
    let mirror = machine.mirror();
    let mut caches = machine.plugin_caches();
    caches.extend(projects.iter().map(Project::cache));
    for address in machine.sources.addresses() {
        for cached in caches.iter().flat_map(|it| Package::all(it, &address)) {
            let offered = Package::all(&mirror, &address);
            let is_offered = offered.iter().any(|it| it.version == cached.version);
            if is_offered || cached.version > Version::ours() || !cached.path.is_dir() {
                continue;
            }
            let kept = Package::at(&mirror, &address, cached.version).path;
            journal.make_folder(&kept, &mirror)?;
            duplicate(&cached.path, &kept)?;
            println!(
                "Kept {} for other projects in {}",
                cached.version,
                kept.display()
            );
        }
    }
    Ok(())
}

/// Copies a file or a folder.
fn duplicate(from: &Path, to: &Path) -> Result<()> {
    if from.is_dir() {
        fs::create_dir_all(to)?;
        return entries(from).try_for_each(|it| duplicate(&it, &to.join(it.strip_prefix(from)?)));
    }
    fs::copy(from, to).with_context(|| format!("cannot write {}", to.display()))?;
    Ok(())
}
