//! Reaching OpenNebula, and wording its failures.

use std::fmt::{self, Display};
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use opennebula_client::{Client, ClientBuilder, Credentials, Environment, Settings};
use opennebula_runtime::{Error, ErrorKind};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::protocol::{Problems, given};

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Connection {
    /// The address of OpenNebula's XML-RPC API, such as `https://one.example.com:2633/RPC2`. The default is
    /// `OPENNEBULA_ENDPOINT`, `ONE_XMLRPC` or `~/.one/one_endpoint`.
    endpoint: Option<String>,
    /// The name or ID of a zone in a federation. The default is `OPENNEBULA_ZONE`, or the zone of `endpoint`.
    zone: Option<String>,
    /// The user to act as. The default is `OPENNEBULA_USERNAME`, or the one in the file that `ONE_AUTH`
    /// names or in `~/.one/one_auth`.
    username: Option<String>,
    /// That user's password, or a login token. The default is `OPENNEBULA_PASSWORD`, or the one in that file.
    password: Option<String>,
    /// Accepts any TLS certificate from the server. The default is `OPENNEBULA_INSECURE`, or `false`.
    insecure: Option<bool>,
    /// A PEM file with the certificate authorities to trust, in place of the system's. The default is
    /// `OPENNEBULA_CA_FILE`.
    ca_file: Option<String>,
    /// A PEM file with a certificate to show to the server. The default is `OPENNEBULA_CLIENT_CERTIFICATE`.
    client_certificate: Option<String>,
    /// A PEM file with that certificate's key, unless the certificate's file holds it. The default is
    /// `OPENNEBULA_CLIENT_KEY`.
    client_key: Option<String>,
}

impl Connection {
    /// Checks only what is written, so that a template can be validated where there are no credentials.
    pub fn check(&self, problems: &mut Problems) {
        let anyone = |endpoint: &str| Settings::new(endpoint, Credentials::new("anyone", ""));
        let build = |settings: Settings| ClientBuilder::from(settings).build();
        problems.parse("endpoint", given(&self.endpoint), |it| build(anyone(it)));
        for (path, file) in [
            ("ca_file", &self.ca_file),
            ("client_certificate", &self.client_certificate),
            ("client_key", &self.client_key),
        ] {
            // People put the key itself there, so the value is not quoted.
            problems.parse(path, given(file), |file| {
                (PathBuf::from(file).metadata())
                    .map_err(|why| format!("cannot read the file: {why}"))
            });
        }
    }

    pub async fn connect(&self) -> Result<Client> {
        let settings = Environment::new(|name: &str| self.variable(name)).settings();
        let settings = settings.map_err(|error| {
            anyhow!("Cannot reach OpenNebula: {error}. The arguments `endpoint`, `username` and `password` can stand in for the environment.")
        })?;
        let settings = Settings {
            flow_endpoint: None,
            ..settings
        };
        let client = (ClientBuilder::from(settings).build()).or_cannot("reach OpenNebula")?;
        match self.variable("OPENNEBULA_ZONE").filter(|it| !it.is_empty()) {
            Some(zone) => {
                (client.in_zone(&zone).await).or_cannot(format!("reach the zone {zone:?}"))
            }
            None => Ok(client),
        }
    }

    /// The environment, with each argument in the place of its variable.
    fn variable(&self, name: &str) -> Option<String> {
        let insecure = self.insecure.map(|flag| flag.to_string());
        let argument = match name.strip_prefix("OPENNEBULA_").unwrap_or_default() {
            "ENDPOINT" => &self.endpoint,
            "ZONE" => &self.zone,
            "USERNAME" => &self.username,
            "PASSWORD" => &self.password,
            "INSECURE" => &insecure,
            "CA_FILE" => &self.ca_file,
            "CLIENT_CERTIFICATE" => &self.client_certificate,
            "CLIENT_KEY" => &self.client_key,
            _ => &None,
        };
        (given(argument).map(str::to_owned)).or_else(|| std::env::var(name).ok())
    }
}

/// What could not be done, why, and what to do about it.
#[derive(Debug)]
pub struct Failure {
    goal: String,
    cause: Error,
}

impl Failure {
    /// Whether a call may have been sent that the server has yet to act on.
    pub fn is_in_doubt(error: &anyhow::Error) -> bool {
        (error.downcast_ref::<Self>())
            .is_some_and(|it| *it.cause.kind() == ErrorKind::OutcomeUnknown)
    }

    fn advice(&self) -> &'static str {
        match self.cause.kind() {
            ErrorKind::Unreachable => " Check `endpoint`, and that the server is up.",
            ErrorKind::Unauthenticated => {
                " Check `username` and `password`. A login token may have expired."
            }
            ErrorKind::OverQuota => " Free some of the quota, or ask an administrator for more.",
            ErrorKind::MayNotExtendTemplate => {
                " Only a user who may create templates can give a template's VM a key or a size. Ask for that right, or use `source_image` alone."
            }
            ErrorKind::NoLease => " Choose another `ip`, or a network that has a free address.",
            ErrorKind::Unplaced => " Ask for less `cpu` or `memory`, or raise `boot_timeout`.",
            ErrorKind::ShutdownIgnored => {
                " Set a `shutdown_command` if the guest ignores the power button, or raise `shutdown_timeout`."
            }
            _ => "",
        }
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = self.cause.to_string();
        let (goal, cause) = (&self.goal, cause.trim_end_matches('.'));
        write!(f, "Cannot {goal}: {cause}.{}", self.advice())
    }
}

impl std::error::Error for Failure {}

pub trait OrCannot<T> {
    /// `goal` completes "Cannot …".
    fn or_cannot(self, goal: impl Display) -> Result<T>;
}

impl<T, E: Into<Error>> OrCannot<T> for Result<T, E> {
    fn or_cannot(self, goal: impl Display) -> Result<T> {
        self.map_err(|cause| {
            let (goal, cause) = (goal.to_string(), cause.into());
            Failure { goal, cause }.into()
        })
    }
}
