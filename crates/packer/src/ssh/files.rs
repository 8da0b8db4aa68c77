//! Copying files and folders both ways. Links are followed, as `scp` does.

use std::fs::Metadata;
use std::path::{self, Component, Path};

use anyhow::{Context, Result, ensure};
use futures::{TryStreamExt, stream};
use glob::{MatchOptions, Pattern};
use tokio::fs;
use tokio::io::AsyncWriteExt;
use walkdir::WalkDir;

use super::sftp::Sftp;
use super::shell::Shell;
use crate::protocol::{Reader, Writer};

/// OpenSSH allows 10 sessions on a connection, and frees each a moment after its end.
const AT_ONCE: usize = 4;
/// Any deeper, and a link leads back up.
const DEEPEST: usize = 32;

pub enum Files<'a> {
    Sftp(Sftp),
    Shell(Shell<'a>),
}

/// A file or a folder in one of the guest's folders.
pub struct Entry {
    name: String,
    is_folder: bool,
    mode: u32,
}

impl Entry {
    /// The guest chooses the name, which must not lead out of the folder that it is copied to.
    pub fn new(name: &str, is_folder: bool, mode: u32) -> Result<Self> {
        ensure!(
            Path::new(name)
                .components()
                .eq([Component::Normal(name.as_ref())]),
            "{name:?} cannot be the name of a file here"
        );
        Ok(Self {
            name: name.to_owned(),
            is_folder,
            mode: mode & 0o777,
        })
    }
}

