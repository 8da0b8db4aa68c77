//! Making an object exactly once.
//!
//! [`once_marked`] and [`once_named`] survive a lost reply. [`ensure`] also survives the end of the process.

use std::any::TypeId;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use opennebula_client::{Client, Id, Kind, Object, Owner, PoolFilter, Template, kind};

use crate::vm::{self, Shutdown, Termination};
use crate::{Error, ErrorKind, Result, marker};

type Reply<T> = opennebula_client::Result<T>;

/// The object that was made from `request` under the caller's `key`. If there is none, `write` is
/// given the request with the key as its marker, and makes it.
///
/// The key stands for one object, as a Kubernetes UID does, and only one caller uses it at a time.
/// The object is looked for by the request's `NAME` and the key, so keep its ID before renaming it.
pub async fn ensure<K: Kind, W>(
    client: &Client,
    key: &str,
    request: &Template,
    write: impl Fn(Template) -> W,
) -> Result<Id<K>>
where
    W: Future<Output = Reply<Id<K>>>,
{
    // The server trims values, and the key would then never be found again.
    if key.is_empty() || key.trim() != key || key.contains(char::is_control) {
        let reason =
            format!("{key:?} is not a key, which is one line with no blank at either end.");
        return Err(Error::new(ErrorKind::Invalid, reason));
    }
    let Some(name) = name_in(request) else {
        let reason = format!("The {} needs a NAME, by which to find it again.", K::NOUN);
        return Err(Error::new(ErrorKind::Invalid, reason));
    };
    if let Some(id) = find(client, name, key).await? {
        return Ok(id);
    }
    let request = request.clone().with(marker::KEY, key);
    once_marked(client, &request, || write(request.clone())).await
}

/// The object that [`ensure`] made with this name and key, if it still exists.
pub async fn find<K: Kind>(client: &Client, name: &str, key: &str) -> Result<Option<Id<K>>> {
    Ok(find_marked(client, Some(name.trim()), key)
        .await?
        .into_iter()
        .next())
}

/// Runs `write`, which sends `request`. If its reply is lost, the request's marker tells whether it arrived.
pub async fn once_marked<K: Kind, W>(
    client: &Client,
    request: &Template,
    write: impl Fn() -> W,
) -> Result<Id<K>>
where
    W: Future<Output = Reply<Id<K>>>,
{
    let Some(mark) = request.get(marker::KEY) else {
        let reason = format!("The request has no {}.", marker::KEY);
        return Err(Error::new(ErrorKind::Invalid, reason));
    };
    let made = |client: Client| async move { find_marked(&client, name_in(request), mark).await };
    let (id, twins) = once_with_twins(client, write, made).await?;
    remove_twins(client, twins).await;
    Ok(id)
}

/// Runs `write`, and returns what it made and any twins, for the caller to remove. `made` lists all
/// that the write has made, oldest first.
///
/// A call that was sent again may arrive twice, so this then goes on looking for the client's
/// [`late_call_limit`](Client::late_call_limit).
pub async fn once_with_twins<T: PartialEq, W, L>(
    client: &Client,
    write: impl Fn() -> W,
    made: impl Fn(Client) -> L,
) -> Reply<(T, Vec<T>)>
where
    W: Future<Output = Reply<T>>,
    L: Future<Output = Reply<Vec<T>>>,
{
    let sends = AtomicUsize::new(0);
    let counted = || {
        sends.fetch_add(1, Ordering::Relaxed);
        write()
    };
    let first = |client| {
        let all = made(client);
        async { Ok(all.await?.into_iter().next()) }
    };
    let kept = client.once(counted, first).await?;
    let mut twins = Vec::new();
    if sends.into_inner() > 1 && client.sleep(client.late_call_limit()).await.is_ok() {
        twins = made(client.clone()).await.unwrap_or_default();
        twins.retain(|twin| *twin != kept);
    }
    Ok((kept, twins))
}

/// Removes what a late call made. A failure is only logged, since nothing may keep the caller from storing its own ID.
pub async fn remove_twins<K: Kind>(client: &Client, twins: impl IntoIterator<Item = Id<K>>) {
    for twin in twins {
        if let Err(error) = remove(client, twin).await {
            tracing::error!(
                "{} {twin} was made twice over, and could not be removed: {error}",
                K::NOUN
            );
        }
    }
}

async fn remove<K: Kind>(client: &Client, id: Id<K>) -> Result<()> {
    if TypeId::of::<K>() != TypeId::of::<kind::Vm>() {
        return Ok(client.delete(id).await?);
    }
    let at_once = Termination {
        shutdown: Shutdown::Hard,
        grace: Duration::ZERO,
        may_force: false,
    };
    vm::terminate(client, &client.info(Id::new(id.get())).await?, at_once).await
}

/// Runs `write`, a call that takes no marker and makes an object called `name`. If its reply is
/// lost, only a single new object of this user's with that name is taken for its result.
pub async fn once_named<K: Kind, W>(
    client: &Client,
    name: &str,
    write: impl Fn() -> W,
) -> Result<Id<K>>
where
    W: Future<Output = Reply<Id<K>>>,
{
    let before = &own_named::<K>(client, name).await?;
    let probe = |client: Client| async move { find_new(&client, name, before).await };
    Ok(client.once(write, probe).await?)
}

fn name_in(request: &Template) -> Option<&str> {
    request
        .get("NAME")
        .map(str::trim)
        .filter(|name| !name.is_empty())
}

async fn find_marked<K: Kind>(
    client: &Client,
    name: Option<&str>,
    mark: &str,
) -> Reply<Vec<Id<K>>> {
    if let Some(name) = name
        && TypeId::of::<K>() == TypeId::of::<kind::Vm>()
    {
        return find_marked_vm(client, name, mark).await;
    }
    // A clone has its original's marker, and a higher ID.
    let pool = client.fresh_pool::<K>().await?;
    let is_it = |object: &&Object<K>| {
        marker::is_on(object, mark) && name.is_none_or(|name| object.name.trim() == name)
    };
    Ok(pool.iter().filter(is_it).map(|object| object.id).collect())
}

/// The short listing has no markers, but is small. Only the VMs of that name are read in full.
async fn find_marked_vm<K: Kind>(client: &Client, name: &str, mark: &str) -> Reply<Vec<Id<K>>> {
    let mut found = Vec::new();
    for summary in client.vm_summaries(&PoolFilter::default()).await? {
        if summary.name.trim() == name
            && let Some(vm) = client.find(summary.id).await?
            && marker::is_on(&vm, mark)
        {
            found.push(Id::new(vm.id.get()));
        }
    }
    Ok(found)
}

/// This user's objects called `name`.
pub async fn own_named<K: Kind>(client: &Client, name: &str) -> Reply<Vec<Id<K>>> {
    let pool = client.fresh_pool::<K>().await?;
    let is_ours = |owner: &Owner| owner.uname == client.username();
    let ours = pool
        .iter()
        .filter(|object| object.name == name && object.owner.as_ref().is_none_or(is_ours));
    Ok(ours.map(|object| object.id).collect())
}

/// The one object of ours called `name` that is not among those seen `before` a call.
async fn find_new<K: Kind>(client: &Client, name: &str, before: &[Id<K>]) -> Reply<Option<Id<K>>> {
    let mut found = own_named(client, name).await?;
    found.retain(|id| !before.contains(id));
    match found.as_slice() {
        [] | [_] => Ok(found.pop()),
        several => Err(opennebula_client::Error::Name {
            noun: K::NOUN,
            name: name.to_owned(),
            matches: several.iter().map(|id| id.get()).collect(),
        }),
    }
}
