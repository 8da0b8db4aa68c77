//! The Packer plugin: what its tests need, its benchmark, and its release.

use std::env;
use std::fs::{self, File};
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::dist::{self, PLATFORMS, VERSION};
use crate::process::Run;
use crate::{cargo, install};

const PACKAGE: &str = "packer-plugin-opennebula";
/// The version of Packer's protocol, which is a part of each file's name.
const API: &str = "x5.0";

/// The variable that names the `bin` folder of Packer, OpenSSH and nss_wrapper.
pub const TOOLS: &str = "PACKER_TOOLS";

pub fn tools() -> Result<PathBuf> {
    match env::var_os(TOOLS) {
        Some(given) => Ok(path::absolute(given)?),
        None => Ok(install::PACKER.install()?.with_file_name("")),
    }
}

/// `cargo xtask bench-packer`.
pub fn bench() -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "this benchmark needs Linux");
    let plugin = dist::build(PACKAGE, &this_machine::platform())?;
    let mut test = cargo::command();
    test.env("PACKER_TEST_PLUGIN", plugin);
    test.args(["test", "--package", PACKAGE, "--test", "packer"]);
    test.args(["--", "--ignored", "--nocapture", "benchmark::"]);
    test.env(TOOLS, tools()?).run()
}

/// Writes a zip for each platform, and the checksums of all that are there, as `packer init` wants them.
pub fn release(platforms: &[String], folder: &Path) -> Result<()> {
    for platform in platforms {
        let zip = pack(&dist::build(PACKAGE, platform)?, platform, folder)?;
        if *platform == this_machine::platform() {
            check(&zip)?;
        }
    }
    list(folder)
}

fn stem(platform: &str) -> String {
    format!("{PACKAGE}_v{VERSION}_{API}_{platform}")
}

fn pack(binary: &Path, platform: &str, folder: &Path) -> Result<PathBuf> {
    let path = folder.join(stem(platform) + ".zip");
    dist::write_zip(&path, &stem(platform), binary, platform)?;
    Ok(path)
}

fn list(folder: &Path) -> Result<()> {
    let mut names = Vec::from(PLATFORMS.map(|(platform, _)| stem(platform) + ".zip"));
    names.retain(|name| folder.join(name).is_file());
    if !names.is_empty() {
        let path = folder.join(format!("{PACKAGE}_v{VERSION}_SHA256SUMS"));
        fs::write(&path, dist::checksums(folder, names)?)?;
        print!("{}:\n{}", path.display(), fs::read_to_string(&path)?);
    }
    Ok(())
}

/// Packer names what it installs by asking it, and that must be the name in the zip.
fn check(zip: &Path) -> Result<()> {
    let Some(packer) = install::PACKER
        .installed()?
        .or(this_machine::on_path("packer"))
    else {
        println!("{}: not checked, for want of packer", zip.display());
        return Ok(());
    };
    let folder = tempfile::tempdir()?;
    let (folder, name) = (
        folder.path(),
        this_machine::executable(&stem(&this_machine::platform())),
    );
    zip::ZipArchive::new(File::open(zip)?)?.extract(folder)?;
    (Command::new(packer).current_dir(folder))
        .args(["plugins", "install", "--path"])
        .arg(folder.join(&name))
        .arg("example.com/local/opennebula")
        .env("CHECKPOINT_DISABLE", "1")
        .env("PACKER_PLUGIN_PATH", folder)
        .read()?;
    (folder
        .join("example.com/local/opennebula")
        .join(name)
        .metadata())
    .context("Packer installed the plugin under another name")?;
    println!("{}: installed by Packer", zip.display());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_has_the_names_that_packer_looks_for() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let (folder, binary) = (folder.path(), folder.path().join("binary"));
        fs::write(&binary, "a program")?;
        let zip = pack(&binary, "windows_amd64", folder)?;
        list(folder)?;
        let stem = format!("packer-plugin-opennebula_v{VERSION}_x5.0_windows_amd64");
        zip::ZipArchive::new(File::open(zip)?)?.by_name(&format!("{stem}.exe"))?;
        let sums = format!("packer-plugin-opennebula_v{VERSION}_SHA256SUMS");
        assert!(fs::read_to_string(folder.join(sums))?.ends_with(&format!("  {stem}.zip\n")));
        Ok(())
    }
}
