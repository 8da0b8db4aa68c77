//! Giving the results their names, which comes last. Under `-force`, what had a name steps aside.

use anyhow::{Result, bail};
use opennebula_client::{Client, Id, Kind};
use opennebula_runtime::create::own_named;
use opennebula_runtime::text::listed;

use crate::cloud::OrCannot;

/// The renamings of one kind of object.
pub struct Names<K> {
    /// Each object that may have been renamed, with the name that it had before, oldest first.
    undo: Vec<(Id<K>, String)>,
    /// Those to delete once the build has succeeded.
    pub replaced: Vec<Id<K>>,
}

/// Fails if the user has an object of that name that may not be replaced. Names are unique only among one user's.
pub async fn check<K: Kind>(client: &Client, name: &str, force: bool) -> Result<()> {
    let find = async {
        match own_named::<K>(client, name).await?.first() {
            Some(id) => client.find(*id).await,
            None => Ok(None),
        }
    };
    let Some(old) = find.await.or_cannot(format!("check the name {name:?}"))? else {
        return Ok(());
    };
    let vms = old.ids::<opennebula_client::kind::Vm>("VMS");
    let obstacle = if !force {
        bail!("The name is taken by {old}. Choose another, or replace it with -force.");
    } else if old.lock.is_some() {
        "it is locked".to_owned()
    } else if old.field("PERSISTENT") == Some("1") {
        "it is persistent, and may hold data".to_owned()
    } else if !vms.is_empty() {
        let vms = listed(vms.iter().map(|id| format!("virtual machine {id}")));
        format!("it is in use by {vms}")
    } else {
        return Ok(());
    };
    bail!("-force cannot replace {old}, since {obstacle}. Choose another name.")
}

impl<K: Kind> Names<K> {
    pub fn new() -> Self {
        Self {
            undo: Vec::new(),
            replaced: Vec::new(),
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
            // One that has come into use meanwhile stays on under its other name.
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
