//! Reading objects and pools.

use std::{sync::Arc, time::Duration};

use crate::{
    Client, Error, Id, Kind, Object, Result,
    kind::{self, Call},
    xml,
};

/// The pool filter for everything that the user may see.
const VISIBLE: i32 = -2;
/// An open end of a range of IDs, and the VM state filter for all but DONE.
const ANY: i32 = -1;

impl Client {
    /// Reads an object by its own `info` call. A VM that has ended is still described.
    pub async fn info<K: Kind>(&self, id: Id<K>) -> Result<Object<K>> {
        self.describe(id, false).await
    }

    /// Like [`info`](Self::info), with encrypted attributes in clear for administrators.
    pub async fn info_decrypted<K: Kind>(&self, id: Id<K>) -> Result<Object<K>> {
        self.describe(id, true).await
    }

    /// Reads an object, or proves that it is gone.
    pub async fn find<K: Kind>(&self, id: Id<K>) -> Result<Option<Object<K>>> {
        self.find_after(id, Duration::ZERO).await
    }

    /// Like [`find`](Self::find), for refreshing many objects in a row: it may answer from what it
    /// has read ahead, though never from before one of this client's writes.
    pub async fn refresh<K: Kind>(&self, id: Id<K>) -> Result<Option<Object<K>>> {
        self.find(id).await
    }

    /// Every object of a kind that the user may see, by ID. One download serves all lookups until
    /// this client next writes. Networks come without their leases, and VMs without their
    /// scheduled actions.
    pub async fn pool<K: Kind>(&self) -> Result<Arc<[Object<K>]>> {
        self.fresh_pool().await.map(Arc::from)
    }

    /// Like [`pool`](Self::pool), but always downloaded anew.
    pub async fn fresh_pool<K: Kind>(&self) -> Result<Vec<Object<K>>> {
        let method = format!("one.{}pool.info", K::API);
        if kind::same::<K, kind::Vm>() {
            self.list("one.vmpool.infoextended", (VISIBLE, ANY, ANY, ANY))
                .await
        } else if kind::same::<K, kind::Document>() {
            Err(Error::Invalid(
                "documents can be listed only by their type".to_owned(),
            ))
        } else if K::supports(Call::Filter) {
            self.list(&method, (VISIBLE, ANY, ANY)).await
        } else {
            self.list(&method, ()).await
        }
    }

    /// Every document of a type that the user may see, by ID, always downloaded anew.
    pub async fn document_pool(&self, document_type: i32) -> Result<Vec<Object<kind::Document>>> {
        self.list("one.documentpool.info", (VISIBLE, ANY, ANY, document_type))
            .await
    }

    /// The ID of the one visible object with this name.
    pub async fn id_by_name<K: Kind>(&self, name: &str) -> Result<Id<K>> {
        let pool = self.pool::<K>().await?;
        let matches: Vec<_> = pool
            .iter()
            .filter(|object| object.name == name)
            .map(|object| object.id.get())
            .collect();
        match matches[..] {
            [id] => Ok(Id::new(id)),
            _ => Err(Error::Name {
                noun: K::NOUN,
                name: name.to_owned(),
                matches,
            }),
        }
    }

    /// [`find`](Self::find), after about `pause`.
    pub(crate) async fn find_after<K: Kind>(
        &self,
        id: Id<K>,
        pause: Duration,
    ) -> Result<Option<Object<K>>> {
        self.sleep(pause).await?;
        match self.info(id).await {
            Ok(object) => Ok(Some(object).filter(|object| !object.is_gone())),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn describe<K: Kind>(&self, id: Id<K>, decrypt: bool) -> Result<Object<K>> {
        let method = kind::method::<K>("info");
        let xml: String = if kind::same::<K, kind::VmTemplate>() {
            let extended = false;
            self.read(&method, (id, extended, decrypt)).await?
        } else {
            self.read(&method, (id, decrypt)).await?
        };
        Object::from_xml(&xml)
    }

    async fn list<K: Kind>(
        &self,
        method: &str,
        params: impl crate::rpc::Params,
    ) -> Result<Vec<Object<K>>> {
        let pool: String = self.read(method, params).await?;
        let members =
            xml::members(&pool, K::ELEMENT).map_err(|reason| Error::bad_reply(method, reason))?;
        let mut objects = members
            .into_iter()
            .map(Object::from_xml)
            .collect::<Result<Vec<_>>>()?;
        objects.sort_by_key(|object| object.id);
        Ok(objects)
    }
}
