//! Failures, sorted by what a caller can do about them.

use std::fmt;

use opennebula_client::{Error as ClientError, VmId};

use crate::secret::without_url_secrets;
use crate::text::listed;

/// The result of the runtime's work. A mere lookup returns the client's, so that it can serve as a probe.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. A front end turns each kind into advice in its own user's words.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The server could not be reached, and nothing was changed.
    Unreachable,
    /// The server failed within itself, or its reply made no sense.
    ServerFault,
    /// A write may or may not have happened.
    OutcomeUnknown,
    /// The deadline passed.
    TimedOut,
    /// The work was cancelled.
    Cancelled,
    /// The server does not accept the credentials.
    Unauthenticated,
    /// The user lacks a permission. To ordinary users, a lock looks the same.
    Unauthorized,
    /// A VM can be laid over a template only by a user who may create templates.
    MayNotExtendTemplate,
    /// Only administrators may set one of the attributes.
    RestrictedAttribute,
    /// A quota is full.
    OverQuota,
    /// The object is locked.
    Locked,
    /// Another object has that name.
    NameTaken,
    /// The address is taken, or the network has no free one.
    NoLease,
    /// Something that was named does not exist.
    NotFound,
    /// The request cannot be sent as it is.
    Invalid,
    /// The server refused for a reason that only its words give.
    Refused,
    /// The server accepted the call, and then could not carry it out.
    Failed,
    /// The object's state does not allow the call.
    WrongState {
        /// That state, as in "it is POWEROFF", if the object is known to rest in it.
        state: Option<String>,
    },
    /// Other objects use it.
    InUse,
    /// The scheduler had not placed the VM when time ran out.
    Unplaced,
    /// The guest was asked to shut down, and did not.
    ShutdownIgnored,
    /// The VM has failed, and takes no change of power until someone recovers it.
    NeedsRecovery,
    /// A running guest did not give up a device in time. It may still do so, unseen by the server.
    UnplugIgnored,
    /// A live resize failed, and the guest may hold a part of it.
    PartlyResized,
    /// The server took a change, and hosts did not carry it out for some of its VMs.
    NotInEffect,
    /// This VM has failed, and ending it would lose what its persistent disks hold.
    UnsavedDisks(VmId),
    /// Even a hard stop did not end the VM, and force was not allowed.
    NotEnded,
    /// Even a hard stop did not end this VM, and force would lose what its persistent disks hold.
    NotEndedWithUnsavedDisks(VmId),
    /// The front-end never asked for the file that was offered to it.
    UploadNotFetched,
    /// A restore would drop snapshots, and was not allowed to.
    WouldDropSnapshots,
}

impl ErrorKind {
    /// The server has codes for few of these, so its words decide the rest.
    fn of(error: &ClientError) -> Self {
        match error {
            ClientError::Unreachable { .. } => Self::Unreachable,
            ClientError::TimedOut { .. } => Self::TimedOut,
            ClientError::Failed { .. } => Self::Failed,
            ClientError::Cancelled => Self::Cancelled,
            ClientError::OutcomeUnknown { .. } => Self::OutcomeUnknown,
            ClientError::Name { matches, .. } if matches.is_empty() => Self::NotFound,
            ClientError::Invalid(_) | ClientError::Name { .. } => Self::Invalid,
            _ if error.is_unauthenticated() => Self::Unauthenticated,
            _ if error.is_over_quota() => Self::OverQuota,
            _ if error.is_locked() => Self::Locked,
            _ if error.says("restricted attribute") => Self::RestrictedAttribute,
            ClientError::Refused { method, .. }
                if method.ends_with(".instantiate") && error.says("CREATE TEMPLATE") =>
            {
                Self::MayNotExtendTemplate
            }
            _ if error.is_unauthorized() => Self::Unauthorized,
            _ if error.is_name_taken() => Self::NameTaken,
            _ if error.says("Cannot get IP/MAC lease") => Self::NoLease,
            _ if error.is_not_found() => Self::NotFound,
            _ if error.is_wrong_state() => Self::WrongState { state: None },
            _ if error.is_internal() => Self::ServerFault,
            ClientError::BadReply { .. } | ClientError::Flow { status: 502.., .. } => {
                Self::ServerFault
            }
            _ => Self::Refused,
        }
    }
}

/// Why something could not be done. Its text is whole: it has the words of its source in it.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    source: Option<Box<ClientError>>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            source: None,
        }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// An object cannot go while `users` have it.
    pub fn in_use(users: &[String]) -> Self {
        Self::new(
            ErrorKind::InUse,
            format!("It is in use by {}.", listed(users)),
        )
    }

    /// The same error, now that more is known of what it means.
    pub(crate) fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// The same error, with one more sentence.
    pub(crate) fn adding(self, sentence: &str) -> Self {
        let message = format!("{}. {sentence}", self.message.trim_end_matches('.'));
        Self { message, ..self }
    }

    /// What went wrong.
    pub fn kind(&self) -> &ErrorKind {
        &self.kind
    }

    /// The failed call or wait behind it, if there was one.
    pub fn client_error(&self) -> Option<&ClientError> {
        self.source.as_deref()
    }

    /// Whether the same request may succeed later by itself. If not, someone has to change the
    /// request or mend the cloud. Repeat a creation only through [`ensure`](crate::create::ensure).
    ///
    /// Cancelled work can be taken up again. A wrong state passes, unless the object is known to rest in it.
    pub fn is_retryable(&self) -> bool {
        use ErrorKind::*;
        match self.kind {
            Unreachable
            | ServerFault
            | OutcomeUnknown
            | TimedOut
            | Cancelled
            | OverQuota
            | Locked
            | NoLease
            | InUse
            | Unplaced
            | ShutdownIgnored
            | UnplugIgnored
            | WrongState { state: None } => true,
            Unauthenticated
            | Unauthorized
            | MayNotExtendTemplate
            | RestrictedAttribute
            | PartlyResized
            | NotInEffect
            | NameTaken
            | NotFound
            | Invalid
            | Refused
            | Failed
            | WrongState { state: Some(_) }
            | NeedsRecovery
            | UnsavedDisks(_)
            | NotEnded
            | UploadNotFetched
            | WouldDropSnapshots
            | NotEndedWithUnsavedDisks(_) => false,
        }
    }
}

impl From<ClientError> for Error {
    fn from(error: ClientError) -> Self {
        Self {
            kind: ErrorKind::of(&error),
            // The server quotes the URL that it could not fetch.
            message: without_url_secrets(&error.to_string()).into_owned(),
            source: Some(error.into()),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.client_error()?)
    }
}
