//! The sections for input, video, backups and the hypervisor's features.

use tfplugin::{Attr, Model};

#[derive(Clone, Default, PartialEq, Model)]
pub struct Input {
    /// The kind of pointer.
    #[arg(required, ignore_case, one_of = &["mouse", "tablet"], key = "TYPE", on_change = Update)]
    r#type: Attr<String>,
    /// Its bus.
    #[arg(ignore_case, one_of = &["usb", "ps2", "virtio"], key = "BUS", on_change = Update)]
    bus: Attr<String>,
}

#[derive(Clone, Default, PartialEq, Model)]
pub struct Video {
    /// The adapter.
    #[arg(required, ignore_case, one_of = &["vga", "cirrus", "virtio", "none"], key = "TYPE", on_change = Update)]
    r#type: Attr<String>,
    /// Its memory in kB.
    #[arg(at_least = 1024, key = "VRAM", on_change = Update)]
    vram: Attr<i64>,
    /// The preferred resolution, such as `1920x1080`.
    #[arg(key = "RESOLUTION", on_change = Update)]
    resolution: Attr<String>,
    /// Uses the emulated IOMMU. It needs `virtio`.
    #[arg(key = "IOMMU", on_change = Update)]
    iommu: Attr<bool>,
    /// Uses address translation services. It needs `virtio`.
    #[arg(key = "ATS", on_change = Update)]
    ats: Attr<bool>,
}

#[derive(Clone, Default, PartialEq, Model)]
pub struct Backup {
    /// Whether each backup is whole, or holds the changes since the last.
    #[arg(default = "FULL", ignore_case, one_of = &["FULL", "INCREMENT"], overridden = "Increments need qcow2 disks and no snapshots.", key = "MODE", on_change = Update)]
    mode: Attr<String>,
    /// How many backups to keep. Unset, all are kept.
    #[arg(at_least = 1, key = "KEEP_LAST", on_change = Update)]
    keep_last: Attr<i64>,
    /// How the guest's file systems are stilled for it.
    #[arg(default = "NONE", ignore_case, one_of = &["NONE", "AGENT", "SUSPEND"], key = "FS_FREEZE", on_change = Update)]
    fs_freeze: Attr<String>,
    /// Includes volatile disks.
    #[arg(key = "BACKUP_VOLATILE", on_change = Update)]
    volatile: Attr<bool>,
}

const YES_OR_NO: &[&str] = &["YES", "NO"];

#[derive(Clone, Default, PartialEq, Model)]
pub struct Features {
    /// ACPI, which a graceful shutdown needs.
    #[arg(ignore_case, one_of = YES_OR_NO, key = "ACPI", on_change = Update)]
    pub acpi: Attr<String>,
    /// The advanced interrupt controller.
    #[arg(ignore_case, one_of = YES_OR_NO, key = "APIC", on_change = Update)]
    pub apic: Attr<String>,
    /// Physical address extension, for 32-bit guests.
    #[arg(ignore_case, one_of = YES_OR_NO, key = "PAE", on_change = Update)]
    pub pae: Attr<String>,
    /// The channel to QEMU's guest agent.
    #[arg(ignore_case, one_of = YES_OR_NO, key = "GUEST_AGENT", on_change = Update)]
    pub guest_agent: Attr<String>,
    /// Sets the guest's clock to the host's time zone.
    #[arg(ignore_case, one_of = YES_OR_NO, key = "LOCALTIME", on_change = Update)]
    pub localtime: Attr<String>,
    /// Hyper-V extensions, for Windows guests.
    #[arg(ignore_case, key = "HYPERV", on_change = Update)]
    pub hyperv: Attr<String>,
    /// How many threads serve disk I/O.
    #[arg(key = "IOTHREADS", on_change = Update)]
    pub iothreads: Attr<String>,
    /// How many queues the virtio SCSI controller has.
    #[arg(key = "VIRTIO_SCSI_QUEUES", on_change = Update)]
    pub virtio_scsi_queues: Attr<String>,
}
