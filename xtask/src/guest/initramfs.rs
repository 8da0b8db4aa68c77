//! The guest's whole system: BusyBox, Dropbear, QEMU's agent, a few drivers and the scripts in `xtask/guest`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::kernel::Kernel;
use super::tools;
use crate::process::Run;

/// Each script's path in the guest, and its text.
pub const SCRIPTS: [(&str, &str); 6] = [
    ("init", include_str!("../../guest/init.sh")),
    ("bin/keep-home", include_str!("../../guest/keep-home.sh")),
    ("bin/on-event", include_str!("../../guest/on-event.sh")),
    (
        "bin/read-context",
        include_str!("../../guest/read-context.sh"),
    ),
    (
        "bin/set-addresses",
        include_str!("../../guest/set-addresses.sh"),
    ),
    (
        "etc/acpi/PWRF/00000080",
        include_str!("../../guest/power-button.sh"),
    ),
];

const MODULES: [&str; 17] = [
    "button",
    "evdev",
    "virtio_pci",
    // The context CD is SATA on a q35 machine, and IDE on the older kind.
    "ahci",
    "ata_piix",
    "sr_mod",
    "isofs",
    "virtio_scsi",
    "sd_mod",
    "virtio_blk",
    "virtio_net",
    "e1000",
    "virtio_balloon",
    // For the agent.
    "virtio_console",
    // For the boot disk's own file system.
    "vfat",
    "nls_ascii",
    "nls_cp437",
];

const FOLDERS: [&str; 7] = ["dev", "modules", "proc", "run", "sys", "tmp", "var/run"];

/// Returns the archive, which is not compressed: an emulated CPU reads faster than it unpacks.
pub fn build(scratch: &Path, kernel: &Kernel, public_key: &Path) -> Result<PathBuf> {
    let root = scratch.join("root");
    let put = |path: &str, bytes: &[u8]| {
        let path = root.join(path.trim_start_matches('/'));
        fs::create_dir_all(path.parent().unwrap_or(&root))?;
        fs::write(path, bytes)
    };
    for folder in FOLDERS {
        fs::create_dir_all(root.join(folder))?;
    }
    for (path, text) in SCRIPTS {
        put(path, text.as_bytes())?;
    }
    for program in ["busybox", "dropbear", "qemu-ga"] {
        put(&format!("bin/{program}"), &fs::read(tools::path(program)?)?)?;
    }
    let dynamic = [tools::path("dropbear")?, tools::path("qemu-ga")?];
    let libraries = tools::command("ldd")?.args(dynamic).read()?;
    for library in libraries
        .split_whitespace()
        .filter(|word| word.starts_with('/') && !word.ends_with(':'))
    {
        put(library, &fs::read(library)?)?;
    }

    let modules = kernel.copy_modules(&MODULES, &root.join("modules"))?;
    let lines = modules.iter().map(|name| match name.as_str() {
        // The host must be free to swap the CD at any time.
        "cdrom" => "/modules/cdrom.ko lockdoor=0 autoclose=0\n".to_owned(),
        name => format!("/modules/{name}.ko\n"),
    });
    put("etc/modules", String::from_iter(lines).as_bytes())?;

    put("etc/passwd", b"root:x:0:0::/root:/bin/sh\n")?;
    put("root/.ssh/authorized_keys", &fs::read(public_key)?)?;
    (tools::command("dropbearkey")?.args(["-t", "ed25519", "-f"]))
        .arg(root.join("etc/host-key"))
        .read()?;

    let archive = scratch.join("initramfs");
    Command::new("chmod").args(["-R", "755"]).arg(&root).run()?;
    (Command::new("sh").current_dir(&root))
        .args(["-c", r#"find . | "$0" cpio -o -H newc -R 0:0 >"$1""#])
        .args([&tools::path("busybox")?, &archive])
        .run()?;
    Ok(archive)
}
