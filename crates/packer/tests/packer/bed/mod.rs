//! What a test runs on: a cloud, an SSH server that stands for the guest, and a folder for Packer.

mod cloud;
mod packer;
mod sshd;

use std::env;
use std::path::{Path, PathBuf};

pub use cloud::{Cloud, PASSWORD};
pub use packer::{Outcome, Packer, Running};
pub use sshd::{Sshd, USER, USERS_PASSWORD};

/// A source that needs no guest.
pub const WITHOUT_SSH: &str = r#"
    source_image { name = "base" }
    image_name   = "golden"
    communicator = "none"
"#;

pub fn tool(name: &str) -> PathBuf {
    let folder = env::var_os("PACKER_TOOLS").expect("run these tests with `cargo xtask test`");
    Path::new(&folder).join(name)
}

/// A template with one source.
pub fn template(source: &str, build: &str) -> String {
    format!(
        "source \"opennebula-image\" \"it\" {{\n{source}\n}}\n\
         build {{\nsources = [\"opennebula-image.it\"]\n{build}\n}}\n"
    )
}

pub fn shell(script: &str) -> String {
    format!("provisioner \"shell\" {{\ninline = [{script:?}]\n}}\n")
}

/// Makes a key pair, and returns the public line.
pub fn make_key(path: &Path, options: &[&str]) -> String {
    let mut keygen = std::process::Command::new(tool("ssh-keygen"));
    keygen.args(["-q", "-C", "own", "-f"]).arg(path);
    if !options.contains(&"-N") {
        keygen.args(["-N", ""]);
    }
    assert!(keygen.args(options).status().unwrap().success());
    std::fs::read_to_string(path.with_extension("pub")).unwrap()
}
