//! This provider's entries in a `.terraform.lock.hcl`.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, ensure};

use super::Version;

/// This provider's block in a lock file.
pub struct LockEntry {
    pub address: String,
    pub version: Option<Version>,
    pub constraints: String,
    pub text: String,
}

impl LockEntry {
    /// Whether its version is older than this provider's first.
    pub fn has_official_version(&self) -> bool {
        self.version.is_some_and(|version| version < Version::FIRST)
    }

    /// Whether `init` accepts the package with this hash.
    pub fn admits(&self, hash: &str) -> bool {
        self.text.contains(&format!("\"{hash}\""))
    }
}

pub fn read(file: &Path) -> Result<String> {
    let lock = match fs::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        read => read.with_context(|| format!("cannot read {}", file.display()))?,
    };
    let file = file.display();
    ensure!(
        !lock.lines().any(|line| line.starts_with("<<<<<<<")),
        "{file} has a merge conflict."
    );
    let last_block = lock.rsplit_once("provider \"").map(|(_, block)| block);
    ensure!(
        last_block.is_none_or(|block| block.contains('}')),
        "{file} ends in the middle of an entry."
    );
    Ok(lock)
}

/// Puts `entries` in place of this provider's blocks, and leaves every other byte of the file.
pub fn replace_entries(file: &Path, addresses: &[String], entries: &str) -> Result<()> {
    let old = read(file)?;
    let (_, mut rest) = split(&old, addresses);
    // The tools sort the blocks by address, with an empty line between them.
    let gap = if old.contains("\r\n") { "\r\n" } else { "\n" };
    let entries = &String::from_iter(entries.lines().flat_map(|line| [line, gap]));
    let mut headers = rest.match_indices("provider \"").map(|(at, _)| at);
    match headers.find(|&at| rest[at..] > **entries) {
        _ if entries.is_empty() => {}
        Some(next) => rest.insert_str(next, &format!("{entries}{gap}")),
        None if rest.is_empty() => rest += entries,
        None => rest += &format!("{gap}{entries}"),
    }
    if rest != old {
        fs::write(file, rest).with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(())
}

/// This provider's blocks, and the rest. The tools write the file, so its layout is fixed.
pub fn split(lock: &str, addresses: &[String]) -> (Vec<LockEntry>, String) {
    let (mut found, mut rest) = (Vec::new(), String::new());
    let mut lines = lock.split_inclusive('\n');
    while let Some(line) = lines.next() {
        let opens = |address: &&String| line.starts_with(&format!("provider {address:?}"));
        let Some(address) = addresses.iter().find(opens).cloned() else {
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
