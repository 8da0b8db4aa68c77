//! OneFlow's answers.

use serde_json::{Value, json};

/// An HTTP status with its text.
#[derive(Debug)]
pub(super) struct Reply {
    pub status: u16,
    pub text: String,
}

/// The error side is a whole reply too, so that `?` ends a request.
pub(super) type Outcome<T = Reply> = Result<T, Reply>;

impl Reply {
    pub(super) fn new(status: u16, text: impl Into<String>) -> Self {
        Self {
            status,
            text: text.into(),
        }
    }

    pub(super) fn json(status: u16, value: &Value) -> Self {
        Self::new(status, format!("{value:#}"))
    }

    pub(super) fn done() -> Self {
        Self::new(204, "")
    }

    pub(super) fn invalid(text: impl Into<String>) -> Self {
        Self::new(400, text)
    }

    /// Most refusals come as 500, a wrong state among them.
    pub(super) fn refused(text: impl Into<String>) -> Self {
        Self::new(500, text)
    }

    /// The answer where the real server raises an exception and drops what it had not saved.
    pub(super) fn crash(reason: &str) -> Self {
        Self::refused(json!({"message": "Internal server error", "reason": reason}).to_string())
    }

    pub(super) fn immutable(path: &str) -> Self {
        Self::refused(format!("Immutable value: `{path}` can not be changed"))
    }
}
