//! Installing the pinned OpenTofu under the target folder.

use std::path::PathBuf;
use std::process::Command;
use std::{fs, io};

use anyhow::{Context, Result};
use this_machine::{executable, on_path};

use crate::cargo;
use crate::process::Run;

const VERSION: &str = "1.11.5";

fn prefix() -> Result<PathBuf> {
    Ok(cargo::target_folder()?.join(format!("tools/opentofu-{VERSION}")))
}

/// What an earlier run installed.
pub fn installed() -> Result<Option<PathBuf>> {
    let prefix = prefix()?;
    // Conda uses the second on Windows.
    let paths = ["bin", "Library/bin"].map(|bin| prefix.join(bin).join(executable("tofu")));
    Ok(paths.into_iter().find(|path| path.is_file()))
}

/// Takes it from conda-forge.
pub fn install() -> Result<PathBuf> {
    let micromamba = on_path("micromamba")
        .context("there is no tofu on PATH, and no micromamba to install it with")?;
    let prefix = prefix()?;
    eprintln!("Installing OpenTofu {VERSION} in {}", prefix.display());
    // Micromamba refuses the folder that an interrupted attempt leaves.
    if prefix.exists() {
        fs::remove_dir_all(&prefix)?;
    }
    Command::new(micromamba)
        .args(["create", "--yes", "--quiet", "--override-channels"])
        .args(["--channel", "conda-forge", "--prefix"])
        .arg(prefix)
        .arg(format!("opentofu={VERSION}"))
        .stdout(io::stderr())
        .read()?;
    installed()?.context("the installation holds no tofu")
}
