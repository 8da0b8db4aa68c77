//! The server takes an image's lock off whenever the image changes state, as it does when the first
//! VM or clone starts to use it and when the last one stops. We put back what our own work so removes.

use std::any::TypeId;
use std::collections::BTreeMap;

use opennebula_client::{Id, ImageId, Kind, LockLevel, Object, UserId, kind};
use tfplugin::Diagnostic;
use tokio::sync::Mutex;

use super::{Context, Operation, Result};

type Levels = BTreeMap<ImageId, LockLevel>;

/// The images that this user has locked. They are read once in a run, before its first use of any image.
#[derive(Default)]
pub struct ImageLocks(Mutex<Option<Levels>>);

impl ImageLocks {
    /// Records the lock that an object is to keep, if it is an image.
    pub async fn note<K: Kind>(&self, id: Id<K>, level: Option<LockLevel>) {
        if TypeId::of::<K>() == TypeId::of::<kind::Image>()
            && let Some(levels) = &mut *self.0.lock().await
        {
            let id = ImageId::new(id.get());
            levels.remove(&id);
            levels.extend(level.map(|level| (id, level)));
        }
    }
}

/// Does `work`, and then locks again each image that has lost its lock, if `work` can use images.
pub async fn keeping(
    cx: &Context,
    uses_images: bool,
    work: impl Future<Output = Result<()>>,
) -> Result<()> {
    if !uses_images {
        return work.await;
    }
    let known = &cx.provider.image_locks.0;
    if let unknown @ None = &mut *known.lock().await {
        *unknown = Some(locked_by_this_user(&Operation::to_apply(cx)?).await?);
    }
    let outcome = work.await;
    if let Some(levels) = &*known.lock().await
        && let Err(failure) = restore(cx, levels).await
    {
        let detail = failure.cause() + "\n\nThe next plan shows any lock that is missing.";
        cx.report(Diagnostic::warning(
            "An image may have lost its lock",
            detail,
        ));
    }
    outcome
}

async fn locked_by_this_user(op: &Operation<'_>) -> Result<Levels> {
    let images = op.pool::<kind::Image>().await?;
    let lock = |image: &Object<kind::Image>| {
        let owner: UserId = image.xml().parsed("LOCK/OWNER")?;
        Some((owner, (image.id, image.lock?)))
    };
    let mut locks: Vec<_> = images.iter().filter_map(lock).collect();
    if !locks.is_empty() {
        let me = op.whoami().await?.id;
        locks.retain(|(owner, _)| *owner == me);
    }
    Ok(locks.into_iter().map(|(_, lock)| lock).collect())
}

async fn restore(cx: &Context, levels: &Levels) -> Result<()> {
    if levels.is_empty() {
        return Ok(());
    }
    let client = Operation::new(cx)?.cleanup_client();
    for image in client.fresh_pool::<kind::Image>().await? {
        if let (None, Some(level)) = (image.lock, levels.get(&image.id)) {
            client.lock(image.id, *level).await?;
        }
    }
    Ok(())
}
