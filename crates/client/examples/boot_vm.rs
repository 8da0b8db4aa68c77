//! Creates a VM exactly once, waits until it runs, and ends it.

use opennebula_client::{
    Client, CreateVmOptions, PoolFilter, Progress, Result, VmAction, VmId, VmSpec,
};

/// Runs against the cloud that the environment names.
#[tokio::main]
pub async fn main() -> Result<()> {
    let client = Client::from_env().await?;
    // If the reply is lost, the name is how the VM is found, so nothing else may have it.
    let name = &format!("example-boot-{}", std::process::id());
    let spec = VmSpec::new(name).cpu(0.1).memory(128);
    let create = || client.create_vm(&spec, CreateVmOptions::default());
    let find = |client: Client| async move {
        let vms = client.vm_summaries(&PoolFilter::default().mine()).await?;
        Ok(vms.iter().find(|vm| vm.name == *name).map(|vm| vm.id))
    };
    let id = client.once(create, find).await?;

    let booted = wait_until_running(&client, id).await;
    client.vm(id).action(VmAction::TerminateHard).await?;
    println!("VM {id} ran on {}", booted?);
    Ok(())
}

/// Gives the name of the VM's host.
async fn wait_until_running(client: &Client, id: VmId) -> Result<String> {
    client
        .wait(id, "to run", |vm| match vm {
            Some(vm) if vm.is_running() => {
                Progress::Done(vm.last_history().map(|at| at.hostname).unwrap_or_default())
            }
            Some(vm) if vm.is_failure() => {
                Progress::Failed(vm.error().map_or(vm.state_name(), str::to_owned))
            }
            Some(vm) => Progress::Pending(
                vm.scheduler_message()
                    .map_or(vm.state_name(), str::to_owned),
            ),
            None => Progress::Failed("it was deleted".into()),
        })
        .await
}
