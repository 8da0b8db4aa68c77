//! What the state records of disks.

use opennebula_client::ImageId;
use opennebula_runtime::vm::device::DeviceKind;
use tfplugin::{Attr, Diagnostic, Diagnostics, Model, Path};

use super::lists::{Blocks, DeviceLists, Entries, Lists, Mark, refuse_repeats};
use crate::arguments::vm_spec::DiskSpec;

#[derive(Clone, Default, Model)]
pub struct Disks {
    /// A disk. Disks get their IDs in this order, and keep them when blocks move. A block with no
    /// image and no size stands for no disk.
    #[block(exact, partial, on_change = Update)]
    pub disk: Attr<Vec<Disk>>,
    /// The disks that came from its template.
    #[output]
    pub template_disk: Attr<Vec<ListedDisk>>,
    /// The disks that others attached, which are left alone.
    #[output]
    pub unmanaged_disk: Attr<Vec<ListedDisk>>,
}

#[derive(Clone, Default, Model)]
pub struct Disk {
    #[flatten]
    pub spec: DiskSpec,
    #[flatten]
    held: HeldDisk,
    #[flatten]
    mark: Mark,
}

#[derive(Clone, Default, Model)]
pub struct ListedDisk {
    /// Its image, or -1 for a volatile disk.
    #[output(key = "IMAGE_ID")]
    image_id: Attr<ImageId>,
    #[flatten]
    held: HeldDisk,
}

#[derive(Clone, Default, Model)]
struct HeldDisk {
    /// Its ID within the VM.
    #[output(key = "DISK_ID")]
    disk_id: Attr<u32>,
    /// Its size in MB.
    #[output(key = "SIZE")]
    computed_size: Attr<i64>,
    /// Its device in the guest.
    #[output(key = "TARGET")]
    computed_target: Attr<String>,
    /// Its bus.
    #[output(key = "DEV_PREFIX")]
    computed_dev_prefix: Attr<String>,
    /// Its driver.
    #[output(key = "DRIVER")]
    computed_driver: Attr<String>,
    /// Its format.
    #[output(key = "FORMAT")]
    computed_volatile_format: Attr<String>,
    /// Its cache mode.
    #[output(key = "CACHE")]
    computed_cache: Attr<String>,
    /// Its I/O policy.
    #[output(key = "IO")]
    computed_io: Attr<String>,
    /// What trim commands do on it.
    #[output(key = "DISCARD")]
    computed_discard: Attr<String>,
}

impl Disks {
    pub fn validate(&self, diagnostics: &mut Diagnostics) {
        for (index, Disk { spec, .. }) in self.disk.items().iter().enumerate() {
            let path = Path::from("disk").index(index);
            spec.validate(&path, diagnostics);
            if spec.size.is_set() && !spec.has_image() && spec.volatile_type.is_unset() {
                let detail = "A disk with a size needs `image_id` or `volatile_type`. To resize a template's disk, repeat its `image_id`.";
                diagnostics.push(Diagnostic::invalid(path, detail));
            }
        }
        refuse_repeats(self, diagnostics);
    }
}

impl DeviceLists for Disks {
    type Block = Disk;
    type Entry = ListedDisk;

    const KIND: DeviceKind = DeviceKind::Disk;

    fn lists(&self) -> Lists<&Blocks<Self>, &Entries<Self>> {
        Lists {
            blocks: &self.disk,
            inherited: &self.template_disk,
            unmanaged: &self.unmanaged_disk,
        }
    }

    fn lists_mut(&mut self) -> Lists<&mut Blocks<Self>, &mut Entries<Self>> {
        Lists {
            blocks: &mut self.disk,
            inherited: &mut self.template_disk,
            unmanaged: &mut self.unmanaged_disk,
        }
    }

    fn is_blank(block: &Disk) -> bool {
        block.spec.is_blank()
    }
}
