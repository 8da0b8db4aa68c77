//! Why an object is not ready, as its `Ready` condition says it.

use std::fmt;
use std::sync::LazyLock;

use opennebula_runtime::ErrorKind;
use opennebula_runtime::secret::{WITHHELD, without_url_secrets};
use regex::Regex;

pub type Result<T, E = Problem> = std::result::Result<T, E>;

const CONFLICT: &str = "Conflict";

/// Bootstrap data travels in Base64, and a server or a driver may quote a part of what it was sent.
static ENCODED: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new("[A-Za-z0-9+]{48}[A-Za-z0-9+/]*=*").ok());

#[derive(Clone, Debug)]
pub struct Problem {
    pub nature: Nature,
    pub reason: &'static str,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nature {
    /// Another Kubernetes object has to change, and we will be told when it does.
    Waiting,
    /// OpenNebula is at work on it, and we have to ask again.
    InProgress,
    /// OpenNebula is at work on a VM, and the poll of its cloud will tell us when that ends.
    Polled,
    /// Something is wrong, and is tried again.
    Failed,
    /// We could not find out how it is.
    Unknown,
}

impl Problem {
    pub fn new(nature: Nature, reason: &'static str, message: impl fmt::Display) -> Self {
        let mut message = without_url_secrets(&message.to_string()).into_owned();
        if let Some(encoded) = &*ENCODED {
            message = encoded.replace_all(&message, WITHHELD).into_owned();
        }
        Self {
            nature,
            reason,
            message,
        }
    }

    pub fn waiting(reason: &'static str, message: impl fmt::Display) -> Self {
        Self::new(Nature::Waiting, reason, message)
    }

    pub fn in_progress(reason: &'static str, message: impl fmt::Display) -> Self {
        Self::new(Nature::InProgress, reason, message)
    }

    pub fn polled(reason: &'static str, message: impl fmt::Display) -> Self {
        Self::new(Nature::Polled, reason, message)
    }

    pub fn failed(reason: &'static str, message: impl fmt::Display) -> Self {
        Self::new(Nature::Failed, reason, message)
    }

    /// Whether a Kubernetes object changed between our reading and our writing it.
    pub fn is_conflict(&self) -> bool {
        self.reason == CONFLICT
    }

    pub fn message(&self) -> &str {
        &self.message
    }
}

/// Says which step failed.
pub trait Doing<T> {
    /// `step` completes "Cannot …".
    fn doing(self, step: impl fmt::Display) -> Result<T>;
}

impl<T, E: Into<Problem>> Doing<T> for Result<T, E> {
    fn doing(self, step: impl fmt::Display) -> Result<T> {
        self.map_err(|error| {
            let mut problem = error.into();
            problem.message = format!("Cannot {step}: {}", problem.message);
            problem
        })
    }
}

impl From<opennebula_runtime::Error> for Problem {
    fn from(error: opennebula_runtime::Error) -> Self {
        use Nature::{Failed, Unknown};
        let (nature, reason, advice) = match error.kind() {
            ErrorKind::Unreachable if error.to_string().contains("invalid peer certificate") => (
                Unknown,
                "CloudUnavailable",
                "\nA private authority's certificate goes in the Secret, as ONE_CA_CERT.",
            ),
            ErrorKind::Unreachable | ErrorKind::ServerFault | ErrorKind::OutcomeUnknown => {
                (Unknown, "CloudUnavailable", "")
            }
            ErrorKind::TimedOut | ErrorKind::Cancelled => (Unknown, "TimedOut", ""),
            ErrorKind::Unauthenticated => (
                Unknown,
                "InvalidCredentials",
                "\nCheck ONE_AUTH in the Secret.",
            ),
            ErrorKind::MayNotExtendTemplate => (
                Failed,
                "NotAuthorized",
                "\nOpenNebula lets only a user who may create templates add to one.",
            ),
            ErrorKind::Unauthorized | ErrorKind::RestrictedAttribute => {
                (Failed, "NotAuthorized", "")
            }
            ErrorKind::OverQuota => (Failed, "OverQuota", ""),
            ErrorKind::NoLease => (Failed, "NoFreeAddress", ""),
            ErrorKind::Invalid => (Failed, "InvalidSpec", ""),
            _ => (Failed, "Refused", ""),
        };
        Self::new(nature, reason, format_args!("{error}{advice}"))
    }
}

impl From<opennebula_client::Error> for Problem {
    fn from(error: opennebula_client::Error) -> Self {
        opennebula_runtime::Error::from(error).into()
    }
}

impl From<kube::Error> for Problem {
    fn from(error: kube::Error) -> Self {
        let message = match error {
            kube::Error::Api(status) if status.is_conflict() => {
                return Self::in_progress(CONFLICT, status.message);
            }
            kube::Error::Api(status) => status.message,
            // This could quote a Secret.
            kube::Error::SerdeError(_) => "the API server's reply makes no sense".to_owned(),
            other => other.to_string(),
        };
        Self::new(Nature::Unknown, "KubernetesError", message)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}

#[cfg(test)]
mod tests {
    use super::Problem;

    #[test]
    fn a_message_quotes_neither_bootstrap_data_nor_the_password_in_a_url() {
        let data = "I2Nsb3VkLWNvbmZpZwp3cml0ZV9maWxlczoKLSBwYXRoOiAvZXRjL2t1/YmVybmV0ZXM=";
        let text =
            format!("bad value {data} in /var/lib/one/datastores/0 from http://ann:hunter2@one");
        assert_eq!(
            Problem::failed("Refused", text).message(),
            "bad value (withheld) in /var/lib/one/datastores/0 from http://ann:(withheld)@one"
        );
    }
}
