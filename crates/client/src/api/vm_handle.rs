//! The calls on one virtual machine, with typed IDs and options.

use crate::{
    BackupOptions, Client, DatastoreId, DeployOptions, DiskId, DiskSnapshotId, DiskSpec, HostId,
    Id, ImageId, ImageType, MigrateOptions, NicId, NicSpec, Object, ResizeOptions, Result,
    SaveDiskOptions, SecurityGroupId, SnapshotId, Template, VmAction, VmId, kind::Vm,
};

/// The calls on one VM, from [`Client::vm`].
///
/// Most only start the work: [wait](Client::wait) for a stable state, then check the result.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct VmHandle<'a> {
    client: &'a Client,
    id: VmId,
}

impl Client {
    /// The calls on one VM. Nothing is sent yet.
    pub fn vm(&self, id: VmId) -> VmHandle<'_> {
        VmHandle { client: self, id }
    }
}

impl VmHandle<'_> {
    /// The VM's ID.
    pub fn id(self) -> VmId {
        self.id
    }

    /// Reads the VM, even if it has ended.
    pub async fn info(self) -> Result<Object<Vm>> {
        self.client.info(self.id).await
    }

    /// Starts a step in the life cycle. It is refused if the VM is already there.
    pub async fn action(self, action: VmAction) -> Result<()> {
        self.client.vm_action(self.id, action).await
    }

    /// Places a pending or held VM on a host, if it has the capacity.
    pub async fn deploy(self, host: HostId, options: DeployOptions) -> Result<()> {
        self.client
            .vm_deploy(self.id, host, options.datastore)
            .await
    }

    /// Moves the VM to another host, if it has the capacity. For a moment after the call, the VM
    /// can still read as running.
    pub async fn migrate(self, host: HostId, options: MigrateOptions) -> Result<()> {
        self.client
            .vm_migrate(self.id, host, options.live, options.datastore)
            .await
    }

    /// Changes the VM's CPU or memory.
    pub async fn resize(self, options: ResizeOptions) -> Result<()> {
        let mut capacity = Template::new();
        capacity.extend(options.cpu.map(|cpu| ("CPU", cpu)));
        capacity.extend(options.vcpu.map(|vcpu| ("VCPU", vcpu)));
        capacity.extend(options.memory.map(|memory| ("MEMORY", memory)));
        self.client
            .vm_resize(self.id, &capacity, !options.overcommit)
            .await
    }

    /// Backs the VM up.
    pub async fn backup(self, datastore: DatastoreId, options: BackupOptions) -> Result<()> {
        self.client
            .vm_backup(self.id, datastore, options.reset)
            .await
    }

    /// Attaches a disk. Read the VM to learn its ID.
    pub async fn attach_disk(self, disk: &DiskSpec) -> Result<()> {
        self.client
            .vm_attach_disk(self.id, &disk.clone().into())
            .await
    }

    /// Detaches a disk. What the VM wrote is lost, unless its image is persistent.
    pub async fn detach_disk(self, disk: DiskId) -> Result<()> {
        self.client.vm_detach_disk(self.id, disk.get()).await
    }

    /// Grows a disk to `mib` MiB.
    pub async fn resize_disk(self, disk: DiskId, mib: u64) -> Result<()> {
        self.client.vm_resize_disk(self.id, disk.get(), mib).await
    }

    /// Copies a disk into a new image called `name`.
    pub async fn save_disk(
        self,
        disk: DiskId,
        name: &str,
        options: SaveDiskOptions,
    ) -> Result<ImageId> {
        let image_type = options.image_type.map_or("", ImageType::name);
        let params = (self.id, disk, name, image_type, options.snapshot);
        self.client.write("one.vm.disksaveas", params).await
    }

    /// Attaches a NIC. Read the VM to learn its ID.
    pub async fn attach_nic(self, nic: &NicSpec) -> Result<()> {
        self.client
            .vm_attach_nic(self.id, &nic.clone().into())
            .await
    }

    /// Detaches a NIC, with its aliases.
    pub async fn detach_nic(self, nic: NicId) -> Result<()> {
        self.client.vm_detach_nic(self.id, nic.get()).await
    }

    /// Adds a security group to a NIC that lacks it.
    pub async fn attach_security_group(self, nic: NicId, group: SecurityGroupId) -> Result<()> {
        self.client
            .vm_attach_security_group(self.id, nic.get(), group)
            .await
    }

    /// Removes a security group from a NIC that has it.
    pub async fn detach_security_group(self, nic: NicId, group: SecurityGroupId) -> Result<()> {
        self.client
            .vm_detach_security_group(self.id, nic.get(), group)
            .await
    }

    /// Takes a snapshot of the whole VM.
    pub async fn create_snapshot(self, name: &str) -> Result<SnapshotId> {
        self.client
            .vm_create_snapshot(self.id, name)
            .await
            .map(Id::new)
    }

    /// Returns the VM to a snapshot.
    pub async fn revert_snapshot(self, snapshot: SnapshotId) -> Result<()> {
        self.client
            .vm_revert_snapshot(self.id, snapshot.get())
            .await
    }

    /// Deletes a snapshot of the whole VM.
    pub async fn delete_snapshot(self, snapshot: SnapshotId) -> Result<()> {
        self.client
            .vm_delete_snapshot(self.id, snapshot.get())
            .await
    }

    /// Takes a snapshot of one disk.
    pub async fn create_disk_snapshot(self, disk: DiskId, name: &str) -> Result<DiskSnapshotId> {
        self.client
            .vm_create_disk_snapshot(self.id, disk.get(), name)
            .await
            .map(Id::new)
    }

    /// Returns a disk to a snapshot, while the VM is powered off.
    pub async fn revert_disk_snapshot(self, disk: DiskId, snapshot: DiskSnapshotId) -> Result<()> {
        self.client
            .vm_revert_disk_snapshot(self.id, disk.get(), snapshot.get())
            .await
    }

    /// Renames a snapshot of a disk.
    pub async fn rename_disk_snapshot(
        self,
        disk: DiskId,
        snapshot: DiskSnapshotId,
        name: &str,
    ) -> Result<()> {
        self.client
            .vm_rename_disk_snapshot(self.id, disk.get(), snapshot.get(), name)
            .await
    }

    /// Deletes a snapshot of a disk.
    pub async fn delete_disk_snapshot(self, disk: DiskId, snapshot: DiskSnapshotId) -> Result<()> {
        self.client
            .vm_delete_disk_snapshot(self.id, disk.get(), snapshot.get())
            .await
    }
}
