//! Reading one object, again and again if need be, through the poller where it is a VM.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::poller::{PollResult, Poller};
use crate::{
    Client, Id, Kind, Object, Result,
    attempt::{AttemptError, Effect},
    kind,
};

/// How long a VM's scheduled actions are taken to be unchanged while the rest of it is.
const SCHEDULE_LIFETIME: Duration = Duration::from_secs(60);

/// Reads one object.
pub(crate) struct Reader<'a, K> {
    client: &'a Client,
    id: Id<K>,
    completed: Option<Completed<K>>,
}

/// A VM that a batch described only in part, with what its own `info` said then.
struct Completed<K> {
    batched: Arc<str>,
    whole: Option<Object<K>>,
    epoch: u64,
    at: Instant,
}

impl<'a, K: Kind> Reader<'a, K> {
    pub(crate) fn new(client: &'a Client, id: Id<K>) -> Self {
        Self {
            client,
            id,
            completed: None,
        }
    }

    /// After about `pause`, reads the object or proves that it is gone.
    pub(crate) async fn find(&mut self, pause: Duration) -> Result<Option<Object<K>>> {
        let found = if kind::same::<K, kind::Vm>() {
            self.find_vm(pause).await?
        } else {
            self.client.sleep(pause).await?;
            self.own_info().await?
        };
        self.client
            .shared
            .scheduler
            .observe(self.id, found.as_ref());
        Ok(found.filter(|object| !object.is_gone()))
    }

    async fn find_vm(&mut self, pause: Duration) -> Result<Option<Object<K>>> {
        const METHOD: &str = "one.vm.info";
        let (client, id) = (self.client, Id::new(self.id.get()));
        // An ID that cannot be sent must not reach a batch.
        crate::rpc::request(METHOD, id)?;
        let attempt = || async {
            let poll = Poller::poll(&client.shared, id, pause);
            client
                .limited(METHOD, poll)
                .await
                .map_err(AttemptError::Final)?
        };
        match client
            .retry(client.shared.oned()?, Effect::None, METHOD, attempt)
            .await?
        {
            PollResult::Own(xml) => Object::from_xml(&xml).map(Some),
            PollResult::Gone => Ok(None),
            PollResult::Omitted => self.own_info().await,
            PollResult::Batched(xml) => match super::whole_vm(self.id, &xml) {
                Some(vm) => Ok(Some(vm)),
                None => self.complete(xml).await,
            },
        }
    }

    /// Reads what a batch left out, though not at every poll while nothing changes.
    async fn complete(&mut self, batched: Arc<str>) -> Result<Option<Object<K>>> {
        let (epoch, at) = (self.client.shared.epoch(), Instant::now());
        if let Some(last) = &self.completed
            && last.batched == batched
            && last.epoch == epoch
            && at - last.at < SCHEDULE_LIFETIME
        {
            return Ok(last.whole.clone());
        }
        let whole = self.own_info().await?;
        self.completed = Some(Completed {
            batched,
            whole: whole.clone(),
            epoch,
            at,
        });
        Ok(whole)
    }

    async fn own_info(&self) -> Result<Option<Object<K>>> {
        match self.client.info(self.id).await {
            Err(error) if error.is_not_found() => Ok(None),
            found => found.map(Some),
        }
    }
}