impl Files<'_> {
    pub async fn write(&self, path: &str, mode: u32, from: &mut Reader) -> Result<()> {
        let written = match self {
            Self::Sftp(sftp) => sftp.write(from_home(path), mode, from).await,
            Self::Shell(shell) => shell.write(from_home(path), mode, from).await,
        };
        written.with_context(|| format!("cannot write {path} on the guest"))
    }

    pub async fn read(&self, path: &str, to: &mut Writer) -> Result<()> {
        let read = match self {
            Self::Sftp(sftp) => sftp.read(from_home(path), to).await,
            Self::Shell(shell) => shell.read(from_home(path), to).await,
        };
        read.with_context(|| format!("cannot read {path} on the guest"))
    }

    async fn make_folder(&self, path: &str, mode: u32) -> Result<()> {
        // Its owner has yet to fill it.
        let mode = mode | 0o700;
        let made = match self {
            Self::Sftp(sftp) => sftp.make_folder(from_home(path), mode).await,
            Self::Shell(shell) => shell.make_folder(from_home(path), mode).await,
        };
        made.with_context(|| format!("cannot make the folder {path} on the guest"))
    }

    async fn list(&self, path: &str) -> Result<Vec<Entry>> {
        let entries = match self {
            Self::Sftp(sftp) => sftp.list(from_home(path)).await,
            Self::Shell(shell) => shell.list(from_home(path)).await,
        };
        entries.with_context(|| format!("cannot list {path} on the guest"))
    }

    pub async fn upload_folder(&self, from: &str, to: &str) -> Result<()> {
        let mut root = to.to_owned();
        if !from.ends_with(path::is_separator)
            && !from.ends_with("/.")
            && let Some(name) = Path::new(from).file_name()
        {
            self.make_folder(to, 0o755).await?;
            root = join(to, utf8(name)?);
        }
        let mut files = Vec::new();
        for entry in WalkDir::new(from).follow_links(true) {
            let entry = entry?;
            let mut remote = root.clone();
            for part in entry.path().strip_prefix(from)? {
                remote = join(&remote, utf8(part)?);
            }
            let about = entry.metadata()?;
            if about.is_dir() {
                self.make_folder(&remote, mode_of(&about)).await?;
            } else {
                let path = entry.into_path();
                ensure!(about.is_file(), "{} is not a plain file", path.display());
                files.push(Ok((path, remote, mode_of(&about))));
            }
        }
        let upload = |(path, remote, mode): (path::PathBuf, String, u32)| async move {
            let file = fs::File::open(&path).await;
            let mut file = file.with_context(|| format!("cannot read {}", path.display()))?;
            self.write(&remote, mode, &mut file).await
        };
        (stream::iter(files).try_for_each_concurrent(AT_ONCE, upload)).await
    }

    pub async fn download_matches(&self, pattern: &str, to: &Path) -> Result<()> {
        let matches = self.matches(pattern).await?;
        ensure!(
            !matches.is_empty(),
            "nothing on the guest matches {pattern}"
        );
        (fs::create_dir_all(to).await).with_context(|| format!("cannot make {}", to.display()))?;
        for (remote, entry) in matches {
            self.download(&remote, &entry, to, 0).await?;
        }
        Ok(())
    }

    /// Only a part with a wildcard needs its folder to be listed, which a user may not be allowed.
    async fn matches(&self, pattern: &str) -> Result<Vec<(String, Entry)>> {
        let options = MatchOptions {
            require_literal_leading_dot: true,
            ..MatchOptions::new()
        };
        let folder = |path: String, name: &str| {
            let entry = Entry {
                // What `.` or `..` holds goes straight into the destination.
                name: (Entry::new(name, true, 0).map(|it| it.name)).unwrap_or_default(),
                is_folder: true,
                mode: 0o755,
            };
            (path, entry)
        };
        let start = if pattern.starts_with('/') { "/" } else { "." };
        let mut found = vec![folder(start.to_owned(), "")];
        let parts = Vec::from_iter(from_home(pattern).split('/').filter(|it| !it.is_empty()));
        let mut has_wildcard = false;
        for part in parts {
            has_wildcard |= part.contains(['*', '?', '[']);
            let wanted = Pattern::new(part).or_else(|_| Pattern::new(&Pattern::escape(part)))?;
            let mut next = Vec::new();
            for (parent, _) in found.iter().filter(|(_, entry)| entry.is_folder) {
                if !has_wildcard {
                    next.push(folder(join(parent, part), part));
                    continue;
                }
                let mut entries = self.list(parent).await?;
                entries.retain(|it| it.name == part || wanted.matches_with(&it.name, options));
                next.extend(entries.into_iter().map(|it| (join(parent, &it.name), it)));
            }
            found = next;
        }
        Ok(found)
    }

    async fn download(&self, remote: &str, entry: &Entry, into: &Path, depth: usize) -> Result<()> {
        ensure!(
            depth < DEEPEST,
            "a link on the guest leads in a circle: {remote}"
        );
        let local = into.join(&entry.name);
        let cannot = || format!("cannot write {}", local.display());
        if entry.is_folder {
            let children = self.list(remote).await?;
            fs::create_dir_all(&local).await.with_context(cannot)?;
            for child in children {
                let remote = join(remote, &child.name);
                Box::pin(self.download(&remote, &child, &local, depth + 1)).await?;
            }
            return Ok(());
        }
        let mut options = fs::OpenOptions::new();
        options.write(true).create(true).truncate(true);
        #[cfg(unix)]
        options.mode(entry.mode | 0o200);
        let mut file = options.open(&local).await.with_context(cannot)?;
        self.read(remote, &mut file).await?;
        file.flush().await.with_context(cannot)
    }
}

/// Both ways of copying start in the user's home, and neither knows `~`.
fn from_home(path: &str) -> &str {
    match path.strip_prefix("~/").unwrap_or(path) {
        "" | "~" => ".",
        path => path,
    }
}

fn join(folder: &str, name: &str) -> String {
    format!("{}/{name}", folder.trim_end_matches('/'))
}

fn utf8(name: &std::ffi::OsStr) -> Result<&str> {
    (name.to_str()).with_context(|| format!("the name {} is not UTF-8", name.display()))
}

#[cfg(unix)]
fn mode_of(about: &Metadata) -> u32 {
    std::os::unix::fs::MetadataExt::mode(about) & 0o777
}

#[cfg(not(unix))]
fn mode_of(about: &Metadata) -> u32 {
    if about.is_dir() { 0o755 } else { 0o644 }
}
