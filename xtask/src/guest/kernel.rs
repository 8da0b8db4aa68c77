//! Debian's generic kernel. The one for clouds has no driver for the context CD.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::tools;
use crate::process::Run;

const PACKAGE: &str = "linux-image-amd64";

/// An unpacked kernel package.
pub struct Kernel {
    files: BTreeMap<String, PathBuf>,
}

impl Kernel {
    /// Downloads it unless `cache` has it.
    pub fn obtain(cache: &Path) -> Result<Self> {
        let folder = cache.join("kernel");
        if !folder.is_dir() {
            download(cache, &folder)
                .with_context(|| format!("cannot get {PACKAGE}; has `apt-get update` run?"))?;
        }
        let mut files = BTreeMap::new();
        index(&folder, &mut files)?;
        Ok(Self { files })
    }

    pub fn image(&self) -> Result<PathBuf> {
        let image = (self.files.iter()).find(|(name, _)| name.starts_with("vmlinuz"));
        Ok(image.context("the package has no kernel")?.1.clone())
    }

    /// Writes these modules and those they need into `folder`, and names them in the order to load.
    pub fn copy_modules(&self, names: &[&str], folder: &Path) -> Result<Vec<String>> {
        let mut order = Vec::new();
        for name in names {
            self.copy_module(name, folder, &mut order)?;
        }
        Ok(order)
    }

    fn copy_module(&self, name: &str, folder: &Path, order: &mut Vec<String>) -> Result<()> {
        let name = name.replace('-', "_");
        let copy = folder.join(format!("{name}.ko"));
        if order.contains(&name) {
            return Ok(());
        } else if let Some(plain) = self.files.get(&format!("{name}.ko")) {
            fs::copy(plain, &copy)?;
        } else if let Some(packed) = self.files.get(&format!("{name}.ko.xz")) {
            let mut unpack = tools::command("busybox")?;
            (unpack
                .arg("xzcat")
                .arg(packed)
                .stdout(fs::File::create(&copy)?))
            .read()?;
        } else {
            // It is built in.
            return Ok(());
        }
        let mut modinfo = tools::command("modinfo")?;
        let needs = modinfo.args(["-F", "depends"]).arg(&copy).read()?;
        for need in needs.trim().split_terminator(',') {
            self.copy_module(need, folder, order)?;
        }
        // This drops the signature too. An emulated CPU is slow to check either.
        let mut objcopy = tools::command("objcopy")?;
        objcopy.arg("--remove-section=.BTF").arg(&copy).run()?;
        order.push(name);
        Ok(())
    }
}

fn download(cache: &Path, folder: &Path) -> Result<()> {
    let needs = (tools::command("apt-cache")?.env("LC_ALL", "C"))
        .args(["depends", PACKAGE])
        .read()?;
    let mut needs = needs
        .lines()
        .filter_map(|line| line.trim().strip_prefix("Depends: "));
    let package = needs.find(|name| name.starts_with("linux-image-"));
    let scratch = TempDir::new_in(cache)?;
    // The standard output is kept for the variables.
    (tools::command("apt-get")?.current_dir(&scratch))
        .args(["download", package.context("it names no kernel")?])
        .read()?;
    let archive = fs::read_dir(&scratch)?.next().context("nothing came")??;
    let unpacked = scratch.path().join("unpacked");
    (tools::command("dpkg-deb")?.arg("--extract"))
        .args([&archive.path(), &unpacked])
        .run()?;
    Ok(fs::rename(unpacked, folder)?)
}

/// By file name, with `_` for `-`, since modules go by both.
fn index(folder: &Path, files: &mut BTreeMap<String, PathBuf>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            index(&entry.path(), files)?;
        } else {
            let name = entry.file_name().to_string_lossy().replace('-', "_");
            files.insert(name, entry.path());
        }
    }
    Ok(())
}
