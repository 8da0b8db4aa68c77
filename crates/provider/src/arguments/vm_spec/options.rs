//! The hypervisor's features, backups, passed-through devices, and the limits of a machine.

use tfplugin::{Attr, Diagnostic, Diagnostics, Model, Path};

use crate::framework::{Pairs, checks};

/// What only a new VM can be given.
#[derive(Clone, Default, Model)]
pub struct FixedHardware {
    /// How far `vcpu` can grow while the VM runs.
    #[arg(at_least = 1, conflicts_with(topology), key = "VCPU_MAX", on_change = Replace)]
    pub vcpu_max: Attr<i64>,
    /// How far `memory` can grow while the VM runs, in MB.
    #[arg(at_least = 1, key = "MEMORY_MAX", on_change = Replace)]
    pub memory_max: Attr<i64>,
    /// How its virtual CPUs are laid out. Sockets, cores and threads multiply to `vcpu`. A change of
    /// `cores` alone, along with `vcpu`, restarts the VM and does not replace it.
    #[block(max_items = 1, key = "TOPOLOGY", on_change = Replace)]
    pub topology: Attr<Vec<Topology>>,
    /// A virtual TPM. It needs OpenNebula 7.0.1.
    #[block(max_items = 1, key = "TPM", on_change = Replace)]
    pub tpm: Attr<Vec<Tpm>>,
}

impl FixedHardware {
    /// Whether the topology differs from `prior` in nothing but its cores, which follow a resize.
    pub fn differs_in_cores_alone(&self, prior: &Self) -> bool {
        let ([before], [after]) = (prior.topology.items(), self.topology.items()) else {
            return false;
        };
        let rest = |layout: &Topology| {
            Topology {
                cores: Attr::Unset,
                ..layout.clone()
            }
            .to_value()
        };
        let is_whole = [before.sockets, before.cores, before.threads]
            .iter()
            .all(Attr::is_set);
        is_whole && !after.cores.is_unset() && rest(before) == rest(after)
    }

    /// Its new cores and `vcpu`, if a resize to the latter would not give the former.
    pub fn mismatch(&self, prior: &Self, vcpu: Attr<i64>) -> Option<(i64, i64)> {
        let (before, after) = (
            prior.topology.items().first()?,
            self.topology.items().first()?,
        );
        let (cores, vcpu) = (after.cores.value()?, vcpu.value()?);
        if before.cores == after.cores || after.threads_in_all()? == vcpu {
            return None;
        }
        Some((cores, vcpu))
    }

    pub fn validate(&self, capacity: &super::Capacity, diagnostics: &mut Diagnostics) {
        for (name, wanted, most) in [
            ("vcpu", capacity.vcpu, self.vcpu_max),
            ("memory", capacity.memory, self.memory_max),
        ] {
            if wanted
                .get()
                .zip(most.get())
                .is_some_and(|(wanted, most)| wanted > most)
            {
                diagnostics.push(Diagnostic::invalid(
                    name,
                    format!("It cannot be more than `{name}_max`."),
                ));
            }
        }
        let threads = self
            .topology
            .items()
            .first()
            .and_then(Topology::threads_in_all);
        if let Some((threads, vcpu)) = threads
            .zip(capacity.vcpu.value())
            .filter(|(threads, vcpu)| threads != vcpu)
        {
            let detail =
                format!("Sockets, cores and threads multiply to {threads}, but `vcpu` is {vcpu}.");
            diagnostics.push(Diagnostic::invalid(Path::from("topology").index(0), detail));
        }
    }
}

#[derive(Clone, Default, Model)]
pub struct Topology {
    /// How many sockets the guest sees.
    #[arg(at_least = 1, key = "SOCKETS", on_change = Update)]
    sockets: Attr<i64>,
    /// How many cores each socket has.
    #[arg(at_least = 1, key = "CORES", on_change = Update)]
    cores: Attr<i64>,
    /// How many threads each core has.
    #[arg(at_least = 1, key = "THREADS", on_change = Update)]
    threads: Attr<i64>,
    /// How virtual CPUs are pinned to the host's. By default, only administrators may set it.
    #[arg(ignore_case, one_of = &["NONE", "CORE", "THREAD", "SHARED"], key = "PIN_POLICY", on_change = Update)]
    pin_policy: Attr<String>,
    /// The size of the huge pages that back its memory, in MB.
    #[arg(at_least = 1, key = "HUGEPAGE_SIZE", on_change = Update)]
    hugepage_size: Attr<i64>,
    /// Whether other processes on the host may map its memory.
    #[arg(ignore_case, one_of = &["shared", "private"], key = "MEMORY_ACCESS", on_change = Update)]
    memory_access: Attr<String>,
}

impl Topology {
    fn threads_in_all(&self) -> Option<i64> {
        let mut counts = [self.sockets, self.cores, self.threads].into_iter();
        counts.try_fold(1_i64, |all, count| all.checked_mul(count.value()?))
    }
}

#[derive(Clone, Default, Model)]
pub struct Tpm {
    /// The interface that the guest sees.
    #[arg(required, one_of = &["tpm-tis", "tpm-crb"], key = "MODEL", on_change = Update)]
    model: Attr<String>,
}

#[derive(Clone, Default, PartialEq, Model)]
pub struct Passthrough {
    /// A device of the host, such as a GPU. Repeat the block for several. They replace the template's.
    #[block(exact, key = "PCI", on_change = Restart)]
    pub pci: Attr<Vec<Pci>>,
}

#[derive(Clone, Default, PartialEq, Model)]
pub struct Pci {
    /// The vendor's ID in hexadecimal, such as `10de`.
    #[arg(ignore_case, check = hexadecimal, key = "VENDOR", on_change = Update)]
    pub vendor: Attr<String>,
    /// The device's ID in hexadecimal.
    #[arg(ignore_case, check = hexadecimal, key = "DEVICE", on_change = Update)]
    pub device: Attr<String>,
    /// The class in hexadecimal, such as `0302` for a 3D controller.
    #[arg(ignore_case, check = hexadecimal, key = "CLASS", on_change = Update)]
    pub class: Attr<String>,
    /// One device by its address on the host, such as `3b:00.0`.
    #[arg(ignore_case, conflicts_with(vendor, device, class), key = "SHORT_ADDRESS", on_change = Update)]
    pub short_address: Attr<String>,
    /// The vGPU profile.
    #[arg(key = "PROFILE", on_change = Update)]
    pub profile: Attr<String>,
    /// Any other attributes of the device.
    #[arg(check_keys = checks::tag_key, key = "*", on_change = Update)]
    pub attributes: Attr<Pairs>,
}

impl Passthrough {
    pub fn validate(&self, diagnostics: &mut Diagnostics) {
        for (index, pci) in self.pci.items().iter().enumerate() {
            if [&pci.vendor, &pci.device, &pci.class, &pci.short_address]
                .into_iter()
                .all(Attr::is_unset)
            {
                let detail = "It needs `vendor`, `device`, `class` or `short_address`.";
                diagnostics.push(Diagnostic::invalid(Path::from("pci").index(index), detail));
            }
        }
    }
}

fn hexadecimal(text: &str) -> Result<(), String> {
    u16::from_str_radix(text, 16)
        .map(drop)
        .map_err(|_| format!("{text:?} is not up to four hexadecimal digits, such as \"10de\"."))
}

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
    #[arg(at_least = 1, key = "Object_LAST", on_change = Update)]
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
