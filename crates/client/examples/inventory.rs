//! Lists hosts, the user's VMs in short form, and every image a page at a time.

use opennebula_client::{Client, PoolFilter, Result, kind};

/// Runs against the cloud that the environment names.
#[tokio::main]
pub async fn main() -> Result<()> {
    let client = Client::from_env().await?;
    let everything = PoolFilter::default();

    for host in client.list::<kind::Host>(&everything).await? {
        let capacity = host.capacity();
        let (used, total) = (capacity.allocated_memory, capacity.memory);
        println!("{host} is {}: {used} of {total} MiB", host.state());
    }

    for vm in client.vm_summaries(&PoolFilter::default().mine()).await? {
        println!("VM {} ({}) is {}: {:?}", vm.id, vm.name, vm.state, vm.ips);
    }

    let mut pages = client.pages::<kind::Image>(&everything, 100);
    while let Some(images) = pages.next().await? {
        for image in images {
            println!("{image} has {} MiB", image.size());
        }
    }
    Ok(())
}
