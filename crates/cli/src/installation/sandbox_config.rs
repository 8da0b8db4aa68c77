//! A CLI configuration that makes Terraform and OpenTofu use this binary, without a network.
//!
//! A development override runs the binary whatever the lock file says, and without `init`. But
//! `init` still wants to install the provider, so a mirror offers it too.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use tempfile::TempDir;
use this_machine::platform;

use super::cli_config::{quote, quote_list, quote_path};
use super::{CliConfig, Machine, Package, Sources, Version, entries};

/// The configuration and its mirror, which are removed when this is dropped.
pub struct SandboxConfig(TempDir);

impl SandboxConfig {
    pub fn create(sources: Sources, other_versions: &[Version]) -> io::Result<Self> {
        let config = Self(TempDir::with_prefix("opennebula-sandbox")?);
        let mirror = config.0.path().join("mirror");
        let (mut overrides, addresses) = (String::new(), sources.addresses());
        let mut versions = BTreeSet::from([Version::ours()]);
        versions.extend(other_versions);
        for address in &addresses {
            for version in &versions {
                let package = Package::at(&mirror, address, *version);
                fs::create_dir_all(&package.path)?;
                provider_package::link(&env::current_exe()?, &platform(), &package.path)?;
            }
            let package = Package::at(&mirror, address, Version::ours());
            overrides += &format!("    {} = {}\n", quote(address), quote_path(&package.path));
        }
        let ours = format!(
            "  dev_overrides {{\n{overrides}  }}\n  filesystem_mirror {{\n    path = {}\n    include = {}\n  }}\n",
            quote_path(&mirror),
            quote_list(&addresses)
        );
        // A container's user may have no home, and the sandbox needs none.
        let machine = Machine::with_home(env::home_dir().unwrap_or_default(), sources);
        let text = merge(&machine.config_in_effect(), &ours, &addresses, || {
            default_methods(&machine)
        });
        fs::write(config.path(), text)?;
        Ok(config)
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("config.tfrc")
    }
}

/// What the tools do when told nothing: local plugin folders, and the registry for the rest.
fn default_methods(machine: &Machine) -> String {
    let subfolders = |folder: PathBuf| entries(&folder).filter(|path| path.is_dir());
    let own = Path::new("terraform.d/plugins").to_owned();
    let folders = [own].into_iter().chain(machine.mirrors());
    let mut methods = String::new();
    let mut local = Vec::new();
    for folder in folders.filter(|folder| folder.is_dir()) {
        let path = quote_path(&folder);
        methods += &format!("  filesystem_mirror {{\n    path = {path}\n  }}\n");
        let hosts = subfolders(folder.clone());
        let providers = hosts.flat_map(subfolders).flat_map(subfolders);
        local.extend(providers.filter_map(|provider| {
            let address = provider.strip_prefix(&folder).ok()?.to_str()?;
            Some(address.replace('\\', "/"))
        }));
    }
    methods + &format!("  direct {{\n    exclude = {}\n  }}\n", quote_list(&local))
}

/// Adds `ours` to the user's configuration, and keeps every other method away from this provider.
pub fn merge(
    users: &CliConfig,
    ours: &str,
    addresses: &[String],
    default_methods: impl FnOnce() -> String,
) -> String {
    if !users.methods().is_empty() {
        return put_first(ours, addresses, users);
    }
    let methods = put_first(ours, addresses, &CliConfig::parse(&default_methods()));
    match users.installation() {
        // It holds overrides alone, and there can be only one such block.
        Some(block) => {
            let (before, after) = users.text().split_at(block.body.end);
            format!("{before}\n{methods}{after}")
        }
        None => format!("{}\nprovider_installation {{\n{methods}}}\n", users.text()),
    }
}

/// Puts `ours` before the first method, and this provider in each method's `exclude`.
fn put_first(ours: &str, addresses: &[String], config: &CliConfig) -> String {
    // In this language a repeated list is appended to.
    let exclude = format!("\n    exclude = {}\n", quote_list(addresses));
    let (methods, mut text) = (config.methods(), config.text().to_owned());
    for method in methods.iter().rev() {
        text.insert_str(method.body.start, &exclude);
    }
    if let Some(first) = methods.first() {
        text.insert_str(first.start, &format!("\n{ours}"));
    }
    text
}
