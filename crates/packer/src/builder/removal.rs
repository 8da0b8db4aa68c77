//! Removing what a build has made.
//!
//! A reply can be lost, so nothing here relies on having seen an ID. The VM is found by its marker, and
//! all else by a name that starts with the build's token.

use std::time::Duration;

use anyhow::Result;
use opennebula_client::kind::{self, Kind};
use opennebula_client::{
    Client, Id, ImageId, LcmState, PoolFilter, Progress, VmAction, VmId, VmTemplateId,
};
use opennebula_runtime::vm::{self, Shutdown, Termination};
use opennebula_runtime::{conditions, wait};

use crate::cloud::OrCannot;

const ATTEMPTS: u32 = 3;
const PAUSE: Duration = Duration::from_millis(500);

/// There is no later run to mend a passing fault.
pub async fn insist<T>(mut work: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    for attempt in 1..ATTEMPTS {
        match work().await {
            Ok(value) => return Ok(value),
            Err(error) => tracing::warn!("{error:#}"),
        }
        tokio::time::sleep(PAUSE * attempt).await;
    }
    work().await
}

/// The user's objects whose names are wanted, newest first, so that a clone comes before its original.
pub async fn named<K: Kind>(
    client: &Client,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Vec<Id<K>>> {
    let own = client.list::<K>(&PoolFilter::default().mine()).await;
    let mut own = own.or_cannot(format!("list the {}s", K::NOUN))?;
    own.retain(|it| is_wanted(&it.name));
    own.sort_by_key(|it| std::cmp::Reverse(it.id));
    Ok(own.iter().map(|it| it.id).collect())
}

pub async fn vm(client: &Client, id: VmId) -> Result<()> {
    let at_once = Termination {
        shutdown: Shutdown::Hard,
        ..Termination::default()
    };
    let end = async || match client.find(id).await? {
        Some(found) => {
            // It takes no terminate until it is off, which a deaf guest puts off for minutes.
            if found.lcm_state() == LcmState::ShutdownPoweroff {
                drop(client.vm_action(id, VmAction::PoweroffHard).await);
            }
            vm::terminate(client, &found, at_once).await
        }
        None => Ok(()),
    };
    insist(async || (end().await).or_cannot(format!("terminate virtual machine {id}"))).await
}

pub async fn template(client: &Client, id: VmTemplateId) -> Result<()> {
    let delete = async || match client.find(id).await? {
        Some(_) => client.delete(id).await,
        None => Ok(()),
    };
    insist(async || (delete().await).or_cannot(format!("delete VM template {id}"))).await
}

pub async fn image(client: &Client, id: ImageId) -> Result<()> {
    // The server deletes no image that a driver is still writing or reading.
    let at_rest = |seen: Option<&opennebula_client::Object<kind::Image>>| match seen {
        None => Progress::Done(false),
        Some(image) => match conditions::image_idle(seen) {
            Progress::Done(()) if image.state().is_stable() => Progress::Done(true),
            _ => Progress::Pending(format!("it is in state {}", image.state())),
        },
    };
    let delete = async || {
        if client.wait(id, "to come to rest", at_rest).await? {
            client.delete(id).await?;
            wait::until_deleted(client, id, conditions::image_deleted).await?;
        }
        Ok::<_, opennebula_runtime::Error>(())
    };
    insist(async || (delete().await).or_cannot(format!("delete image {id}"))).await
}
