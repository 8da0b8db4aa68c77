//! `cargo xtask dist`: a release as the Terraform and OpenTofu registries, clusterctl and Packer want it.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use anyhow::{Context, Result};
use provider_package::{Contents, Source, write_mirror, zip_path};
use sha2::{Digest, Sha256};
use this_machine::platform;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::cargo::{self, PROVIDER};
use crate::process::Run;
use crate::{cluster_api, packer};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
const MANIFEST: &str = "{\"version\": 1, \"metadata\": {\"protocol_versions\": [\"6.0\"]}}\n";
/// Each platform as the registries name it, and as Rust does. Linux has musl, because a static glibc
/// loads the host's modules to resolve a name, and can crash on them.
pub const PLATFORMS: [(&str, &str); 5] = [
    ("linux_amd64", "x86_64-unknown-linux-musl"),
    ("linux_arm64", "aarch64-unknown-linux-musl"),
    ("darwin_amd64", "x86_64-apple-darwin"),
    ("darwin_arm64", "aarch64-apple-darwin"),
    ("windows_amd64", "x86_64-pc-windows-msvc"),
];

/// Build zips, and write the manifest, SHA256SUMS and a mirror for all the zips in target/dist; for Linux,
/// also write the Cluster API provider's image and clusterctl's files; and the Packer plugin's zips
#[derive(clap::Args)]
pub struct Arguments {
    /// What to build; one that is not this machine's needs its Rust target and a C cross compiler
    /// [default: this machine's]
    #[arg(value_parser = PLATFORMS.map(|(platform, _)| platform))]
    platforms: Vec<String>,
    /// Build nothing: the zips are there already
    #[arg(long, conflicts_with = "platforms")]
    no_build: bool,
    /// Sign SHA256SUMS with this key of gpg's
    #[arg(long, value_name = "KEY")]
    sign: Option<String>,
    /// Build only one of the products
    #[arg(long, value_name = "PRODUCT", conflicts_with = "no_build")]
    only: Option<Product>,
    /// The address under which the mirror offers the provider; may be repeated [default: OpenNebula/opennebula]
    #[arg(long = "source", value_name = "ADDRESS")]
    sources: Vec<Source>,
    /// The mirror also offers it as this version, for modules that pin one such as 1.4.1; may be repeated
    #[arg(long = "as", value_name = "VERSION", value_parser = version)]
    other_versions: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Product {
    Terraform,
    ClusterApi,
    Packer,
}

fn version(text: &str) -> Result<String> {
    let numbers: Result<Vec<u32>, _> = text.split('.').map(str::parse).collect();
    match numbers.as_deref() {
        Ok([major, minor, patch]) => Ok(format!("{major}.{minor}.{patch}")),
        _ => anyhow::bail!("a version has three numbers, such as 1.4.1"),
    }
}

pub fn run(arguments: Arguments) -> Result<()> {
    let folder = cargo::target_folder()?.join("dist");
    fs::create_dir_all(&folder)?;
    let mut platforms = arguments.platforms;
    if platforms.is_empty() && !arguments.no_build {
        platforms.push(platform());
    }
    if matches!(arguments.only, None | Some(Product::Packer)) {
        packer::release(&platforms, &folder)?;
        if arguments.only.is_some() {
            return Ok(());
        }
    }
    if arguments.only != Some(Product::Terraform) {
        let has_any = cluster_api::release(&platforms, &folder)?;
        if arguments.only.is_some() {
            anyhow::ensure!(has_any, "the Cluster API provider is only for Linux");
            return Ok(());
        }
    }
    for platform in &platforms {
        pack(&build(PROVIDER, platform)?, platform, &folder)?;
    }
    let sums = list(&folder)?;
    let (mirror, packed) = (folder.join("mirror"), packed_platforms(&folder));
    write_mirror(
        &mirror,
        &folder,
        &packed,
        &arguments.sources,
        &arguments.other_versions,
    )?;
    println!(
        "{} is a mirror for {}.",
        mirror.display(),
        packed.join(", ")
    );
    if let Some(key) = &arguments.sign {
        // The registries take a binary signature, not an armoured one.
        Command::new("gpg")
            .args([
                "--batch",
                "--no-armor",
                "--local-user",
                key,
                "--detach-sign",
            ])
            .arg(&sums)
            .run()?;
    }
    print!("{}:\n{}", sums.display(), fs::read_to_string(&sums)?);
    Ok(())
}

pub fn build(package: &str, platform: &str) -> Result<PathBuf> {
    let known = PLATFORMS.iter().find(|(name, _)| *name == platform);
    let (_, target) = known.with_context(|| format!("there is no release for {platform}"))?;
    let setting = |name| {
        let target = target.to_uppercase().replace('-', "_");
        format!("CARGO_TARGET_{target}_{name}")
    };
    let mut cargo = cargo::command();
    cargo.args(["build", "--release", "--locked", "--target", target]);
    // musl is static by itself, and macOS has no static C library.
    if platform.starts_with("windows") {
        // Either of these would silence the target's flags.
        cargo.without(&["RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS"]);
        let given = env::var(setting("RUSTFLAGS")).unwrap_or_default();
        let flags = format!("{given} -C target-feature=+crt-static");
        cargo.env(setting("RUSTFLAGS"), flags.trim());
    }
    let is_foreign = platform != this_machine::platform();
    if platform.starts_with("linux") && is_foreign && env::var_os(setting("LINKER")).is_none() {
        cargo.env(setting("LINKER"), target.replace("-unknown", "") + "-gcc");
    }
    cargo::program_built_by(&mut cargo, package)
        .with_context(|| format!("cannot build for {target}"))
}

fn pack(binary: &Path, platform: &str, folder: &Path) -> Result<()> {
    Ok(Contents::of(binary, platform)?.pack(folder, platform, CompressionMethod::Deflated)?)
}

fn packed_platforms(folder: &Path) -> Vec<&'static str> {
    let platforms = PLATFORMS.into_iter().map(|(platform, _)| platform);
    platforms
        .filter(|platform| zip_path(folder, platform).is_file())
        .collect()
}

