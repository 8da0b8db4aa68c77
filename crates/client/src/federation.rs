//! Reaching the other zones of a federation.

use reqwest::Url;

use crate::{
    Client, Error, Object, Result, Settings, ZoneId,
    http::{is_loopback, printable},
    kind::Zone,
};

impl Client {
    /// A client for the zone with this name or ID, at the endpoint that the federation lists for it.
    ///
    /// In another zone than this client's, OneFlow is the zone's `ONEFLOW_ENDPOINT` or none, since
    /// ours would start services in the wrong place. The new client has no scope, and keeps what
    /// the [builder](Self::builder) set.
    pub async fn in_zone(&self, zone: &str) -> Result<Client> {
        let zones = self.pool::<Zone>().await?;
        let by_id = || {
            zones
                .iter()
                .find(|candidate| zone.parse() == Ok(candidate.id))
        };
        let found = by_id().or_else(|| zones.iter().find(|candidate| candidate.name == zone));
        let found = found.ok_or_else(|| {
            let known: Vec<_> = zones.iter().map(Object::to_string).collect();
            Error::Invalid(format!(
                "there is no zone {zone:?}; this user can see: {}",
                known.join(", ")
            ))
        })?;
        let tuning = self.shared.tuning.clone();
        // A zone often lists itself as localhost, so an address that is known to work is kept.
        if self.own_zone().await? == Some(found.id) {
            return Ok(Client::tuned(self.settings().clone(), tuning));
        }
        let home = &self.shared.oned()?.url;
        let listed = |key| listed_address(found, key, home);
        let endpoint = listed("ENDPOINT")?
            .ok_or_else(|| Error::Invalid(format!("{found} lists no ENDPOINT")))?;
        let flow_endpoint = listed("ONEFLOW_ENDPOINT").unwrap_or_else(|error| {
            tracing::warn!("OneFlow will not be used: {error}");
            None
        });
        let settings = Settings {
            endpoint,
            flow_endpoint,
            ..self.settings().clone()
        };
        Ok(Client::tuned(settings, tuning))
    }

    pub(crate) async fn own_zone(&self) -> Result<Option<ZoneId>> {
        let configuration = self.configuration().await?;
        let federation = configuration.vector("FEDERATION");
        Ok(federation.and_then(|federation| federation.parsed("ZONE_ID")))
    }
}

/// An address from a zone's template, if it is as fit for our credentials as `home` is.
fn listed_address(zone: &Object<Zone>, key: &str, home: &Url) -> Result<Option<String>> {
    let Some(address) = zone.template.get(key).filter(|address| !address.is_empty()) else {
        return Ok(None);
    };
    let fault = match Url::parse(address) {
        Ok(url) if is_loopback(&url) && !is_loopback(home) => {
            "is an address only on the zone's own front-end"
        }
        Ok(url) if home.scheme() == "https" && url.scheme() != "https" => {
            "would carry the credentials without TLS"
        }
        Ok(url) if url.has_host() => return Ok(Some(address.to_owned())),
        _ => "cannot be used",
    };
    Err(Error::Invalid(format!(
        "the {key} of {zone}, {}, {fault}; configure the zone's address directly instead",
        printable(address)
    )))
}
