//! Calls on virtual machines. Most only start the work: wait for a stable state, then check it.

use std::fmt;

use crate::{
    Client, DatastoreId, HostId, ImageId, Result, SecurityGroupId, Template, UpdateMode, Vector,
    VmGroupId, VmId,
};

/// A step in a VM's life cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VmAction {
    /// Shuts the guest down and ends the VM.
    Terminate,
    /// Ends the VM at once.
    TerminateHard,
    /// Shuts the guest down, and keeps the VM on its host.
    Poweroff,
    /// Cuts the power, and keeps the VM on its host.
    PoweroffHard,
    /// Shuts the guest down, and frees its host.
    Undeploy,
    /// Cuts the power, and frees its host.
    UndeployHard,
    /// Saves the running state on the host.
    Suspend,
    /// Saves the running state, and frees the host.
    Stop,
    /// Runs the VM again.
    Resume,
    /// Asks the guest to restart.
    Reboot,
    /// Resets the VM.
    RebootHard,
    /// Keeps a pending VM from the scheduler.
    Hold,
    /// Gives a held VM to the scheduler.
    Release,
    /// Asks the scheduler for another host.
    Resched,
    /// Withdraws that request.
    Unresched,
}

impl VmAction {
    /// The server's name for it: `terminate-hard`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Terminate => "terminate",
            Self::TerminateHard => "terminate-hard",
            Self::Poweroff => "poweroff",
            Self::PoweroffHard => "poweroff-hard",
            Self::Undeploy => "undeploy",
            Self::UndeployHard => "undeploy-hard",
            Self::Suspend => "suspend",
            Self::Stop => "stop",
            Self::Resume => "resume",
            Self::Reboot => "reboot",
            Self::RebootHard => "reboot-hard",
            Self::Hold => "hold",
            Self::Release => "release",
            Self::Resched => "resched",
            Self::Unresched => "unresched",
        }
    }
}

impl fmt::Display for VmAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A way out of a stuck or failed operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recovery {
    /// Carries on as if the operation had failed.
    Failure = 0,
    /// Carries on as if it had succeeded.
    Success = 1,
    /// Tries it again.
    Retry = 2,
    /// Deletes the object, whatever is left on the host.
    Delete = 3,
    /// Deletes a VM and submits it again.
    Recreate = 4,
}

impl Client {
    /// Creates a VM, which the scheduler leaves alone if it is on `hold`.
    ///
    /// While the scheduler is placing other VMs of this client, the call can wait some seconds
    /// before it is sent: see [`scheduler_pacing`](crate::ClientBuilder::scheduler_pacing).
    pub async fn vm_allocate(&self, template: &Template, hold: bool) -> Result<VmId> {
        let call = self.write("one.vm.allocate", (template, hold));
        self.submit(hold, call).await
    }

    /// Starts a step in the life cycle. It is refused if the VM is already there.
    pub async fn vm_action(&self, id: VmId, action: VmAction) -> Result<()> {
        self.write("one.vm.action", (action.name(), id)).await
    }

    /// Places a pending or held VM on a host, if it has the capacity.
    pub async fn vm_deploy(
        &self,
        id: VmId,
        host: HostId,
        datastore: Option<DatastoreId>,
    ) -> Result<()> {
        let enforce = true;
        self.write("one.vm.deploy", (id, host, enforce, datastore, ""))
            .await
    }

    /// Moves a VM to another host, if it has the capacity.
    pub async fn vm_migrate(
        &self,
        id: VmId,
        host: HostId,
        live: bool,
        datastore: Option<DatastoreId>,
    ) -> Result<()> {
        let (enforce, by_saving) = (true, 0);
        self.write(
            "one.vm.migrate",
            (id, host, live, enforce, datastore, by_saving),
        )
        .await
    }

    /// Gets a VM out of a stuck or failed state.
    pub async fn vm_recover(&self, id: VmId, recovery: Recovery) -> Result<()> {
        self.write("one.vm.recover", (id, recovery as i32)).await
    }

    /// Changes `CPU`, `VCPU` or `MEMORY`. Only an administrator can choose not to `enforce` the
    /// host's capacity.
    pub async fn vm_resize(&self, id: VmId, capacity: &Template, enforce: bool) -> Result<()> {
        self.write("one.vm.resize", (id, capacity, enforce)).await
    }

