//! Asking Cargo to build, and where it put things: the target folder can be anywhere.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::process::Run;

pub const PROVIDER: &str = "terraform-provider-opennebula";

pub fn workspace() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

pub fn command() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    // These describe this crate, and would rerun the build scripts that watch them.
    cargo.without(&["CARGO_PKG_", "CARGO_MANIFEST_"]);
    cargo.current_dir(workspace());
    cargo
}

pub fn target_folder() -> Result<PathBuf> {
    let arguments = ["metadata", "--no-deps", "--format-version=1"];
    let metadata: Value = serde_json::from_str(&command().args(arguments).read()?)?;
    let folder = metadata["target_directory"].as_str();
    Ok(folder.context("Cargo names no target folder")?.into())
}

/// Builds the provider in a Cargo profile and returns its path.
pub fn build_provider(profile: &str) -> Result<PathBuf> {
    program_built_by(command().args(["build", "--profile", profile]), PROVIDER)
}

/// Runs a `cargo build` for a package, and returns the path of its program.
pub fn program_built_by(build: &mut Command, package: &str) -> Result<PathBuf> {
    build
        .args(["--package", package])
        .arg("--message-format=json-render-diagnostics")
        .read()?
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|message| message["target"]["name"] == package)
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .with_context(|| format!("Cargo did not build {package}"))
}
