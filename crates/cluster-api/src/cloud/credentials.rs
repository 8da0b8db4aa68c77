//! From the keys of a Secret to a client.

use std::time::Duration;

use opennebula_client::{Client, Credentials};

use super::identity::digest;
use crate::problem::{Nature, Problem, Result};

/// Long enough for machines that are made together to share a listing, and too short to hide a mended filter.
pub const CACHE_LIFETIME: Duration = Duration::from_secs(1);

/// What a Secret says. It has no `Debug`, so that it cannot be logged.
#[derive(Clone, Eq, Hash, PartialEq)]
pub struct Login {
    endpoint: String,
    username: String,
    password: String,
    authority: Option<Vec<u8>>,
}

impl Login {
    /// `value` gives the content of a key.
    pub fn from_secret(name: &str, value: impl Fn(&str) -> Option<Vec<u8>>) -> Result<Self> {
        let text = |key: &str| {
            let text = value(key).and_then(|bytes| String::from_utf8(bytes).ok());
            // A file, or `echo`, ends with a line break.
            match text
                .as_deref()
                .map(|text| text.trim_end_matches(['\r', '\n']))
            {
                None | Some("") => Err(invalid(format!("Secret {name:?} has no text in {key}."))),
                Some(text) => Ok(text.to_owned()),
            }
        };
        let (endpoint, auth) = (text("ONE_XMLRPC")?, text("ONE_AUTH")?);
        let Some((username, password)) = auth.split_once(':') else {
            return Err(invalid(format!(
                "ONE_AUTH in Secret {name:?} must be user:password or user:token."
            )));
        };
        Ok(Self {
            endpoint: endpoint.trim().to_owned(),
            username: username.to_owned(),
            password: password.to_owned(),
            authority: value("ONE_CA_CERT").filter(|pem| !pem.trim_ascii().is_empty()),
        })
    }

    /// The same for all users of one cloud, and no secret.
    pub fn cloud(&self) -> String {
        let address = self.endpoint.rsplit(['@']).next().unwrap_or_default();
        digest(address.trim_end_matches('/').trim_end_matches("/RPC2"))
    }

    /// The same for all passwords and tokens of one user.
    pub fn account(&self) -> String {
        digest(&format!("{} {}", self.cloud(), self.username))
    }

    pub fn client(&self) -> Result<Client> {
        let mut builder = Client::builder()
            .endpoint(&self.endpoint)
            .credentials(Credentials::new(&self.username, self.password.as_str()))
            .cache_lifetime(CACHE_LIFETIME)
            // Pacing is for callers that wait for each VM. We come back to ours later.
            .scheduler_pacing(false);
        if let Some(pem) = &self.authority {
            builder = builder.ca_pem(pem);
        }
        let unusable = |error| invalid(format!("The Secret cannot be used: {error}"));
        builder.build().map_err(unusable)
    }
}

fn invalid(message: String) -> Problem {
    Problem::new(Nature::Unknown, "InvalidCredentials", message)
}
