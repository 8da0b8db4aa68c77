//! The boot disk: one FAT partition with SYSLINUX, the kernel and the initramfs.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::tools;
use crate::process::Run;

const SECTOR: usize = 512;
const SECTORS_IN_MIB: u32 = 2048;
/// The second MiB stays unused, for the tests to write their stamps in.
const START: u32 = 2 * SECTORS_IN_MIB;
const LENGTH: u32 = 30 * SECTORS_IN_MIB;

const KERNEL_OPTIONS: &[&str] = &[
    "console=ttyS0 quiet",
    // Nothing else tells the kernel that the context CD was swapped.
    "block.events_dfl_poll_msecs=1000",
    // A busy host stalls the emulated CPU, which looks like broken timers.
    "no_timer_check tsc=reliable nowatchdog",
    // The rest saves time.
    "nokaslr mitigations=off cryptomgr.notests ipv6.disable=1 audit=0 edd=off init_on_alloc=0",
    "rodata=off initcall_blacklist=init_blk_tracer",
];

pub fn build(scratch: &Path, kernel: &Path, initramfs: &Path, image: &Path) -> Result<()> {
    let (partition, raw) = (scratch.join("partition"), scratch.join("raw"));
    let menu = scratch.join("menu");
    let options = KERNEL_OPTIONS.join(" ");
    let entry =
        format!("DEFAULT guest\nLABEL guest\nLINUX linux\nINITRD initrd\nAPPEND {options}\n");
    fs::write(&menu, entry)?;

    (tools::command("mformat")?.args(["-C", "-h", "64", "-s", "32", "-c", "32"]))
        .args(["-T", &LENGTH.to_string(), "-H", &START.to_string(), "-i"])
        .arg(&partition)
        .run()?;
    for (file, name) in [
        (kernel, "::linux"),
        (initramfs, "::initrd"),
        (&menu, "::syslinux.cfg"),
    ] {
        (tools::command("mcopy")?.arg("-i").args([&partition, file]))
            .arg(name)
            .run()?;
    }
    (tools::command("syslinux")?.arg("--install").arg(&partition)).run()?;

    let mut disk = boot_record()?;
    disk.resize(START as usize * SECTOR, 0);
    disk.extend(fs::read(&partition)?);
    disk.resize((START + LENGTH) as usize * SECTOR, 0);
    fs::write(&raw, disk)?;
    // Snapshots need qcow2.
    (tools::command("qemu-img")?.args(["convert", "-f", "raw", "-O", "qcow2"]))
        .args([&raw, image])
        .run()
}

fn boot_record() -> Result<Vec<u8>> {
    const TABLE: usize = 446;
    const ACTIVE: u8 = 0x80;
    const FAT_BY_SECTOR_NUMBER: u8 = 0x0e;
    let mut record = fs::read(tools::BOOT_CODE)?;
    record.resize(TABLE, 0);
    record.extend([
        ACTIVE,
        0xfe,
        0xff,
        0xff,
        FAT_BY_SECTOR_NUMBER,
        0xfe,
        0xff,
        0xff,
    ]);
    record.extend(START.to_le_bytes());
    record.extend(LENGTH.to_le_bytes());
    record.resize(SECTOR - 2, 0);
    record.extend([0x55, 0xaa]);
    Ok(record)
}
