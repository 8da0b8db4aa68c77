//! Where Terraform and OpenTofu look for this provider, and which binary they find.

pub mod cli_config;
mod constraint;
mod journal;
pub mod lock_file;
mod machine;
mod project;
pub mod sandbox_config;

use std::path::{Path, PathBuf};
use std::{env, fs};

use provider_package::Source;
use this_machine::platform;

pub use cli_config::CliConfig;
pub use constraint::Version;
pub use journal::Journal;
pub use lock_file::LockEntry;
pub use machine::Machine;
pub use project::Project;
pub use sandbox_config::SandboxConfig;

pub const PROGRAM: &str = env!("CARGO_PKG_NAME");

/// The source addresses that a command is about.
#[derive(Clone, Default, clap::Args)]
pub struct Sources {
    /// The `source` that your modules give for this provider, such as
    /// registry.example.com/platform/opennebula; may be repeated [default: OpenNebula/opennebula]
    #[arg(long = "source", value_name = "ADDRESS")]
    given: Vec<Source>,
}

impl Sources {
    pub fn addresses(&self) -> Vec<String> {
        Source::addresses(&self.given)
    }

    pub fn is_given(&self) -> bool {
        !self.given.is_empty()
    }

    /// The options that name these sources, for a command in advice.
    pub fn options(&self) -> String {
        let given = self.addresses().into_iter().filter(|_| self.is_given());
        given
            .map(|address| format!(" --source {address}"))
            .collect()
    }
}

/// One version of the provider in a mirror or a cache, which are laid out alike.
pub struct Package {
    pub version: Version,
    /// A folder, a link to one, or in a mirror a zip file.
    pub path: PathBuf,
}

impl Package {
    /// Where a version belongs, whether it is there or not.
    pub fn at(root: &Path, address: &str, version: Version) -> Self {
        let path = root.join(format!("{address}/{version}/{}", platform()));
        Self { version, path }
    }

    /// The versions that are there.
    pub fn all(root: &Path, address: &str) -> Vec<Self> {
        let zip_suffix = format!("_{}.zip", platform());
        let package = |path: PathBuf| {
            let name = path.file_name()?.to_str()?;
            match name.strip_suffix(&zip_suffix) {
                Some(stem) => {
                    let version = stem.rsplit('_').next()?.parse().ok()?;
                    Some(Self { version, path })
                }
                None => Some(Self::at(root, address, name.parse().ok()?)),
            }
        };
        let packages = entries(&root.join(address)).filter_map(package);
        packages.filter(|package| package.path.exists()).collect()
    }

    pub fn is_this_program(&self) -> bool {
        holds_this_program(&self.path)
    }
}

/// Whether the binary that the tools would start from `folder` is the one that is running.
pub fn holds_this_program(folder: &Path) -> bool {
    let is_provider = |path: &PathBuf| {
        (path.file_name()).is_some_and(|name| name.to_string_lossy().starts_with(PROGRAM))
    };
    let (Some(theirs), Ok(ours)) = (
        entries(folder).filter(is_provider).min(),
        env::current_exe(),
    ) else {
        return false;
    };
    let size = |path| fs::metadata(path).map(|file| file.len()).ok();
    size(&theirs) == size(&ours)
        && matches!((fs::read(&theirs), fs::read(&ours)), (Ok(a), Ok(b)) if a == b)
}

/// What a folder holds; nothing if it cannot be read.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

/// Why the tools would run another binary, and what to do about it.
pub struct Obstacle {
    pub reason: String,
    pub remedy: String,
}

/// A variable that is set and not empty.
fn variable(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name).filter(|value| !value.is_empty());
    value.map(PathBuf::from)
}
