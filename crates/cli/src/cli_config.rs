//! A CLI configuration that makes Terraform and OpenTofu use this binary, without a network.
//!
//! A development override runs the binary whatever the lock file says, and without `init`. But
//! `init` still wants to install the provider, so a mirror offers it too.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use tempfile::TempDir;

use crate::installation::{addresses, platform};

const METHODS: [&str; 4] = [
    "direct",
    "filesystem_mirror",
    "network_mirror",
    "oci_mirror",
];

/// The configuration and its mirror, which are removed when this is dropped.
pub struct CliConfig(TempDir);

impl CliConfig {
    pub fn create() -> io::Result<Self> {
        let config = Self(TempDir::with_prefix("opennebula-sandbox")?);
        let mirror = config.0.path().join("mirror");
        let mut overrides = String::new();
        for address in addresses() {
            let package = install(&mirror.join(&address))?;
            overrides += &format!("    {address:?} = {package:?}\n");
        }
        let ours = format!(
            "  dev_overrides {{\n{overrides}  }}\n  filesystem_mirror {{\n    path = {mirror:?}\n    include = {:?}\n  }}\n",
            addresses()
        );
        let text = merge(&users_config().unwrap_or_default(), &ours, default_methods);
        fs::write(config.path(), text)?;
        Ok(config)
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("config.tfrc")
    }
}

/// Puts this binary in a provider's folder of a mirror, and returns the folder that it is in.
fn install(provider: &Path) -> io::Result<PathBuf> {
    let version = env!("CARGO_PKG_VERSION");
    let package = provider.join(version).join(platform());
    fs::create_dir_all(&package)?;
    let name = env!("CARGO_PKG_NAME");
    let binary = package.join(format!("{name}_v{version}{}", env::consts::EXE_SUFFIX));
    #[cfg(unix)]
    std::os::unix::fs::symlink(env::current_exe()?, binary)?;
    #[cfg(windows)]
    fs::copy(env::current_exe()?, binary)?;
    Ok(package)
}

/// The file that ours displaces, with the user's credentials and mirrors.
fn users_config() -> Option<String> {
    let chosen = env::var_os("TF_CLI_CONFIG_FILE").filter(|path| !path.is_empty());
    if let Some(path) = chosen {
        return fs::read_to_string(path).ok();
    }
    let (folder, names) = if cfg!(windows) {
        (env::var_os("APPDATA")?.into(), ["tofu.rc", "terraform.rc"])
    } else {
        (env::home_dir()?, [".tofurc", ".terraformrc"])
    };
    let read = |name| fs::read_to_string(folder.join(name)).ok();
    names.into_iter().find_map(read)
}

/// What the tools do when told nothing: local plugin folders, and the registry for the rest.
fn default_methods() -> String {
    let home = env::home_dir().unwrap_or_default();
    let folders = [
        PathBuf::from("terraform.d/plugins"),
        home.join(".terraform.d/plugins"),
        home.join(".local/share/terraform/plugins"),
    ];
    let mut methods = String::new();
    let mut local = Vec::new();
    for folder in folders.iter().filter(|folder| folder.is_dir()) {
        methods += &format!("  filesystem_mirror {{\n    path = {folder:?}\n  }}\n");
        let hosts = subfolders(folder);
        let providers = hosts.flat_map(subfolders).flat_map(subfolders);
        local.extend(providers.filter_map(|provider| {
            let address = provider.strip_prefix(folder).ok()?.to_str()?;
            Some(address.replace('\\', "/"))
        }));
    }
    methods + &format!("  direct {{\n    exclude = {local:?}\n  }}\n")
}

fn subfolders<P: AsRef<Path>>(folder: P) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|p| p.is_dir())
}

/// Adds `ours` to the user's configuration, and keeps every other method away from this provider.
///
/// This goes by lines, since the file is in the first HCL, which today's parsers do not read. In
/// that language a repeated list is appended to.
pub fn merge(users: &str, ours: &str, default_methods: impl FnOnce() -> String) -> String {
    let opens = |line: &str, names: &[&str]| {
        (line.split_once('{')).is_some_and(|(name, _)| names.contains(&name.trim()))
    };
    let mut text = users.to_owned();
    if !users.lines().any(|line| opens(line, &METHODS)) {
        let (start, methods) = ("provider_installation", default_methods());
        text = match users.lines().any(|line| opens(line, &[start])) {
            // It holds overrides alone, and there can be only one such block.
            true => format!("{start} {{\n{methods}}}\n"),
            false => format!("{users}\n{start} {{\n{methods}}}\n"),
        };
    }
    let exclude = format!("{{\n    exclude = {:?}\n", addresses());
    let mut ours = Some(ours);
    let mut merged = String::new();
    for line in text.split_inclusive('\n') {
        if opens(line, &METHODS) {
            merged += ours.take().unwrap_or_default();
            merged += &line.replacen('{', &exclude, 1);
        } else {
            merged += line;
        }
    }
    merged
}
