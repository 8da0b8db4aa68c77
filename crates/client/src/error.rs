//! What can go wrong, in terms that a caller can act on.

/// The result of anything that the client does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

const AUTHENTICATION: i32 = 256;
const AUTHORIZATION: i32 = 512;
const INTERNAL: i32 = 8192;
const NO_SUCH_OBJECT: i32 = 1024;

/// Why a call or a wait did not succeed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// oned understood the call and said no.
    #[error("{text} ({method}, error {code})")]
    Refused {
        /// The XML-RPC method, such as `one.vm.attach`.
        method: String,
        /// oned's error code, or the negative code of an XML-RPC fault.
        code: i32,
        /// The server's words.
        text: String,
    },
    /// OneFlow said no.
    #[error("{text} (OneFlow, {method}, HTTP {status})")]
    Flow {
        /// The HTTP method and path.
        method: String,
        /// The HTTP status.
        status: u16,
        /// The server's words.
        text: String,
    },
    /// The server could not be reached, and nothing was changed.
    #[error("cannot reach {endpoint}: {reason}")]
    Unreachable {
        /// The address that was tried.
        endpoint: String,
        /// What happened on the last attempt.
        reason: String,
    },
    /// A write may or may not have happened.
    #[error("the reply to {method} was lost, so it may or may not have happened: {reason}")]
    OutcomeUnknown {
        /// The call whose reply was lost.
        method: String,
        /// What happened instead of a reply.
        reason: String,
    },
    /// The reply is not one that OpenNebula would give.
    #[error("cannot understand the reply to {method}: {reason}")]
    BadReply {
        /// The call that was answered.
        method: String,
        /// What is wrong with the reply.
        reason: String,
    },
    /// The input or the settings cannot be used, and nothing was sent.
    #[error("{0}")]
    Invalid(String),
    /// A name matches no object, or several.
    #[error("{}", describe_matches(noun, name, matches))]
    Name {
        /// The kind of object.
        noun: &'static str,
        /// The name that was looked up.
        name: String,
        /// The IDs of the objects with that name.
        matches: Vec<u32>,
    },
    /// What was waited for can no longer happen.
    #[error("gave up waiting for {goal}: {reason}")]
    Failed {
        /// What was waited for.
        goal: String,
        /// What happened instead.
        reason: String,
    },
    /// The deadline passed.
    #[error("timed out waiting for {goal}: {last}")]
    TimedOut {
        /// What was waited for.
        goal: String,
        /// What was last seen.
        last: String,
    },
    /// The work was cancelled.
    #[error("the operation was cancelled")]
    Cancelled,
}

impl Error {
    /// The method that failed, if a call did.
    pub fn method(&self) -> Option<&str> {
        match self {
            Self::Refused { method, .. }
            | Self::Flow { method, .. }
            | Self::OutcomeUnknown { method, .. }
            | Self::BadReply { method, .. } => Some(method),
            _ => None,
        }
    }

    /// oned's error code, if it refused the call.
    pub fn code(&self) -> Option<i32> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// The server's words, if it refused the call.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Refused { text, .. } | Self::Flow { text, .. } => Some(text),
            _ => None,
        }
    }

    /// Whether the server's words contain `phrase`, in any case.
    pub fn says(&self, phrase: &str) -> bool {
        self.text()
            .is_some_and(|text| text.to_lowercase().contains(&phrase.to_lowercase()))
    }

    /// Some object that the call names does not exist, though not always the one it is about.
    pub fn is_not_found(&self) -> bool {
        self.code() == Some(NO_SUCH_OBJECT) || matches!(self, Self::Flow { status: 404, .. })
    }

    /// oned failed within itself, as when its database does. Some mistakes get this code too.
    pub fn is_internal(&self) -> bool {
        self.code() == Some(INTERNAL)
    }

    /// oned does not accept the credentials.
    pub fn is_unauthenticated(&self) -> bool {
        self.code() == Some(AUTHENTICATION)
    }

    /// The user lacks a permission, a quota is full, or the object is locked.
    pub fn is_unauthorized(&self) -> bool {
        self.code() == Some(AUTHORIZATION)
            || matches!(
                self,
                Self::Flow {
                    status: 401 | 403,
                    ..
                }
            )
    }

    /// The object is locked. Only administrators are told so.
    pub fn is_locked(&self) -> bool {
        self.is_unauthorized() && self.says("is locked")
    }

    /// A quota is full.
    pub fn is_over_quota(&self) -> bool {
        self.is_unauthorized() && self.says("quota")
    }

    /// Another object has that name.
    pub fn is_name_taken(&self) -> bool {
        self.says("is already taken") || self.says("because it collides with")
    }

    /// The object's state does not allow the call. oned has no code for this, only words.
    pub fn is_wrong_state(&self) -> bool {
        ["wrong state", "for state", "in state"]
            .iter()
            .any(|phrase| self.says(phrase))
    }

    /// A write may or may not have happened; see [`Client::once`](crate::Client::once).
    pub fn is_outcome_unknown(&self) -> bool {
        matches!(self, Self::OutcomeUnknown { .. })
    }

    /// The deadline passed.
    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::TimedOut { .. })
    }

    /// The work was cancelled.
    pub fn is_cancelled(&self) -> bool {
        matches!(self, Self::Cancelled)
    }

    pub(crate) fn bad_reply(method: &str, reason: impl Into<String>) -> Self {
        Self::BadReply {
            method: method.to_owned(),
            reason: reason.into(),
        }
    }
}

fn describe_matches(noun: &str, name: &str, matches: &[u32]) -> String {
    if matches.is_empty() {
        return format!("no {noun} named {name:?} is visible to this user");
    }
    let ids: Vec<_> = matches.iter().map(u32::to_string).collect();
    format!(
        "more than one {noun} is named {name:?}: IDs {}",
        ids.join(", ")
    )
}
