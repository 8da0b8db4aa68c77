//! What decides whether a failed call is sent again.

use crate::Error;

/// What a call does to the cloud, which decides whether it may be sent twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    None,
    Idempotent,
    Once,
}

impl Effect {
    /// The error for a reply that makes no sense.
    pub(crate) fn garbled(self, method: &str, reason: String) -> Error {
        match self {
            Self::None => Error::bad_reply(method, reason),
            Self::Idempotent | Self::Once => Error::OutcomeUnknown {
                method: method.to_owned(),
                reason,
            },
        }
    }
}

/// Why one attempt failed.
#[derive(Clone, Debug)]
pub(crate) enum AttemptError {
    /// The server certainly did not act.
    NotDelivered(String),
    /// The server may have acted, and the next attempt may go better.
    Lost(String),
    /// The server may have acted, and its reply makes no sense.
    Garbled(String),
    /// The server did not act, and never will.
    Final(Error),
}
