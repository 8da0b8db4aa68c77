//! Pool listings, always downloaded anew.

use std::{collections::HashSet, marker::PhantomData};

use super::{ANY, PoolFilter};
use crate::{
    Client, Element, Error, Kind, Object, Result, VmSummary,
    kind::{self, Call},
    rpc::Params,
    xml,
};

impl Client {
    /// The objects of a kind that pass `filter`, by ID, always downloaded anew.
    ///
    /// Networks come without their leases, and VMs without their scheduled actions. For VMs,
    /// [`vm_summaries`](Self::vm_summaries) costs far less.
    pub async fn list<K: Kind>(&self, filter: &PoolFilter) -> Result<Vec<Object<K>>> {
        let method = format!("one.{}pool.info", K::API);
        let (params, limit) = (filter.params()?, filter.limit());
        if kind::same::<K, kind::Vm>() {
            let params = (params, filter.state_flag().unwrap_or(ANY));
            self.download("one.vmpool.infoextended", params, limit)
                .await
        } else if filter.state_flag().is_some() {
            Err(Error::Invalid(
                "only virtual machines can be listed by state".to_owned(),
            ))
        } else if let Some(document_type) = K::DOCUMENT_TYPE {
            self.download(&method, (params, document_type), limit).await
        } else if kind::same::<K, kind::Document>() {
            Err(Error::Invalid(
                "documents can be listed only by their type".to_owned(),
            ))
        } else if K::supports(Call::Filter) {
            self.download(&method, params, limit).await
        } else if *filter == PoolFilter::default() {
            self.download(&method, (), limit).await
        } else {
            Err(Error::Invalid(format!(
                "OpenNebula can neither filter nor page the {} pool",
                K::NOUN
            )))
        }
    }

    /// The VMs that pass `filter` in the server's short form, by ID, always downloaded anew.
    pub async fn vm_summaries(&self, filter: &PoolFilter) -> Result<Vec<VmSummary>> {
        const METHOD: &str = "one.vmpool.info";
        let params = (filter.params()?, filter.state_flag().unwrap_or(ANY));
        let pool: String = self.read(METHOD, params).await?;
        let bad = |reason| Error::bad_reply(METHOD, reason);
        let members = xml::members(&pool, kind::Vm::ELEMENT).map_err(bad)?;
        let mut vms = Vec::new();
        for member in members.into_iter().take(filter.limit()) {
            let vm = VmSummary::of(&Element::parse(member).map_err(bad)?);
            vms.push(vm.ok_or_else(|| bad("it lists a VM without an ID".to_owned()))?);
        }
        vms.sort_by_key(|vm| vm.id);
        Ok(vms)
    }

    /// Walks through the objects that pass `filter`, `size` at a time, so that a large pool is
    /// never in memory at once.
    ///
    /// No object comes twice. But the server counts its offsets anew for each page, so one can be
    /// missed if another is deleted during the walk.
    pub fn pages<K: Kind>(&self, filter: &PoolFilter, size: u32) -> Pages<K> {
        Pages {
            client: self.clone(),
            filter: filter.clone(),
            size,
            offset: Some(0),
            seen: HashSet::new(),
            kind: PhantomData,
        }
    }

    /// Like [`pool`](Self::pool), but always downloaded anew.
    pub async fn fresh_pool<K: Kind>(&self) -> Result<Vec<Object<K>>> {
        self.list(&PoolFilter::default()).await
    }

    /// Every document of a type that the user may see, by ID, always downloaded anew.
    pub async fn document_pool(&self, document_type: i32) -> Result<Vec<Object<kind::Document>>> {
        let params = (PoolFilter::default().params()?, document_type);
        self.download("one.documentpool.info", params, usize::MAX)
            .await
    }

    async fn download<K: Kind>(
        &self,
        method: &str,
        params: impl Params,
        limit: usize,
    ) -> Result<Vec<Object<K>>> {
        let pool: String = self.read(method, params).await?;
        let members =
            xml::members(&pool, K::ELEMENT).map_err(|reason| Error::bad_reply(method, reason))?;
        let mut objects = members
            .into_iter()
            .take(limit)
            .map(Object::from_xml)
            .collect::<Result<Vec<_>>>()?;
        objects.sort_by_key(|object| object.id);
        Ok(objects)
    }
}

/// A walk through a pool, from [`Client::pages`].
#[derive(Debug)]
#[must_use = "nothing is read until `next` is called"]
pub struct Pages<K> {
    client: Client,
    filter: PoolFilter,
    size: u32,
    /// None after the last page.
    offset: Option<u32>,
    seen: HashSet<u32>,
    kind: PhantomData<K>,
}

impl<K: Kind> Pages<K> {
    /// The next page, which is never empty, or `None` after the last. After an error, the next
    /// call asks for the same page again.
    pub async fn next(&mut self) -> Result<Option<Vec<Object<K>>>> {
        while let Some(offset) = self.offset {
            let filter = self.filter.clone().page(offset, self.size);
            let mut page = self.client.list::<K>(&filter).await?;
            self.offset = if page.len() < self.size as usize {
                None
            } else {
                offset.checked_add(self.size)
            };
            // Each object that is made during the walk pushes an old one onto the next page.
            page.retain(|object| self.seen.insert(object.id.get()));
            if !page.is_empty() {
                return Ok(Some(page));
            }
        }
        Ok(None)
    }
}
