//! Leader election on a Lease. No clock is compared with another machine's.

use std::time::Duration;

use anyhow::anyhow;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::PostParams;
use opennebula_runtime::marker;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::api::filled;

/// CAPONE's lease, so that the two never work at once while one replaces the other.
const NAME: &str = "913e58a3.cluster.x-k8s.io";

pub struct Election {
    leases: Api<Lease>,
    identity: String,
    duration: Duration,
}

/// A version of the lease, and when we first saw it.
type Sighting = Option<(Option<String>, Instant)>;

impl Election {
    pub fn new(kube: &kube::Client, duration: Duration) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_default();
        Self {
            leases: Api::default_namespaced(kube.clone()),
            identity: format!("{host}_{}", marker::fresh()),
            // A lease counts in whole seconds.
            duration: Duration::from_secs(duration.as_secs().max(1)),
        }
    }

    /// Returns once this process is the leader.
    pub async fn win(&self) {
        tracing::info!("waiting for the lease {NAME}");
        let mut sighting = None;
        loop {
            match timeout(self.duration / 3, self.try_take(&mut sighting)).await {
                Ok(Ok(true)) => return,
                Ok(Ok(false)) => {}
                Ok(Err(error)) => tracing::warn!("cannot take the lease: {error}"),
                Err(_) => tracing::warn!("cannot take the lease: the API server does not answer"),
            }
            sleep(self.pause()).await;
        }
    }

    /// Renews the lease, and returns well before anyone else could take it if that fails.
    pub async fn hold(&self) -> anyhow::Error {
        let mut renewed = Instant::now();
        loop {
            sleep(self.pause()).await;
            let asked = Instant::now();
            match timeout_at(renewed + self.duration * 2 / 3, self.try_take(&mut None)).await {
                Ok(Ok(true)) => renewed = asked,
                Ok(Ok(false)) => return anyhow!("another manager has taken the lease"),
                Ok(Err(error)) if renewed.elapsed() < self.duration / 2 => {
                    tracing::warn!("cannot renew the lease: {error}");
                }
                Ok(Err(_)) | Err(_) => return anyhow!("the lease could not be renewed in time"),
            }
        }
    }

    /// Lets the next manager start at once.
    pub async fn resign(&self) {
        let resign = async {
            let mut lease = self.leases.get(NAME).await?;
            let spec = lease.spec.get_or_insert_default();
            if spec.holder_identity.take().as_ref() == Some(&self.identity) {
                self.leases
                    .replace(NAME, &PostParams::default(), &lease)
                    .await?;
            }
            Ok::<_, kube::Error>(())
        };
        if !matches!(timeout(self.duration / 3, resign).await, Ok(Ok(()))) {
            tracing::warn!("the lease is left to run out");
        }
    }

    fn pause(&self) -> Duration {
        self.duration / 7
    }

    /// False if another has it. The write fails if anyone else has written since the read.
    async fn try_take(&self, sighting: &mut Sighting) -> kube::Result<bool> {
        let mut lease = self.leases.get_opt(NAME).await?.unwrap_or_default();
        let version = lease.metadata.resource_version.clone();
        let spec = lease.spec.get_or_insert_default();
        let now = Some(MicroTime(Timestamp::now()));
        if filled(&spec.holder_identity) != Some(&self.identity) {
            sighting.take_if(|(seen, _)| *seen != version);
            let (_, since) = sighting.get_or_insert_with(|| (version.clone(), Instant::now()));
            let granted = spec.lease_duration_seconds.unwrap_or(0).unsigned_abs();
            let has_run_out = since.elapsed() > Duration::from_secs(granted.into());
            if filled(&spec.holder_identity).is_some() && !has_run_out {
                return Ok(false);
            }
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = now.clone();
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |it| it.saturating_add(1)));
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = self.duration.as_secs().try_into().ok();
        lease.metadata.name = Some(NAME.to_owned());
        match version {
            Some(_) => {
                self.leases
                    .replace(NAME, &PostParams::default(), &lease)
                    .await?
            }
            None => self.leases.create(&PostParams::default(), &lease).await?,
        };
        Ok(true)
    }
}
