//! Disks.

use opennebula_client::{ImageId, Object as Remote, Vector, VmId, kind};
use tfplugin::{Attr, Diagnostic, Diagnostics, Object, Path};

use super::{Blocks, Entries, Kind, Lists, Mark};
use crate::cloud::Job;
use crate::failure::Result;
use crate::guest::DiskSpec;
use crate::virtual_machine::power::{HOTPLUG_SIGN, Step, Vm};

#[derive(Clone, Default, Object)]
pub struct Disks {
    /// A disk. Disks get their IDs in this order, and keep them when blocks move. A block with no
    /// image and no size stands for no disk.
    #[block(exact, on_change = Update)]
    pub disk: Attr<Vec<Disk>>,
    /// The disks that came from its template.
    #[output]
    pub template_disk: Attr<Vec<ListedDisk>>,
    /// The disks that others attached, which are left alone.
    #[output]
    pub unmanaged_disk: Attr<Vec<ListedDisk>>,
}

#[derive(Clone, Default, Object)]
pub struct Disk {
    #[flatten]
    pub spec: DiskSpec,
    #[flatten]
    held: HeldDisk,
    #[flatten]
    mark: Mark,
}

#[derive(Clone, Default, Object)]
pub struct ListedDisk {
    /// Its image, or -1 for a volatile disk.
    #[output(key = "IMAGE_ID")]
    image_id: Attr<ImageId>,
    #[flatten]
    held: HeldDisk,
}

#[derive(Clone, Default, Object)]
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
        super::fit::refuse_repeats(self, diagnostics);
    }
}

impl Kind for Disks {
    type Block = Disk;
    type Entry = ListedDisk;

    const BLOCK: &'static str = "disk";
    const NOUN: &'static str = "disk";
    const VECTOR: &'static str = "DISK";
    const ID: &'static str = "DISK_ID";
    const SOURCE: &'static str = "IMAGE_ID";
    const FIXED: &'static str = "TARGET";
    const UNIQUE: &'static [&'static str] = &["TARGET"];
    const CHOSEN: &'static [&'static str] = &["FORMAT", "DEV_PREFIX", "IMAGE", "IMAGE_UNAME"];
    const LOSS: &'static str = "Its data is lost, unless its image is persistent.";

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

    fn tidy_import(disk: &mut Vector) {
        if disk.get("IMAGE_ID").is_some() {
            disk.retain(|key, _| {
                !matches!(key, "TYPE" | "FORMAT" | "FS" | "IMAGE" | "IMAGE_UNAME")
            });
        }
    }

    async fn resolve(job: &Job<'_>, disk: &Vector) -> Result<Option<u32>> {
        Ok(crate::template::named_id::<kind::Image>(job, disk, "IMAGE")
            .await?
            .map(u32::from))
    }

    async fn attach(job: &Job<'_>, vm: VmId, disk: &Vector) -> opennebula_client::Result<()> {
        let mut disk = disk.clone();
        name_owners(job, vec![&mut disk]).await?;
        job.vm_attach_disk(vm, &disk).await
    }

    async fn detach(job: &Job<'_>, vm: VmId, id: u32) -> opennebula_client::Result<()> {
        job.vm_detach_disk(vm, id).await
    }

    async fn edit(
        job: &Job<'_>,
        vm: &mut Vm,
        held: &Vector,
        _: &Vector,
        wanted: &Vector,
    ) -> Result<()> {
        let (Some(id), Some(size)) = (held.parsed::<u32>("DISK_ID"), wanted.parsed::<u64>("SIZE"))
        else {
            return Ok(());
        };
        let is_done = |vm: &Vm| {
            vm.disks()
                .any(|disk| disk.parsed("DISK_ID") == Some(id) && disk.parsed("SIZE") >= Some(size))
        };
        if !is_done(vm) {
            let (step, vm_id) = (
                Step {
                    goal: "to grow its disk",
                    is_done: &is_done,
                    first_sign: HOTPLUG_SIGN,
                },
                vm.id,
            );
            *vm = step
                .run(job, vm_id, || job.vm_resize_disk(vm_id, id, size))
                .await?;
        }
        Ok(())
    }
}

/// Says whose image each disk names, since the server looks only among the caller's own.
pub async fn name_owners(job: &Job<'_>, disks: Vec<&mut Vector>) -> opennebula_client::Result<()> {
    for disk in disks {
        let is_vague = ["IMAGE_ID", "IMAGE_UID", "IMAGE_UNAME"]
            .iter()
            .all(|key| disk.get(key).is_none());
        let Some(name) = disk.get("IMAGE").filter(|_| is_vague).map(str::to_owned) else {
            continue;
        };
        let pool = job.pool::<kind::Image>().await?;
        let is_own = |image: &Remote<kind::Image>| {
            image.name == name
                && image
                    .owner
                    .as_ref()
                    .is_some_and(|owner| owner.uname == job.username())
        };
        if !pool.iter().any(is_own) {
            let image = job
                .info(job.id_by_name::<kind::Image>(&name).await?)
                .await?;
            disk.extend(image.owner.map(|owner| ("IMAGE_UNAME", owner.uname)));
        }
    }
    Ok(())
}
