//! The Cluster API provider: what its tests need, and its release.

use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use this_machine::on_path;

use crate::dist::{self, VERSION};
use crate::process::Run;
use crate::{cargo, install, oci};

const PACKAGE: &str = "cluster-api-provider-opennebula";

/// The variable that names a folder with kube-apiserver and etcd.
pub const ASSETS: &str = "KUBEBUILDER_ASSETS";
/// Starts the path of each test that needs them.
pub const KUBERNETES: &str = "kubernetes::";
/// Starts the path of each test that needs CAPONE's program.
pub const WITH_CAPONE: &str = "kubernetes::capone::";
/// Starts the path of each test that boots a real guest.
pub const WITH_GUEST: &str = "kubernetes::guest::";

/// Where Debian, Red Hat and macOS keep their certificate authorities.
const BUNDLES: [&str; 3] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/cert.pem",
];

pub fn assets() -> Result<PathBuf> {
    match env::var_os(ASSETS) {
        Some(given) => Ok(path::absolute(given)?),
        None => {
            let installed = install::KUBERNETES.install();
            Ok(installed
                .context(format!("{ASSETS} is not set"))?
                .with_file_name(""))
        }
    }
}

/// Writes an image for each Linux platform, and clusterctl's files. False if there is no such platform.
pub fn release(platforms: &[String], folder: &Path) -> Result<bool> {
    let (name, mut components) = (format!("localhost/{PACKAGE}:v{VERSION}"), None);
    for platform in platforms {
        let Some(architecture) = platform.strip_prefix("linux_") else {
            continue;
        };
        let binary = dist::build(PACKAGE, platform)?;
        let license = cargo::workspace().join("LICENSE");
        let archive = folder.join(format!("{PACKAGE}_{VERSION}_{platform}.oci.tar"));
        let image = oci::archive(
            &name,
            architecture,
            &fs::read(&binary)?,
            &fs::read(license)?,
            &authorities()?,
        )?;
        fs::write(&archive, image)?;
        check_image(&archive)?;
        if *platform == this_machine::platform() {
            components = Some(Command::new(binary));
        } else if components.is_none() {
            let run = components.insert(cargo::command());
            run.args(["run", "--quiet", "--package", PACKAGE, "--"]);
        }
    }
    let Some(mut components) = components else {
        return Ok(false);
    };
    let components = components.args(["components", "--image", &name]).read()?;
    fs::write(folder.join("infrastructure-components.yaml"), components)?;
    write_templates(folder)?;
    println!("clusterctl's files are in {}", folder.display());
    Ok(true)
}

/// The certificate authorities that this machine trusts, for the image to trust too.
fn authorities() -> Result<Vec<u8>> {
    let usual = BUNDLES.into_iter().find(|it| Path::new(it).is_file());
    let path = env::var_os("SSL_CERT_FILE").or(usual.map(Into::into));
    let path = path.context("set SSL_CERT_FILE to the authorities that the image is to trust")?;
    fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
}

/// Copying an image has skopeo parse all of it, and compare each digest.
fn check_image(archive: &Path) -> Result<()> {
    let skopeo = match (on_path("skopeo"), on_path("micromamba")) {
        (Some(skopeo), _) => skopeo,
        (None, Some(_)) => install::SKOPEO.install()?,
        (None, None) => {
            println!("{}: not checked, for want of skopeo", archive.display());
            return Ok(());
        }
    };
    let copy = tempfile::tempdir()?;
    Command::new(skopeo)
        .args(["--insecure-policy", "copy", "--quiet", "--dest-decompress"])
        .arg(format!("oci-archive:{}", archive.display()))
        .arg(format!("dir:{}", copy.path().display()))
        .run()?;
    println!("{}: checked with skopeo", archive.display());
    Ok(())
}

fn write_templates(folder: &Path) -> Result<()> {
    let config = cargo::workspace().join("crates/cluster-api/config");
    fs::copy(config.join("metadata.yaml"), folder.join("metadata.yaml"))?;
    let read = |name| fs::read_to_string(config.join("templates").join(name));
    for name in ["cluster-template.yaml", "cluster-template-topology.yaml"] {
        fs::write(
            folder.join(name),
            read(name)? + "---\n" + &read("common.yaml")?,
        )?;
    }
    let class = "clusterclass-opennebula.yaml";
    Ok(fs::write(folder.join(class), read(class)?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// clusterctl refuses a version whose series is not listed.
    #[test]
    fn the_metadata_lists_this_release_series() -> Result<()> {
        let folder = tempfile::tempdir()?;
        write_templates(folder.path())?;
        let (major, minor) = (
            env!("CARGO_PKG_VERSION_MAJOR"),
            env!("CARGO_PKG_VERSION_MINOR"),
        );
        let metadata = fs::read_to_string(folder.path().join("metadata.yaml"))?;
        let series = format!("- major: {major}\n    minor: {minor}\n");
        assert!(
            metadata.contains(&series),
            "add {series} to crates/cluster-api/config/metadata.yaml"
        );
        Ok(())
    }
}
