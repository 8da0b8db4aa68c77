//! Installing pinned programs from conda-forge under the target folder.

use std::path::PathBuf;
use std::process::Command;
use std::{fs, io};

use anyhow::{Context, Result};
use this_machine::{executable, on_path};

use crate::cargo;
use crate::process::Run;

pub const TOFU: Package = Package {
    name: "opentofu",
    version: "1.11.5",
    program: "tofu",
    with: &[],
};

pub const KUBERNETES: Package = Package {
    name: "kubernetes-server",
    version: "1.34.3",
    program: "kube-apiserver",
    with: &["etcd"],
};

pub const PACKER: Package = Package {
    name: "packer",
    version: "1.15.1",
    program: "packer",
    with: &["openssh>=10", "nss_wrapper"],
};

pub const SKOPEO: Package = Package {
    name: "skopeo",
    version: "1.22.0",
    program: "skopeo",
    with: &[],
};

pub struct Package {
    name: &'static str,
    version: &'static str,
    program: &'static str,
    /// Other packages for the same folder.
    with: &'static [&'static str],
}

impl Package {
    fn prefix(&self) -> Result<PathBuf> {
        Ok(cargo::target_folder()?.join(format!("tools/{}-{}", self.name, self.version)))
    }

    /// The program that an earlier run installed.
    pub fn installed(&self) -> Result<Option<PathBuf>> {
        let prefix = self.prefix()?;
        // Conda uses the second on Windows.
        let paths =
            ["bin", "Library/bin"].map(|bin| prefix.join(bin).join(executable(self.program)));
        Ok(paths.into_iter().find(|path| path.is_file()))
    }

    /// The path of the program, which is installed unless an earlier run has done that.
    pub fn install(&self) -> Result<PathBuf> {
        if let Some(path) = self.installed()? {
            return Ok(path);
        }
        let Self {
            name,
            version,
            program,
            with,
        } = self;
        let micromamba = on_path("micromamba").with_context(|| {
            format!("there is no {program}, and no micromamba to install it with")
        })?;
        let prefix = self.prefix()?;
        eprintln!("Installing {name} {version} in {}", prefix.display());
        // Micromamba refuses the folder that an interrupted attempt leaves.
        if prefix.exists() {
            fs::remove_dir_all(&prefix)?;
        }
        Command::new(micromamba)
            .args(["create", "--yes", "--quiet", "--override-channels"])
            .args(["--channel", "conda-forge", "--prefix"])
            .arg(prefix)
            .arg(format!("{name}={version}"))
            .args(*with)
            .stdout(io::stderr())
            .read()?;
        self.installed()?
            .with_context(|| format!("the installation holds no {program}"))
    }
}
