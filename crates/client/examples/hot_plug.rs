//! Gives a running VM a disk, and a NIC in a new network. Then removes all of them.

use std::net::Ipv4Addr;

use opennebula_client::{
    Client, CreateVmOptions, DiskSpec, NetworkSpec, NetworkState, NicSpec, Object, Progress,
    RangeSpec, Result, VmAction, VmId, VmSpec, kind,
};

/// Runs against the cloud that the environment names.
#[tokio::main]
pub async fn main() -> Result<()> {
    let client = Client::from_env().await?;
    let name = format!("example-plug-{}", std::process::id());

    let range = RangeSpec::ipv4(Ipv4Addr::new(192, 0, 2, 10), 8);
    let spec = NetworkSpec::new(&name, "bridge").range(range);
    let network = client.create_network(&spec, None).await?;
    client
        .wait(network, "to be ready", |network| {
            match network.map(|network| network.state()) {
                Some(NetworkState::Ready) => Progress::Done(()),
                Some(state) if !state.is_failure() => Progress::Pending(state.to_string()),
                _ => Progress::Failed("its driver failed, or it was deleted".into()),
            }
        })
        .await?;

    let spec = VmSpec::new(&name).cpu(0.1).memory(128);
    let vm = client.vm(client.create_vm(&spec, CreateVmOptions::default()).await?);
    running(&client, vm.id()).await?;

    // A VM takes one change at a time, and runs again whether or not the change worked.
    vm.attach_disk(&DiskSpec::volatile(16)).await?;
    for disk in running(&client, vm.id()).await?.attached_disks() {
        println!("disk {} has {} MiB", disk.id, disk.size);
    }
    vm.attach_nic(&NicSpec::network(network)).await?;
    for nic in running(&client, vm.id()).await?.attached_nics() {
        println!("NIC {} has {:?}", nic.id, nic.ip);
    }

    // The network cannot go while the VM holds an address.
    vm.action(VmAction::TerminateHard).await?;
    client
        .wait(vm.id(), "to end", |vm| match vm {
            None => Progress::Done(()),
            Some(vm) if vm.is_failure() => Progress::Failed(vm.state_name()),
            Some(vm) => Progress::Pending(vm.state_name()),
        })
        .await?;
    client.delete(network).await
}

async fn running(client: &Client, id: VmId) -> Result<Object<kind::Vm>> {
    client
        .wait(id, "to run", |vm| match vm {
            Some(vm) if vm.is_running() => Progress::Done(vm.clone()),
            Some(vm) if vm.is_failure() => Progress::Failed(vm.state_name()),
            Some(vm) => Progress::Pending(vm.state_name()),
            None => Progress::Failed("it was deleted".into()),
        })
        .await
}
