//! Which binary Terraform and OpenTofu will start.

use std::env;
use std::path::Path;

use anyhow::Result;
use provider_package::Contents;
use this_machine::platform;

use super::Finding;
use crate::installation::{
    LockEntry, Machine, Obstacle, PROGRAM, Package, Project, Sources, Version,
};

pub fn check(folder: Option<&Path>, sources: Sources) -> Result<Finding> {
    let machine = Machine::inspect(sources)?;
    let project = match folder {
        Some(folder) => Some(Project::open(folder, &machine.sources)?),
        None => Project::open(Path::new("."), &machine.sources).ok(),
    };
    if let Some((file, _)) = machine.development_override() {
        let ours = Finding::ok(format!("{} selects this binary.", file.display()));
        return Ok(machine.override_obstacle().map_or(ours, failure));
    }
    if let Some(project) = &project {
        let entries = match project.lock_entries() {
            Ok(entries) => entries,
            Err(error) => {
                let remedy = "Restore the lock file, or delete it and run `init`.";
                return Ok(Finding::failed(format!("{error:#}"), remedy));
            }
        };
        let is_cached = |it: &&LockEntry| !Package::all(&project.cache(), &it.address).is_empty();
        if let Some(entry) = entries.iter().find(is_cached).or(entries.first()) {
            let hash = Contents::of(&env::current_exe()?, &platform())?.hash();
            return Ok(locked(&machine, project, entry, &hash));
        }
        if let Some(address) = project.other_address()? {
            let detail = format!(
                "{} knows the provider as {address}.",
                project.folder.display()
            );
            return Ok(Finding::warning(
                detail,
                format!("Run `{PROGRAM} doctor --source {address}`."),
            ));
        }
    }
    Ok(unlocked(&machine))
}

fn locked(machine: &Machine, project: &Project, entry: &LockEntry, hash: &str) -> Finding {
    let folder = project.folder.display();
    let sources = machine.sources.options();
    let switch = format!("Run `{PROGRAM} install{sources} --project {folder}`, then `init`.");
    let Some(version) = entry.version else {
        return Finding::failed(format!("{folder} is locked to another release."), switch);
    };
    let package = |root: &Path| Package::at(root, &entry.address, version);
    let cached = package(&project.cache());
    if cached.is_this_program() {
        Finding::ok(format!("{folder} runs this binary, as version {version}."))
    } else if cached.path.exists() {
        let path = cached.path.display();
        Finding::failed(format!("{folder} runs another binary, in {path}."), switch)
    } else if entry.admits(hash) {
        let detail = format!("{folder} is locked to this binary, and not initialised.");
        Finding::warning(detail, "Run `init`.")
    } else if package(&machine.mirror()).is_this_program() {
        Finding::warning(
            format!("{folder} is locked to {version}, and not initialised."),
            format!("Run `init`. If it finds that the checksums differ: {switch}"),
        )
    } else {
        let detail = format!("{folder} is locked to {version}, which is not this binary.");
        Finding::failed(detail, switch)
    }
}

fn unlocked(machine: &Machine) -> Finding {
    let mirror = machine.mirror();
    let newest = |address: &String| {
        let packages = Package::all(&mirror, address).into_iter();
        packages.max_by_key(|package| package.version)
    };
    let newest = Vec::from_iter(machine.sources.addresses().iter().map(newest));
    if !newest
        .iter()
        .all(|it| it.as_ref().is_some_and(Package::is_this_program))
    {
        let folder = mirror.display();
        let detail = match newest.iter().all(Option::is_none) {
            true => "This provider is not installed.".to_owned(),
            false => {
                format!("This binary is not the newest in {folder}, so `init` will take another.")
            }
        };
        let install = format!("Run `{PROGRAM} install{}`.", machine.sources.options());
        return Finding::failed(detail, install);
    }
    let ours = Finding::ok(format!(
        "`init` will take this binary from {} for a module that admits {}.",
        mirror.display(),
        Version::ours()
    ));
    machine.mirror_obstacles().pop().map_or(ours, failure)
}

fn failure(obstacle: Obstacle) -> Finding {
    Finding::failed(obstacle.reason, obstacle.remedy)
}
