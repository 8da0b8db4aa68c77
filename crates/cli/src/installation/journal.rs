//! The changes that `install` makes, recorded one by one so that `uninstall` can undo them.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::lock_file;
use super::{LockEntry, Machine, Project, Sources, entries};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Change {
    /// A folder was made; it goes again if it is empty.
    Folder(PathBuf),
    /// What is at `path` from now on is ours, and what was there before is at `backup`.
    Claim { path: PathBuf, backup: PathBuf },
    /// A lock file lost these entries.
    Unlock {
        file: PathBuf,
        entries: String,
        #[serde(default = "official_addresses")]
        addresses: Vec<String>,
    },
}

impl Change {
    fn unlocks(&self, project: &Project) -> bool {
        matches!(self, Self::Unlock { file, addresses, .. } if *file == project.lock_file() && *addresses == project.addresses)
    }

    fn is_only_for(&self, given: &[String]) -> bool {
        match self {
            Self::Folder(folder) => entries(folder).next().is_none(),
            Self::Claim { path, .. } => {
                (path.ancestors()).any(|folder| given.iter().any(|it| folder.ends_with(it)))
            }
            Self::Unlock { addresses, .. } => addresses.iter().any(|it| given.contains(it)),
        }
    }
}

fn official_addresses() -> Vec<String> {
    Sources::default().addresses()
}

pub struct Journal {
    file: PathBuf,
    changes: Vec<Change>,
}

