//! A root module's lock file, and the providers that `init` has put beside it.

use std::path::{self, Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};

use super::{Machine, Obstacle, PROGRAM, Package, Version, addresses, entries, variable};

pub struct Project {
    pub folder: PathBuf,
}

/// This provider's block in a lock file.
pub struct LockEntry {
    pub address: String,
    pub version: Option<Version>,
    pub constraints: String,
    pub text: String,
}

impl Project {
    pub fn open(folder: &Path) -> Result<Self> {
        let project = Self {
            folder: path::absolute(folder)?.components().collect(),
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
        Ok(split(&read_lock(&self.lock_file())?).0)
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
                    remedy: format!("Run: {PROGRAM} install --as {version} --project {folder}"),
                })
            }
        }
    }
}

fn read_lock(file: &Path) -> Result<String> {
    match fs::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        read => read.with_context(|| format!("cannot read {}", file.display())),
    }
}

/// Puts `entries` in place of this provider's blocks, and leaves every other byte of the file.
pub fn replace_lock_entries(file: &Path, entries: &str) -> Result<()> {
    let old = read_lock(file)?;
    let (_, mut rest) = split(&old);
    // The tools sort the blocks by address, with an empty line between them.
    let mut headers = rest.match_indices("provider \"").map(|(at, _)| at);
    match headers.find(|&at| rest[at..] > *entries) {
        _ if entries.is_empty() => {}
        Some(next) => rest.insert_str(next, &format!("{entries}\n")),
        None if rest.is_empty() => rest += entries,
        None => rest += &format!("\n{entries}"),
    }
    if rest != old {
        fs::write(file, rest).with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(())
}

/// This provider's blocks, and the rest. The tools write the file, so its layout is fixed.
fn split(lock: &str) -> (Vec<LockEntry>, String) {
    let (mut found, mut rest) = (Vec::new(), String::new());
    let mut lines = lock.split_inclusive('\n');
    while let Some(line) = lines.next() {
        let opens = |address: &String| line.starts_with(&format!("provider {address:?}"));
        let Some(address) = addresses().into_iter().find(opens) else {
            rest += line;
            continue;
        };
        let mut text = line.to_owned();
        for line in lines.by_ref() {
            text += line;
            if line.trim() == "}" {
                break;
            }
        }
        let value = |key: &str| {
            let line = text.lines().find(|line| line.trim().starts_with(key))?;
            line.split('"').nth(1)
        };
        found.push(LockEntry {
            address,
            version: value("version").and_then(|version| version.parse().ok()),
            constraints: value("constraints").unwrap_or_default().to_owned(),
            text: text.clone(),
        });
        let gap = ["\n", "\r\n"].into_iter();
        let mut gap = gap.filter(|gap| rest.ends_with(&gap.repeat(2)));
        let length = rest.len() - gap.next().map_or(0, str::len);
        rest.truncate(length);
    }
    (found, rest)
}
