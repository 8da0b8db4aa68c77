//! The server takes an image's lock off whenever the image changes state, as it does when the first
//! VM or clone starts to use it and when the last one stops. We put back what a use so removes.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::time::Instant;

use opennebula_client::{Id, ImageId, ImageState, Kind, LockLevel, Object, UserId, VmId, kind};
use tfplugin::Diagnostic;
use tokio::sync::Mutex;

use super::{Context, Operation, Result};

type Image = Object<kind::Image>;
type Locks = BTreeMap<ImageId, Lock>;

/// The images that this user has locked. They are read once in a run, before its first use of any image.
#[derive(Default)]
pub struct ImageLocks(Mutex<Option<Known>>);

struct Known {
    locks: Locks,
    /// When the reading began that they were last compared with.
    read_at: Instant,
}

struct Lock {
    level: LockLevel,
    /// How the image was last seen, or none if that may have changed. While it is the same, only a person can have unlocked it.
    usage: Option<(ImageState, Vec<VmId>)>,
}

impl Lock {
    fn of(image: &Image, level: LockLevel) -> Self {
        let usage = Some((image.state(), image.vms()));
        Self { level, usage }
    }
}

impl ImageLocks {
    /// Records the lock that an object is to keep, if it is an image.
    pub async fn note<K: Kind>(&self, id: Id<K>, level: Option<LockLevel>) {
        if TypeId::of::<K>() == TypeId::of::<kind::Image>()
            && let Some(Known { locks, .. }) = &mut *self.0.lock().await
        {
            let id = ImageId::new(id.get());
            locks.remove(&id);
            locks.extend(level.map(|level| (id, Lock { level, usage: None })));
        }
    }

    /// Records that a copy of the image has begun, which leaves no other trace once it is done.
    pub async fn note_copy(&self, id: ImageId) {
        let mut known = self.0.lock().await;
        if let Some(lock) = known.as_mut().and_then(|known| known.locks.get_mut(&id)) {
            lock.usage = None;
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
        let read_at = Instant::now();
        let locks = locked_by_this_user(&Operation::to_apply(cx)?).await?;
        *unknown = Some(Known { locks, read_at });
    }
    let outcome = work.await;
    let ended = Instant::now();
    // One reading serves all whose work had ended when it began.
    if let Some(known) = &mut *known.lock().await
        && known.read_at <= ended
        && let Err(failure) = restore(cx, known).await
    {
        let detail = failure.cause() + "\n\nThe next plan shows any lock that is missing.";
        cx.report(Diagnostic::warning(
            "An image may have lost its lock",
            detail,
        ));
    }
    outcome
}

async fn locked_by_this_user(op: &Operation<'_>) -> Result<Locks> {
    let mut locks = Locks::new();
    for image in op.pool::<kind::Image>().await?.iter() {
        if let (Some(level), Some(owner)) = (image.lock, image.xml().parsed::<UserId>("LOCK/OWNER"))
            && owner == op.whoami().await?.id
        {
            locks.insert(image.id, Lock::of(image, level));
        }
    }
    Ok(locks)
}

async fn restore(cx: &Context, known: &mut Known) -> Result<()> {
    if known.locks.is_empty() {
        return Ok(());
    }
    let client = Operation::new(cx)?.cleanup_client();
    let (mut locks, read_at) = (Locks::new(), Instant::now());
    for image in client.fresh_pool::<kind::Image>().await? {
        let Some(before) = known.locks.get(&image.id) else {
            continue;
        };
        let now = Lock::of(&image, before.level);
        match image.lock {
            None if now.usage == before.usage => continue,
            None => client.lock(image.id, now.level).await?,
            Some(_) => {}
        }
        locks.insert(image.id, now);
    }
    *known = Known { locks, read_at };
    Ok(())
}
