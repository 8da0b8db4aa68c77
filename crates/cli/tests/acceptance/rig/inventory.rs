//! Everything that a cloud holds, and how to remove it by force.

use std::fmt;
use std::pin::Pin;

use opennebula_client::{Client, Id, Kind, Progress, Recovery, Result, kind};

type Removal<'a> = Pin<Box<dyn Future<Output = Result<()>> + 'a>>;

pub struct Entry {
    pub noun: &'static str,
    id: u32,
    pub name: String,
    remove: fn(&Client, u32) -> Removal<'_>,
}

impl Entry {
    pub fn key(&self) -> (&'static str, u32) {
        (self.noun, self.id)
    }

    pub fn is<K: Kind>(&self, id: Id<K>) -> bool {
        self.key() == (K::NOUN, id.get())
    }

    pub fn remove<'a>(&self, client: &'a Client) -> Removal<'a> {
        (self.remove)(client, self.id)
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ({})", self.noun, self.id, self.name)
    }
}

/// In an order that they can be removed in.
pub async fn list(client: &Client) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    macro_rules! add {
        ($($kind:ident),*) => { $(entries.extend(pool::<kind::$kind>(client).await?);)* };
    }
    add!(
        BackupJob,
        Service,
        ServiceTemplate,
        Router,
        Vm,
        VmTemplate,
        VmGroup,
        Appliance,
        Marketplace,
        Image
    );
    add!(
        Network,
        NetworkTemplate,
        SecurityGroup,
        Hook,
        User,
        Group,
        Vdc
    );
    add!(Host, Datastore, Cluster);
    Ok(entries)
}

/// Newest first, so that a reservation comes before its network.
async fn pool<K: Kind>(client: &Client) -> Result<Vec<Entry>> {
    let objects = client.fresh_pool::<K>().await?.into_iter().rev();
    let entries = objects.map(|object| Entry {
        noun: K::NOUN,
        id: object.id.get(),
        name: object.name,
        remove: |client, id| Box::pin(remove(client, Id::<K>::new(id))),
    });
    Ok(entries.collect())
}

pub async fn remove<K: Kind>(client: &Client, id: Id<K>) -> Result<()> {
    let Some(object) = client.find(id).await? else {
        return Ok(());
    };
    if object.lock.is_some() {
        client.unlock(id).await?;
    }
    if K::NOUN == kind::Service::NOUN {
        // OneFlow names these, so they lack the test's prefix.
        let status = client
            .info(Id::<kind::Service>::new(id.get()))
            .await?
            .status()?;
        for vm in status.roles.iter().flat_map(|role| &role.nodes) {
            Box::pin(remove(client, *vm)).await?;
        }
        let owned = status.networks.iter().filter(|network| network.is_owned);
        for network in owned.filter_map(|network| network.id) {
            Box::pin(remove(client, network)).await?;
        }
    }
    if K::API == kind::Vm::API {
        let vm = Id::new(id.get());
        client.vm_recover(vm, Recovery::Delete).await?;
    } else {
        client.delete(id).await?;
    }
    let gone = client.wait(id, "to go", |seen| match seen {
        Some(_) => Progress::Pending("it is still there".into()),
        None => Progress::Done(()),
    });
    gone.await
}
