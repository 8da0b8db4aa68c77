//! The system's programs that the image is made with.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use this_machine::on_path;

pub const BOOT_CODE: &str = "/usr/lib/SYSLINUX/mbr.bin";

/// Each program, and the Debian package that has it.
const TOOLS: [(&str, &str); 15] = [
    ("apt-cache", "apt"),
    ("apt-get", "apt"),
    ("busybox", "busybox-static"),
    ("dpkg-deb", "dpkg"),
    ("dropbear", "dropbear-bin"),
    ("dropbearkey", "dropbear-bin"),
    ("ldd", "libc-bin"),
    ("mcopy", "mtools"),
    ("mformat", "mtools"),
    ("modinfo", "kmod"),
    ("objcopy", "binutils"),
    ("qemu-ga", "qemu-guest-agent"),
    ("qemu-img", "qemu-utils"),
    ("ssh-keygen", "openssh-client"),
    ("syslinux", "syslinux"),
];

/// Names all that is missing at once.
pub fn check() -> Result<()> {
    ensure!(
        cfg!(all(target_os = "linux", target_arch = "x86_64")),
        "the guest's image can only be built on Debian for amd64"
    );
    let missing = TOOLS.iter().filter(|(program, _)| path(program).is_err());
    let mut packages = BTreeSet::from_iter(missing.map(|(_, package)| *package));
    // The package `busybox` has a smaller program of the same name.
    if path("busybox").is_ok_and(|busybox| is_dynamic(&busybox)) {
        packages.insert("busybox-static");
    }
    if !Path::new(BOOT_CODE).is_file() {
        packages.insert("syslinux");
    }
    ensure!(
        packages.is_empty(),
        "the guest's image needs more Debian packages: apt-get install {}",
        Vec::from_iter(packages).join(" ")
    );
    Ok(())
}

pub fn command(program: &str) -> Result<Command> {
    path(program).map(Command::new)
}

/// An ordinary user's PATH lacks the `sbin` folders.
pub fn path(program: &str) -> Result<PathBuf> {
    let others = ["/usr/sbin", "/sbin"].map(|folder| Path::new(folder).join(program));
    (on_path(program).or_else(|| others.into_iter().find(|path| path.is_file())))
        .with_context(|| format!("there is no {program}"))
}

fn is_dynamic(program: &Path) -> bool {
    let ldd = Command::new("ldd").arg(program).output();
    ldd.is_ok_and(|output| output.status.success())
}
