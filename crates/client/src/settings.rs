//! Where the cloud is, and who we are there.

use std::{fmt, path::PathBuf, time::Duration};

use secrecy::{ExposeSecret, SecretString};

/// How to reach a cloud. `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY` also apply,
/// except to a loopback address.
#[derive(Clone)]
pub struct Settings {
    /// oned's XML-RPC address. Without a path, `/RPC2` is meant.
    pub endpoint: String,
    /// OneFlow's address, which only services need.
    pub flow_endpoint: Option<String>,
    /// Who we are, to both.
    pub credentials: Credentials,
    /// Accepts any server certificate.
    pub insecure: bool,
    /// A PEM file of the authorities to trust, instead of the system's.
    pub ca_file: Option<PathBuf>,
    /// A PEM file with a certificate to show to the server.
    pub client_certificate: Option<PathBuf>,
    /// A PEM file with that certificate's key, unless its own file holds it.
    pub client_key: Option<PathBuf>,
    /// How long the server may stay silent before a reply counts as lost.
    pub reply_timeout: Duration,
}

impl Settings {
    /// Settings for oned alone, with the system's authorities.
    pub fn new(endpoint: impl Into<String>, credentials: Credentials) -> Self {
        Self {
            endpoint: endpoint.into(),
            flow_endpoint: None,
            credentials,
            insecure: false,
            ca_file: None,
            client_certificate: None,
            client_key: None,
            reply_timeout: Duration::from_secs(90),
        }
    }

    /// The endpoint without the parts that can hold a secret.
    pub fn printable_endpoint(&self) -> String {
        crate::http::printable(&self.endpoint)
    }
}

// An address can hold a password too.
impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("endpoint", &self.printable_endpoint())
            .field("credentials", &self.credentials)
            .field("insecure", &self.insecure)
            .finish_non_exhaustive()
    }
}

/// A user's name, with a password or a login token.
#[derive(Clone, Debug)]
pub struct Credentials {
    /// The user's name.
    pub username: String,
    /// The password, or a login token in its place.
    pub password: SecretString,
}

impl Credentials {
    /// Credentials from a name and a password or token.
    pub fn new(username: impl Into<String>, password: impl Into<SecretString>) -> Self {
        Self {
            username: username.into(),
            password: password.into(),
        }
    }

    /// The first parameter of every call.
    pub(crate) fn session(&self) -> String {
        format!("{}:{}", self.username, self.password.expose_secret())
    }
}