    /// Changes `OS`, `FEATURES`, `GRAPHICS`, `CONTEXT` and the like. Replacing deletes each such
    /// section that is not sent, `CONTEXT` aside.
    pub async fn vm_update_conf(
        &self,
        id: VmId,
        sections: &Template,
        mode: UpdateMode,
    ) -> Result<()> {
        self.write("one.vm.updateconf", (id, sections, mode)).await
    }

    /// Attaches a `DISK`. Read the VM to learn its ID.
    pub async fn vm_attach_disk(&self, id: VmId, disk: &Vector) -> Result<()> {
        self.write("one.vm.attach", (id, disk)).await
    }

    /// Detaches a disk.
    pub async fn vm_detach_disk(&self, id: VmId, disk: u32) -> Result<()> {
        self.write("one.vm.detach", (id, disk)).await
    }

    /// Grows a disk to `size` MiB.
    pub async fn vm_resize_disk(&self, id: VmId, disk: u32, size: u64) -> Result<()> {
        self.write("one.vm.diskresize", (id, disk, size.to_string()))
            .await
    }

    /// Copies a disk, or a snapshot of it, into a new image of the same type.
    pub async fn vm_save_disk(
        &self,
        id: VmId,
        disk: u32,
        name: &str,
        snapshot: Option<u32>,
    ) -> Result<ImageId> {
        self.write("one.vm.disksaveas", (id, disk, name, "", snapshot))
            .await
    }

    /// Attaches a `NIC` or a `NIC_ALIAS`. Read the VM to learn its ID.
    pub async fn vm_attach_nic(&self, id: VmId, nic: &Vector) -> Result<()> {
        self.write("one.vm.attachnic", (id, nic)).await
    }

    /// Detaches a NIC with its aliases, or one alias.
    pub async fn vm_detach_nic(&self, id: VmId, nic: u32) -> Result<()> {
        self.write("one.vm.detachnic", (id, nic)).await
    }

    /// Changes a `NIC`'s bandwidth limits. The server ignores its other attributes.
    pub async fn vm_update_nic(
        &self,
        id: VmId,
        nic: u32,
        limits: &Vector,
        mode: UpdateMode,
    ) -> Result<()> {
        self.write("one.vm.updatenic", (id, nic, limits, mode))
            .await
    }

    /// Adds a security group to a NIC that lacks it.
    pub async fn vm_attach_security_group(
        &self,
        id: VmId,
        nic: u32,
        group: SecurityGroupId,
    ) -> Result<()> {
        self.write("one.vm.attachsg", (id, nic, group)).await
    }

    /// Removes a security group from a NIC that has it.
    pub async fn vm_detach_security_group(
        &self,
        id: VmId,
        nic: u32,
        group: SecurityGroupId,
    ) -> Result<()> {
        self.write("one.vm.detachsg", (id, nic, group)).await
    }

    /// Attaches a `PCI` device to a VM that is powered off.
    pub async fn vm_attach_pci(&self, id: VmId, device: &Vector) -> Result<()> {
        self.write("one.vm.attachpci", (id, device)).await
    }

    /// Detaches a PCI device.
    pub async fn vm_detach_pci(&self, id: VmId, device: u32) -> Result<()> {
        self.write("one.vm.detachpci", (id, device)).await
    }

    /// Takes a snapshot of the whole VM, and returns its ID.
    pub async fn vm_create_snapshot(&self, id: VmId, name: &str) -> Result<u32> {
        self.write("one.vm.snapshotcreate", (id, name)).await
    }

    /// Returns the VM to a snapshot.
    pub async fn vm_revert_snapshot(&self, id: VmId, snapshot: u32) -> Result<()> {
        self.write("one.vm.snapshotrevert", (id, snapshot)).await
    }

    /// Deletes a snapshot of the whole VM.
    pub async fn vm_delete_snapshot(&self, id: VmId, snapshot: u32) -> Result<()> {
        self.write("one.vm.snapshotdelete", (id, snapshot)).await
    }

    /// Takes a snapshot of one disk, and returns its ID.
    pub async fn vm_create_disk_snapshot(&self, id: VmId, disk: u32, name: &str) -> Result<u32> {
        self.write("one.vm.disksnapshotcreate", (id, disk, name))
            .await
    }

