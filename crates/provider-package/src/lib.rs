//! What the provider's package holds, and mirrors of it.
//!
//! A lock file has a hash over all of a package's files. So a zip, a mirror and `install` must
//! give the very same ones, and they all take them from here.

mod mirror;
mod source;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

pub use mirror::write_mirror;
pub use source::Source;

const PROGRAM: &str = "terraform-provider-opennebula";
const VERSION: &str = env!("CARGO_PKG_VERSION");
const LICENSE: &str = "LICENSE";
const LICENSE_TEXT: &[u8] = include_bytes!("../../../LICENSE");

/// The files of one platform's package, by name.
pub struct Contents(BTreeMap<String, Vec<u8>>);

impl Contents {
    /// The package of a binary for a platform such as `linux_amd64`.
    pub fn of(binary: &Path, platform: &str) -> io::Result<Self> {
        Ok(Self(BTreeMap::from([
            (binary_name(platform), fs::read(binary)?),
            (LICENSE.to_owned(), LICENSE_TEXT.to_vec()),
        ])))
    }

    fn of_zip(zip: &Path) -> io::Result<Self> {
        let (mut archive, mut files) = (ZipArchive::new(File::open(zip)?)?, BTreeMap::new());
        for index in 0..archive.len() {
            let (mut file, mut bytes) = (archive.by_index(index)?, Vec::new());
            file.read_to_end(&mut bytes)?;
            files.insert(file.name().to_owned(), bytes);
        }
        Ok(Self(files))
    }

    /// What a lock file has for it, which starts with `h1:`.
    pub fn hash(&self) -> String {
        let line = |(name, bytes): (_, &Vec<u8>)| format!("{}  {name}\n", sha256(bytes));
        let lines: String = self.0.iter().map(line).collect();
        let sum = digest(&SHA256, lines.as_bytes());
        format!("h1:{}", BASE64_STANDARD.encode(sum))
    }

    /// Writes the files into a folder that exists.
    pub fn unpack(&self, folder: &Path) -> io::Result<()> {
        for (name, bytes) in &self.0 {
            let mut options = File::options();
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode(name));
            let mut file = options
                .write(true)
                .create_new(true)
                .open(folder.join(name))?;
            file.write_all(bytes)?;
        }
        Ok(())
    }

    /// Writes the release's zip into a folder. It holds no date, so the same binary always gives the same zip.
    pub fn pack(&self, folder: &Path, platform: &str, method: CompressionMethod) -> io::Result<()> {
        let mut zip = ZipWriter::new(File::create(zip_path(folder, platform))?);
        let options = SimpleFileOptions::default().compression_method(method);
        for (name, bytes) in &self.0 {
            zip.start_file(name, options.unix_permissions(mode(name)))?;
            zip.write_all(bytes)?;
        }
        zip.finish()?.flush()
    }
}

/// Makes an empty folder the package of a binary, with a link to that where the system has them.
pub fn link(binary: &Path, platform: &str, folder: &Path) -> io::Result<()> {
    #[cfg(unix)]
    std::os::unix::fs::symlink(binary, folder.join(binary_name(platform)))?;
    #[cfg(windows)]
    fs::copy(binary, folder.join(binary_name(platform)))?;
    fs::write(folder.join(LICENSE), LICENSE_TEXT)
}

/// It is the same whatever version the package is offered as.
fn binary_name(platform: &str) -> String {
    match platform.starts_with("windows") {
        true => format!("{PROGRAM}_v{VERSION}.exe"),
        false => format!("{PROGRAM}_v{VERSION}"),
    }
}

/// Where a platform's zip is in a release's folder.
pub fn zip_path(folder: &Path, platform: &str) -> PathBuf {
    folder.join(zip_name(VERSION, platform))
}

fn zip_name(version: &str, platform: &str) -> String {
    format!("{PROGRAM}_{version}_{platform}.zip")
}

fn mode(name: &str) -> u32 {
    if name == LICENSE { 0o644 } else { 0o755 }
}

fn sha256(bytes: &[u8]) -> String {
    let sum = digest(&SHA256, bytes);
    sum.as_ref().iter().map(|it| format!("{it:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zip_has_an_executable_binary_under_its_platforms_name() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let (folder, binary) = (folder.path(), folder.path().join("binary"));
        fs::write(&binary, "a program")?;
        for (platform, suffix) in [("linux_arm64", ""), ("windows_amd64", ".exe")] {
            let contents = Contents::of(&binary, platform)?;
            contents.pack(folder, platform, CompressionMethod::Deflated)?;
            let path = zip_path(folder, platform);
            assert_eq!(Contents::of_zip(&path)?.hash(), contents.hash());
            let mut zip = ZipArchive::new(File::open(path)?)?;
            let file = zip.by_name(&format!("{PROGRAM}_v{VERSION}{suffix}"))?;
            assert_eq!(file.unix_mode().map(|mode| mode & 0o777), Some(0o755));
            assert_eq!(io::read_to_string(file)?, "a program");
        }
        Ok(())
    }
}