impl Journal {
    pub fn open(machine: &Machine) -> Result<Self> {
        let file = machine.journal_folder().join("install.json");
        let changes = match fs::read(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            read => read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
        };
        let changes = changes.with_context(|| format!("cannot read {}", file.display()))?;
        Ok(Self { file, changes })
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// Makes an empty folder at `path`, moving aside what someone else had put there.
    pub fn make_folder(&mut self, path: &Path, root: &Path) -> Result<()> {
        let missing = path.ancestors().skip(1).take_while(|it| !it.exists());
        for folder in missing.collect::<Vec<_>>().into_iter().rev() {
            self.record(Change::Folder(folder.to_owned()))?;
        }
        self.claim(path, root)?;
        fs::create_dir_all(path).with_context(|| format!("cannot make {}", path.display()))
    }

    /// Clears `path`, in the mirror or cache at `root`. The first occupant is kept, beside `root`.
    pub fn claim(&mut self, path: &Path, root: &Path) -> Result<()> {
        let is_claim = |change: &_| matches!(change, Change::Claim { path: it, .. } if it == path);
        if self.changes.iter().any(is_claim) {
            return remove(path);
        }
        let place = path.strip_prefix(root)?.iter();
        let place: Vec<_> = place.map(|part| part.to_string_lossy()).collect();
        let backup = root.with_added_extension("backup").join(place.join("_"));
        // Undoing a claim clears the path, so one whose occupant cannot be moved is not recorded.
        let is_occupied = path.symlink_metadata().is_ok();
        if is_occupied {
            remove(&backup)?;
            rename(path, &backup)?;
            println!("Moved {} to {}", path.display(), backup.display());
        }
        let path = path.to_owned();
        self.record(Change::Claim { path, backup })
    }

    /// Makes the project's next `init` choose this provider's version and binary afresh.
    pub fn release(&mut self, project: &Project) -> Result<()> {
        let file = project.lock_file();
        let locked = project.lock_entries()?;
        let entries = Vec::from_iter(locked.iter().map(|entry| entry.text.as_str())).join("\n");
        let is_locked = !entries.is_empty();
        // A project that had no entry at the first run may have got the official one since.
        if locked.iter().any(LockEntry::has_official_version) {
            self.changes.retain(|change| {
                !change.unlocks(project)
                    || matches!(change, Change::Unlock { entries, .. } if !entries.is_empty())
            });
        }
        if !self.has_released(project) {
            let backup = file.with_added_extension("backup");
            if is_locked && !backup.exists() {
                fs::copy(&file, &backup)
                    .with_context(|| format!("cannot write {}", backup.display()))?;
                println!("Saved the lock file as {}", backup.display());
            }
            self.record(Change::Unlock {
                file: file.clone(),
                entries,
                addresses: project.addresses.clone(),
            })?;
        }
        if is_locked {
            lock_file::replace_entries(&file, &project.addresses, "")?;
            println!("Removed this provider's entry from {}", file.display());
        }
        self.clear_cache(project)
    }

    /// Sets the project's cached copy aside, since `init` would keep any binary that its lock file admits.
    pub fn clear_cache(&mut self, project: &Project) -> Result<()> {
        for address in &project.addresses {
            self.claim(&project.cache().join(address), &project.cache())?;
        }
        Ok(())
    }

    pub fn has_released(&self, project: &Project) -> bool {
        self.changes.iter().any(|change| change.unlocks(project))
    }

    /// Drops the lock entry and cached copy of a project that has no earlier ones to go back to.
    pub fn forget(project: &Project) -> Result<()> {
        for entry in project.lock_entries()? {
            lock_file::replace_entries(&project.lock_file(), &project.addresses, "")?;
            remove(&project.cache().join(&entry.address))?;
            println!(
                "Removed {} from {}",
                entry.address,
                project.lock_file().display()
            );
        }
        Ok(())
    }

    /// Undoes the changes for `sources`, or all if none is given, newest first. After an error, the rest are still on record.
    pub fn undo(mut self, sources: &Sources) -> Result<()> {
        for index in (0..self.changes.len()).rev() {
            if sources.is_given() && !self.changes[index].is_only_for(&sources.addresses()) {
                continue;
            }
            match self.changes.remove(index) {
                Change::Folder(folder) => remove_if_empty(&folder),
                Change::Claim { path, backup } => restore(&path, &backup)?,
                Change::Unlock {
                    file,
                    entries,
                    addresses,
                } => relock(&file, &addresses, &entries)?,
            }
            self.save()?;
        }
        if self.is_empty() {
            remove(&self.file)?;
            self.file.parent().into_iter().for_each(remove_if_empty);
        }
        Ok(())
    }

    fn record(&mut self, change: Change) -> Result<()> {
        self.changes.push(change);
        self.save()
    }

    fn save(&self) -> Result<()> {
        let draft = self.file.with_extension("new");
        let write = || {
            fs::create_dir_all(self.file.with_file_name(""))?;
            fs::write(&draft, serde_json::to_vec_pretty(&self.changes)?)?;
            fs::rename(&draft, &self.file)
        };
        write().with_context(|| format!("cannot write {}", self.file.display()))
    }
}

fn restore(path: &Path, backup: &Path) -> Result<()> {
    let was_there = path.symlink_metadata().is_ok();
    remove(path)?;
    if backup.symlink_metadata().is_ok() {
        rename(backup, path)?;
        backup.parent().into_iter().for_each(remove_if_empty);
        println!("Restored {}", path.display());
    } else if was_there {
        println!("Removed {}", path.display());
    }
    Ok(())
}

fn relock(file: &Path, addresses: &[String], entries: &str) -> Result<()> {
    // The project may be gone.
    if !file.is_file() {
        println!("{} is gone, so nothing was put back in it", file.display());
        return Ok(());
    }
    lock_file::replace_entries(file, addresses, entries)
        .context("cannot finish. Mend the lock file or delete it, and run this command again")?;
    match entries {
        "" => println!(
            "Left {} with no entry for this provider, as it was",
            file.display()
        ),
        _ => println!(
            "Put this provider's entry in {} back as it was",
            file.display()
        ),
    }
    let backup = file.with_added_extension("backup");
    if fs::read(&backup).ok() == fs::read(file).ok() {
        remove(&backup)?;
    }
    Ok(())
}

fn rename(from: &Path, to: &Path) -> Result<()> {
    let moved = fs::create_dir_all(to.with_file_name("")).and_then(|()| fs::rename(from, to));
    moved.with_context(|| format!("cannot move {} to {}", from.display(), to.display()))
}

/// Removes a file, a folder or a link, but not what the link leads to.
fn remove(path: &Path) -> Result<()> {
    let removed = match path.symlink_metadata() {
        Err(_) => Ok(()),
        Ok(found) if found.is_file() => fs::remove_file(path),
        Ok(_) => fs::remove_dir_all(path),
    };
    removed.with_context(|| format!("cannot remove {}", path.display()))
}

fn remove_if_empty(folder: &Path) {
    if entries(folder).next().is_none() {
        // An empty folder that stays does no harm.
        let _ = fs::remove_dir(folder);
    }
}
