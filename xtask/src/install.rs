//! Installing the pinned OpenTofu under the target folder.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use crate::cargo;
use crate::process::{Run, executable, on_path, platform};

const VERSION: &str = "1.11.5";
const RELEASES: &str = "https://github.com/opentofu/opentofu/releases/download";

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

pub fn install() -> Result<PathBuf> {
    let prefix = prefix()?;
    eprintln!("Installing OpenTofu {VERSION} in {}", prefix.display());
    let conda = ["micromamba", "mamba", "conda"]
        .into_iter()
        .find_map(on_path);
    let has_it = conda.is_some_and(|conda| {
        from_conda(&conda, &prefix)
            .inspect_err(|error| eprintln!("{error:#}; trying OpenTofu's release instead"))
            .is_ok()
    });
    if !has_it {
        from_release(&format!("{RELEASES}/v{VERSION}"), &prefix)
            .context("cannot install OpenTofu; put tofu or terraform on PATH")?;
    }
    installed()?.context("the installation holds no tofu")
}

fn from_conda(conda: &Path, prefix: &Path) -> Result<()> {
    // Conda refuses the folder that an interrupted attempt leaves.
    if prefix.exists() {
        fs::remove_dir_all(prefix)?;
    }
    Command::new(conda)
        .args(["create", "--yes", "--quiet", "--override-channels"])
        .args(["--channel", "conda-forge", "--prefix"])
        .arg(prefix)
        .arg(format!("opentofu={VERSION}"))
        .stdout(io::stderr())
        .read()
        .map(drop)
}

fn from_release(release: &str, prefix: &Path) -> Result<()> {
    let bin = prefix.join("bin");
    fs::create_dir_all(&bin)?;
    let scratch = tempfile::tempdir_in(prefix)?;
    let download = |name: &str| -> Result<Vec<u8>> {
        Command::new("curl")
            .args(["--fail", "--silent", "--show-error", "--location"])
            .args(["--connect-timeout", "20", "--retry", "2", "--output", name])
            .arg(format!("{release}/{name}"))
            .current_dir(&scratch)
            .run()?;
        Ok(fs::read(scratch.path().join(name))?)
    };
    let archive = format!("tofu_{VERSION}_{}.tar.gz", platform());
    let sums = String::from_utf8(download(&format!("tofu_{VERSION}_SHA256SUMS"))?)?;
    let sum = format!("{:x}", Sha256::digest(download(&archive)?));
    ensure!(
        (sums.lines()).any(|line| line.split_whitespace().eq([&sum, &archive])),
        "{archive} does not have the checksum that the release lists"
    );
    let tofu = executable("tofu");
    Command::new("tar")
        .args(["-xzf", &archive, &tofu])
        .current_dir(&scratch)
        .run()?;
    Ok(fs::rename(scratch.path().join(&tofu), bin.join(&tofu))?)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_release_is_installed_only_if_its_checksum_matches() -> Result<()> {
        let release = tempfile::tempdir()?;
        let file = |name: &str| release.path().join(name);
        let archive = format!("tofu_{VERSION}_{}.tar.gz", platform());
        let sums = file(&format!("tofu_{VERSION}_SHA256SUMS"));
        fs::write(file("tofu"), "a program")?;
        let mut tar = Command::new("tar");
        tar.args(["-czf", &archive, "tofu"]).current_dir(&release);
        tar.run()?;
        let url = format!("file://{}", release.path().display());

        fs::write(&sums, format!("{:x}  {archive}\n", Sha256::digest("other")))?;
        assert!(from_release(&url, &file("prefix")).is_err());
        assert!(!file("prefix/bin/tofu").exists());

        let sum = Sha256::digest(fs::read(file(&archive))?);
        fs::write(&sums, format!("{sum:x}  {archive}\n"))?;
        from_release(&url, &file("prefix"))?;
        assert_eq!(fs::read_to_string(file("prefix/bin/tofu"))?, "a program");
        Ok(())
    }
}
