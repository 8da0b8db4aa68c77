//! Boots a VM from an image, powers it off, and saves its disk as a new image. Then removes all.

use opennebula_client::{
    Client, CreateVmOptions, DiskId, DiskSpec, ImageId, ImageSpec, ImageState, ImageType, Object,
    Progress, Result, SaveDiskOptions, VmAction, VmId, VmSpec, VmState, kind,
};

/// Runs against the cloud that the environment names.
#[tokio::main]
pub async fn main() -> Result<()> {
    let client = Client::from_env().await?;
    let name = format!("example-save-{}", std::process::id());

    let datastore = client.id_by_name::<kind::Datastore>("default").await?;
    let base = client
        .create_image(&ImageSpec::empty(&name, 16), datastore)
        .await?;
    ready(&client, base).await?;

    let spec = VmSpec::new(&name)
        .cpu(0.1)
        .memory(128)
        .disk(DiskSpec::image(base));
    let vm = client.vm(client.create_vm(&spec, CreateVmOptions::default()).await?);
    reach(&client, vm.id(), VmState::Active).await?;
    vm.action(VmAction::PoweroffHard).await?;
    reach(&client, vm.id(), VmState::Poweroff).await?;

    let options = SaveDiskOptions::default().image_type(ImageType::Os);
    let saved = vm
        .save_disk(DiskId::new(0), &format!("{name}-saved"), options)
        .await?;
    let image = ready(&client, saved).await?;
    println!("saved {image}, of type {}", image.image_type());

    reach(&client, vm.id(), VmState::Poweroff).await?;
    vm.action(VmAction::TerminateHard).await?;
    reach(&client, vm.id(), VmState::Done).await?;
    ready(&client, base).await?;
    client.delete(base).await?;
    client.delete(saved).await
}

async fn ready(client: &Client, id: ImageId) -> Result<Object<kind::Image>> {
    client
        .wait(id, "to be ready", |image| match image {
            Some(image) if image.state() == ImageState::Ready => Progress::Done(image.clone()),
            Some(image) if image.state().is_failure() => {
                Progress::Failed(image.error().unwrap_or("its driver failed").into())
            }
            Some(image) => Progress::Pending(image.state().to_string()),
            None => Progress::Failed("it was deleted".into()),
        })
        .await
}

async fn reach(client: &Client, id: VmId, goal: VmState) -> Result<()> {
    client
        .wait(id, &format!("to be {goal}"), |vm| match vm {
            Some(vm) if vm.is_failure() => Progress::Failed(vm.state_name()),
            Some(vm) if vm.is_stable() && vm.state() == goal => Progress::Done(()),
            Some(vm) => Progress::Pending(vm.state_name()),
            // A VM that has ended reads as gone.
            None if goal == VmState::Done => Progress::Done(()),
            None => Progress::Failed("it was deleted".into()),
        })
        .await
}
