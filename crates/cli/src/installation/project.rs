//! A root module, and the providers that `init` has put beside it.

use std::path::{self, Path, PathBuf};

use anyhow::{Result, ensure};

use super::{
    LockEntry, Machine, Obstacle, PROGRAM, Package, Sources, entries, lock_file, variable,
};

pub struct Project {
    pub folder: PathBuf,
    /// The addresses by which it may ask for this provider.
    pub addresses: Vec<String>,
}

impl Project {
    pub fn open(folder: &Path, sources: &Sources) -> Result<Self> {
        let project = Self {
            folder: path::absolute(folder)?.components().collect(),
            addresses: sources.addresses(),
        };
        let is_source = |path: PathBuf| {
            let name = path.to_string_lossy();
            let name = name.trim_end_matches(".json");
            name.ends_with(".tf") || name.ends_with(".tofu")
        };
        ensure!(
            entries(folder).any(is_source) || project.lock_file().is_file(),
            "{} is not a folder with a Terraform configuration",
            folder.display()
        );
        Ok(project)
    }

    pub fn lock_file(&self) -> PathBuf {
        self.folder.join(".terraform.lock.hcl")
    }

    pub fn data_folder(&self) -> PathBuf {
        (self.folder).join(variable("TF_DATA_DIR").unwrap_or(".terraform".into()))
    }

    /// Where `init` puts the providers that the project runs.
    pub fn cache(&self) -> PathBuf {
        self.data_folder().join("providers")
    }

    pub fn lock_entries(&self) -> Result<Vec<LockEntry>> {
        Ok(lock_file::split(&lock_file::read(&self.lock_file())?, &self.addresses).0)
    }

    /// The first address in its lock file that can be this provider's, whatever `addresses` says.
    pub fn other_address(&self) -> Result<Option<String>> {
        let lock = lock_file::read(&self.lock_file())?;
        let mut addresses = lock
            .lines()
            .filter_map(|line| line.strip_prefix("provider \"")?.split('"').next());
        Ok(addresses
            .find(|it| it.ends_with("/opennebula"))
            .map(str::to_owned))
    }

    /// Puts `entries` back if the lock file has been left with none.
    pub fn restore_lost_entries(&self, entries: &[LockEntry]) -> Result<()> {
        if entries.is_empty() || !self.lock_file().is_file() || !self.lock_entries()?.is_empty() {
            return Ok(());
        }
        let texts = Vec::from_iter(entries.iter().map(|entry| entry.text.as_str()));
        lock_file::replace_entries(&self.lock_file(), &self.addresses, &texts.join("\n"))
    }

    /// What keeps an `init` without a lock entry from choosing this program for `entry`'s module.
    pub fn selection_obstacle(&self, machine: &Machine, entry: &LockEntry) -> Option<Obstacle> {
        let own = self.folder.join("terraform.d/plugins");
        let mirrors = [own].into_iter().chain(machine.mirrors());
        let offered = mirrors.flat_map(|mirror| Package::all(&mirror, &entry.address));
        let admitted = offered.filter(|package| package.version.meets(&entry.constraints));
        // The newest, and of equals the first.
        let chosen = admitted.min_by_key(|package| std::cmp::Reverse(package.version));
        let folder = self.folder.display();
        match chosen {
            Some(package) if package.is_this_program() => None,
            Some(package) if !package.path.starts_with(machine.mirror()) => Some(Obstacle {
                reason: format!("In {folder}, init prefers {}.", package.path.display()),
                remedy: "Move that away.".to_owned(),
            }),
            other => {
                let version = other.map(|package| package.version).or(entry.version);
                let version = version.map_or("VERSION".to_owned(), |it| it.to_string());
                Some(Obstacle {
                    reason: format!(
                        "In {folder}, the version constraint {:?} does not select this provider.",
                        entry.constraints
                    ),
                    remedy: format!(
                        "Run: {PROGRAM} install{} --as {version} --project {folder}",
                        machine.sources.options()
                    ),
                })
            }
        }
    }
}
