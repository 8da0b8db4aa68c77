//! The steps that make the VM, boot it and shut it down.

use std::time::Duration;

use anyhow::{Context, Result};
use opennebula_client::{Client, ImageId, Progress, Template, UpdateMode, VmId, VmState};
use opennebula_runtime::vm::{self, Shutdown, Vm};
use opennebula_runtime::{conditions, image, marker, storage, wait};

use super::disks::Disk;
use super::plan::Goal;
use super::{Build, STEP_TIMEOUT};
use crate::cloud::OrCannot;
use crate::ssh::Ssh;
use crate::ssh::shell::Shell;

const TIME_BETWEEN_REPORTS: Duration = Duration::from_secs(30);
/// The attributes that a saved image takes from its disk's image.
const SAVED_WITH_A_DISK: [&str; 3] = ["DEV_PREFIX", "DRIVER", "TARGET"];

impl Build<'_> {
    pub(super) async fn make_vm(&mut self) -> Result<VmId> {
        for (index, disk) in self.blueprint.disks.iter().enumerate() {
            if disk.needs_stand_in() && self.stand_ins[index].is_none() {
                self.stand_ins[index] = Some(self.make_stand_in(disk).await?);
            }
        }
        let source = self.blueprint.source_image().context("there is no disk")?;
        let name = &self.vm_name;
        (self
            .run
            .ui
            .say(format!("Making the VM {name:?} from {source}...")))
        .await;
        let new = self.blueprint.vm(name, &self.stand_ins, &self.access.keys);
        let made = new.ensure(&self.within(STEP_TIMEOUT), &self.token).await;
        let id = *self.vm.insert(made.or_cannot("make the VM")?);
        self.variables.machine_id = id.to_string();
        self.variables.generated.extend([
            ("VMName", name.clone()),
            ("SourceImageID", source.id.to_string()),
            ("SourceImageName", source.name.clone()),
            ("ImageID", String::new()),
            ("TemplateID", String::new()),
        ]);
        self.strip_copies().await?;
        Ok(id)
    }

    /// A copy has the tags of its original, and filters would find both. Until the VM is made, its disk
    /// may need any of them.
    async fn strip_copies(&self) -> Result<()> {
        let client = self.within(STEP_TIMEOUT);
        for (disk, copy) in self.blueprint.disks.iter().zip(&self.stand_ins) {
            if let Some((original, copy)) = disk.image.as_ref().zip(*copy) {
                let mut kept = Template::new().with(marker::KEY, &self.token);
                kept.extend(
                    (original.template.singles())
                        .filter(|(key, _)| SAVED_WITH_A_DISK.contains(key)),
                );
                (client.update(copy, &kept, UpdateMode::Replace).await)
                    .or_cannot(format!("write image {copy}"))?;
            }
        }
        Ok(())
    }

    async fn make_stand_in(&self, disk: &Disk) -> Result<ImageId> {
        let (client, name) = (self.within(self.plan.save_timeout), self.scratch_name());
        let (made, goal) = if let Some(original) = &disk.image {
            (self
                .run
                .ui
                .say(format!("Copying {original}, since it is persistent...")))
            .await;
            let copy = image::clone(&client, original.id, &name, None).await;
            (copy, format!("copy {original}"))
        } else {
            let model = self.blueprint.source_image().context("there is no disk")?;
            let datastore = model.datastore_id().context("the image has no datastore")?;
            let mut request = Template::from_iter([("NAME", &name), (marker::KEY, &name)]);
            request.set("TYPE", "DATABLOCK");
            request.extend(disk.vector.get("SIZE").map(|size| ("SIZE", size)));
            request.extend(model.format().map(|format| ("FORMAT", format)));
            request.extend(
                model
                    .template
                    .get("DEV_PREFIX")
                    .map(|it| ("DEV_PREFIX", it)),
            );
            let empty = storage::create_image(&client, &request, datastore).await;
            (empty, "make an empty disk".to_owned())
        };
        let id = made.or_cannot(&goal)?;
        make_shareable(&client, id).await.or_cannot(&goal)?;
        Ok(id)
    }

    pub(super) async fn boot(&self, id: VmId) -> Result<()> {
        let machine = &self.plan.machine;
        let client = self.within(machine.boot_timeout);
        (self
            .run
            .ui
            .say(format!("Waiting for virtual machine {id} to boot...")))
        .await;
        let boot = async {
            let vm = vm::boot(&client, id).await?;
            match machine.wait_for {
                Goal::Running => Ok(vm),
                Goal::Ready => {
                    wait::until(&client, id, "to be ready", conditions::guest_ready).await
                }
                Goal::Poweroff => wait_until_off(&client, id).await,
            }
        };
        // The scheduler may have a reason, which the user should not learn only at the time limit.
        let report = async {
            loop {
                tokio::time::sleep(TIME_BETWEEN_REPORTS).await;
                if let Ok(vm) = client.info(id).await {
                    (self
                        .run
                        .ui
                        .say(format!("Still waiting: {}", vm::describe(&vm))))
                    .await;
                }
            }
        };
        let booted = tokio::select! {
            booted = boot => booted,
            never = report => never,
        };
        booted.map(drop).or_cannot("boot the VM")
    }

    pub(super) async fn shut_down(&self, id: VmId, ssh: Option<&Ssh>) -> Result<()> {
        let Some(guest) = ssh.filter(|ssh| self.access.must_clear(ssh)) else {
            return self.power_off(id, ssh).await;
        };
        tokio::select! {
            off = self.power_off(id, ssh) => off,
            error = self.keep_key_out(guest) => Err(error),
        }
    }

    async fn power_off(&self, id: VmId, ssh: Option<&Ssh>) -> Result<()> {
        let machine = &self.plan.machine;
        let client = self.within(machine.shutdown_timeout);
        self.run.ui.say("Shutting down...").await;
        let Some((command, ssh)) = machine.shutdown_command.as_ref().zip(ssh) else {
            let off = vm::power_off(&client, id, Shutdown::Graceful).await;
            return off.map(drop).or_cannot("shut the VM down");
        };
        let command = async {
            (Shell(ssh).shut_down(command).await).context("Cannot run `shutdown_command`")?;
            // A guest may also go down without ending the connection.
            std::future::pending().await
        };
        tokio::select! {
            off = wait_until_off(&client, id) => off.map(drop).or_cannot("shut the VM down within `shutdown_timeout`"),
            failure = command => failure,
        }
    }
}

/// Waits for a new image, and keeps it from being persistent, which the user's defaults may make it.
pub async fn make_shareable(client: &Client, id: ImageId) -> opennebula_runtime::Result<()> {
    let image = wait::until(client, id, "to be ready", conditions::image_ready).await?;
    if image.is_persistent() {
        client.image_set_persistent(id, false).await?;
    }
    Ok(())
}

async fn wait_until_off(client: &Client, id: VmId) -> opennebula_runtime::Result<Vm> {
    let is_off = |seen: Option<&Vm>| match seen {
        None => Progress::Failed("it was terminated".into()),
        Some(vm) if vm.state() == VmState::Poweroff => Progress::Done(()),
        Some(vm) if vm.is_failure() => Progress::Failed(vm::describe(vm)),
        Some(vm) => Progress::Pending(vm::describe(vm)),
    };
    wait::until(client, id, "to power itself off", is_off).await
}
