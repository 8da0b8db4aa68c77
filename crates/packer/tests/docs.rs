//! Keeps the reference page fresh, which `cargo xtask docs` writes, and the layers apart.
#![cfg(test)]

use std::path::Path;
use std::process::Command;
use std::{env, fs};

const CRATE: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn the_packer_reference_is_current() {
    let mut plugin = Command::new(env!("CARGO_BIN_EXE_packer-plugin-opennebula"));
    let page = String::from_utf8(plugin.arg("reference").output().unwrap().stdout).unwrap();
    assert!(!page.contains(") \n"), "an argument has no description");
    let path = Path::new(CRATE).join("../../docs/guides/packer-reference.md");
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &page).unwrap();
    }
    let written = fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    assert!(written == page, "run `cargo xtask docs`");
}

#[test]
fn the_protocol_and_ssh_know_nothing_of_the_cloud() {
    for folder in ["src/protocol", "src/ssh"] {
        for file in fs::read_dir(Path::new(CRATE).join(folder)).unwrap() {
            let path = file.unwrap().path();
            let text = fs::read_to_string(&path).unwrap().to_lowercase();
            let text = text.replace("crate::protocol", "");
            let knows = text.contains("opennebula") || text.contains("crate::");
            assert!(!knows, "{}", path.display());
        }
    }
}