/// The same binary always gives the same zip: it holds no date.
pub fn write_zip(path: &Path, stem: &str, binary: &Path, platform: &str) -> Result<()> {
    let suffix = if platform.starts_with("windows") {
        ".exe"
    } else {
        ""
    };
    let mut zip = ZipWriter::new(File::create(path)?);
    let license = cargo::workspace().join("LICENSE");
    for (name, source, mode) in [
        (format!("{stem}{suffix}"), binary, 0o755),
        ("LICENSE".to_owned(), &license, 0o644),
    ] {
        zip.start_file(name, SimpleFileOptions::default().unix_permissions(mode))?;
        io::copy(&mut File::open(source)?, &mut zip)?;
    }
    Ok(zip.finish()?.flush()?)
}

/// Writes the manifest and the checksums, and returns the path of those.
fn list(folder: &Path) -> Result<PathBuf> {
    let named = |end: &str| format!("{PROVIDER}_{VERSION}_{end}");
    let zips = packed_platforms(folder).into_iter();
    let mut names = Vec::from_iter(zips.map(|platform| named(&format!("{platform}.zip"))));
    anyhow::ensure!(!names.is_empty(), "{} holds no zip", folder.display());
    fs::write(folder.join(named("manifest.json")), MANIFEST)?;
    names.push(named("manifest.json"));
    let sums = checksums(folder, names)?;
    let signature = folder.join(named("SHA256SUMS.sig"));
    if signature.exists() {
        fs::remove_file(signature)?;
    }
    let path = folder.join(named("SHA256SUMS"));
    fs::write(&path, sums)?;
    Ok(path)
}

pub fn checksums(folder: &Path, mut names: Vec<String>) -> Result<String> {
    names.sort();
    let mut sums = String::new();
    for name in names {
        let sum = Sha256::digest(fs::read(folder.join(&name))?);
        sums += &format!("{sum:x}  {name}\n");
    }
    Ok(sums)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_has_the_registries_names_and_checksums() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let (folder, binary) = (folder.path(), folder.path().join("binary"));
        assert!(list(folder).is_err());
        fs::write(&binary, "a program")?;
        pack(&binary, "windows_amd64", folder)?;
        pack(&binary, "linux_arm64", folder)?;

        let sums = fs::read_to_string(list(folder)?)?;
        let ends = ["linux_arm64.zip", "manifest.json", "windows_amd64.zip"];
        let names = ends.map(|end| format!("terraform-provider-opennebula_{VERSION}_{end}"));
        assert_eq!(sums.lines().count(), names.len());
        for (line, name) in sums.lines().zip(&names) {
            let sum = Sha256::digest(fs::read(folder.join(name))?);
            assert_eq!(line, format!("{sum:x}  {name}"));
        }
        Ok(())
    }
}
