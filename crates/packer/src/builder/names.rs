//! Giving the results their names, which comes last. Under `-force`, what had a name steps aside.

use anyhow::{Result, bail};
use opennebula_client::{Client, Id, Kind, Object, kind};
use opennebula_runtime::create::own_named;
use opennebula_runtime::text::listed;

use super::removal::insist;
use crate::cloud::OrCannot;

/// The renamings of one kind of object.
pub struct Names<K> {
    /// Those that had the names when the build began.
    checked: Vec<Id<K>>,
    /// Each object that may have been renamed, with the name that it had before, oldest first.
    undo: Vec<(Id<K>, String)>,
    /// Those to delete once the build has succeeded.
    pub replaced: Vec<Id<K>>,
}

/// Why `-force` must not delete it.
fn obstacle<K: Kind>(old: &Object<K>) -> Option<String> {
    let vms = old.ids::<kind::Vm>("VMS");
    if old.lock.is_some() {
        Some("it is locked".to_owned())
    } else if old.field("PERSISTENT") == Some("1") {
        Some("it is persistent, and may hold data".to_owned())
    } else if !vms.is_empty() {
        let vms = listed(vms.iter().map(|id| format!("virtual machine {id}")));
        Some(format!("it is in use by {vms}"))
    } else {
        None
    }
}

impl<K: Kind> Names<K> {
    pub fn new() -> Self {
        Self {
            checked: Vec::new(),
            undo: Vec::new(),
            replaced: Vec::new(),
        }
    }

    /// Fails if the user has an object of that name that may not be replaced. Names are unique only among one user's.
    pub async fn check(&mut self, client: &Client, name: &str, force: bool) -> Result<()> {
        let find = async {
            match own_named::<K>(client, name).await?.first() {
                Some(id) => client.find(*id).await,
                None => Ok(None),
            }
        };
        let Some(old) = find.await.or_cannot(format!("check the name {name:?}"))? else {
            return Ok(());
        };
        if !force {
            bail!("The name is taken by {old}. Choose another, or replace it with -force.");
        }
        if let Some(obstacle) = obstacle(&old) {
            bail!("-force cannot replace {old}, since {obstacle}. Choose another name.");
        }
        self.checked.push(old.id);
        Ok(())
    }

    /// Fails if one that was replaced may not be deleted, as can have come about during the build.
    pub async fn check_again(&self, client: &Client, id: Id<K>) -> Result<()> {
        let read = async || (client.find(id).await).or_cannot(format!("read {} {id}", K::NOUN));
        let Some(old) = insist(read).await? else {
            return Ok(());
        };
        if !self.checked.contains(&id) {
            bail!(
                "Not deleting {old}, since it got the name during this build, perhaps from another."
            );
        }
        match obstacle(&old) {
            Some(obstacle) => bail!("Not deleting {old}, since {obstacle}."),
            None => Ok(()),
        }
    }

    /// `scratch_name` is one that marks the object as the build's own, should it have to give `name` back.
    pub async fn give(
        &mut self,
        client: &Client,
        new: Id<K>,
        name: &str,
        scratch_name: String,
        force: bool,
    ) -> Result<()> {
        let holders = own_named::<K>(client, name).await;
        match holders
            .or_cannot(format!("check the name {name:?}"))?
            .first()
        {
            Some(id) if *id == new => return Ok(()),
            Some(old) if force => {
                let mut aside = format!("retired-{old}-{name}");
                aside.truncate(aside.floor_char_boundary(128));
                self.rename(client, *old, &aside, name.to_owned()).await?;
                self.replaced.push(*old);
            }
            _ => {}
        }
        self.rename(client, new, name, scratch_name).await
    }

    async fn rename(&mut self, client: &Client, id: Id<K>, to: &str, back: String) -> Result<()> {
        self.undo.push((id, back));
        (client.rename(id, to).await).or_cannot(format!("name {} {id} {to:?}", K::NOUN))
    }

    pub async fn undo(&mut self, client: &Client) -> Result<()> {
        while let Some((id, name)) = self.undo.last() {
            let restore = async {
                match client.find(*id).await? {
                    Some(object) if object.name != *name => client.rename(*id, name).await,
                    _ => Ok(()),
                }
            };
            (restore.await).or_cannot(format!("name {} {id} {name:?} again", K::NOUN))?;
            self.undo.pop();
        }
        Ok(())
    }
}