    /// Returns a disk to a snapshot.
    pub async fn vm_revert_disk_snapshot(&self, id: VmId, disk: u32, snapshot: u32) -> Result<()> {
        self.write("one.vm.disksnapshotrevert", (id, disk, snapshot))
            .await
    }

    /// Renames a snapshot of a disk.
    pub async fn vm_rename_disk_snapshot(
        &self,
        id: VmId,
        disk: u32,
        snapshot: u32,
        name: &str,
    ) -> Result<()> {
        self.write_idempotent("one.vm.disksnapshotrename", (id, disk, snapshot, name))
            .await
    }

    /// Deletes a snapshot of a disk.
    pub async fn vm_delete_disk_snapshot(&self, id: VmId, disk: u32, snapshot: u32) -> Result<()> {
        self.write("one.vm.disksnapshotdelete", (id, disk, snapshot))
            .await
    }

    /// Adds a `SCHED_ACTION`, and returns its ID.
    pub async fn vm_add_scheduled_action(&self, id: VmId, action: &Vector) -> Result<u32> {
        self.write("one.vm.schedadd", (id, action)).await
    }

    /// Merges attributes into a `SCHED_ACTION`.
    pub async fn vm_update_scheduled_action(
        &self,
        id: VmId,
        action: u32,
        attributes: &Vector,
    ) -> Result<()> {
        self.write_idempotent("one.vm.schedupdate", (id, action, attributes))
            .await
    }

    /// Deletes a scheduled action.
    pub async fn vm_delete_scheduled_action(&self, id: VmId, action: u32) -> Result<()> {
        self.write("one.vm.scheddelete", (id, action)).await
    }

    /// Backs a VM up. `reset` starts a new chain of increments.
    pub async fn vm_backup(&self, id: VmId, datastore: DatastoreId, reset: bool) -> Result<()> {
        self.write("one.vm.backup", (id, datastore, reset)).await
    }

    /// Overwrites the disks of a VM that is off with a backup: by default all, from its last increment.
    /// The server does not check whose backup it is, and drops the VM's snapshots.
    pub async fn vm_restore(
        &self,
        id: VmId,
        backup: ImageId,
        increment: Option<u32>,
        disk: Option<u32>,
    ) -> Result<()> {
        self.write("one.vm.restore", (id, backup, increment, disk))
            .await
    }

    /// Starts a command through the guest's agent, from OpenNebula 7.2 on. Its result comes to the
    /// VM's `QEMU_GA_EXEC`. The host's shell splits `command`, and loses any quotes in it.
    pub async fn vm_exec(&self, id: VmId, command: &str, input_base64: &str) -> Result<()> {
        self.write("one.vm.exec", (id, command, input_base64)).await
    }

    /// Ends the command that is running in the guest.
    pub async fn vm_cancel_exec(&self, id: VmId) -> Result<()> {
        self.write("one.vm.cancelexec", id).await
    }

    /// Gives a VM a role in a VM group, from OpenNebula 7.4 on.
    pub async fn vm_join_group(&self, id: VmId, group: VmGroupId, role: &str) -> Result<()> {
        self.write("one.vm.vmgroupadd", (id, group, role)).await
    }

    /// Takes a VM out of its VM group, from OpenNebula 7.4 on.
    pub async fn vm_leave_group(&self, id: VmId) -> Result<()> {
        self.write("one.vm.vmgroupdel", id).await
    }

    /// Whether the driver that runs `vm` resizes running VMs. Where the server does not say, it is
    /// taken to, as KVM's does.
    pub async fn resizes_live(&self, vm: &crate::Object<crate::kind::Vm>) -> Result<bool> {
        let configuration = self.configuration().await?;
        let record = vm.xml().all("HISTORY_RECORDS/HISTORY").last();
        let name = record.and_then(|record| record.field("VM_MAD"));
        let mut drivers = configuration.vectors("VM_MAD");
        let driver = drivers.find(|driver| driver.get("NAME") == name);
        Ok(driver.is_none_or(|driver| {
            driver
                .get("LIVE_RESIZE")
                .is_some_and(|flag| flag.eq_ignore_ascii_case("yes"))
        }))
    }
}
