//! This machine's platform and programs. It has no dependencies, so that xtask can share it.

use std::env;
use std::path::PathBuf;

/// The first program of this name on `PATH`.
pub fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(executable(program)))
        .find(|path| path.is_file())
}

/// The name of a program's file.
pub fn executable(program: &str) -> String {
    format!("{program}{}", env::consts::EXE_SUFFIX)
}

/// This machine as Go names it, such as `linux_amd64`.
pub fn platform() -> String {
    let os = match env::consts::OS {
        "macos" => "darwin",
        os => os,
    };
    let arch = match env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        arch => arch,
    };
    format!("{os}_{arch}")
}
