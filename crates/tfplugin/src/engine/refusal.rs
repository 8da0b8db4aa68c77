//! An update that its object cannot take: a warning at plan, and an error at apply.

use std::sync::PoisonError;

use serde::{Deserialize, Serialize};

use crate::{Context, Diagnostic, Outcome, Value};

/// The error that the apply gives. Terraform plans again just before it, so this is never stale.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Refusal {
    summary: String,
    detail: String,
}

impl Refusal {
    /// Reports what the resource refused while it planned, and returns what the apply must know.
    pub fn report<P>(cx: &Context<P>, prior: &Value, is_update: bool) -> Option<Self> {
        let mut refusal = cx.refusal.lock().unwrap_or_else(PoisonError::into_inner);
        let error = refusal.take()?;
        if prior.is_null() {
            cx.report(error);
            return None;
        }
        // A replacement's new object gets a plan of its own.
        if !is_update {
            return None;
        }
        let detail = format!(
            "{}\n\nAs things stand, the apply will fail here before it changes this resource. A destroy or a replacement is not affected.",
            error.detail
        );
        cx.report(Diagnostic::warning(&error.summary, detail).at(error.path));
        Some(Self {
            summary: error.summary,
            detail: error.detail,
        })
    }

    /// The answer to the apply: the error, and the state as it was.
    pub fn into_outcome(self, prior: &Value, private: Vec<u8>) -> Outcome {
        Outcome {
            state: prior.clone(),
            private,
            ..Outcome::failed(Diagnostic::error(self.summary, self.detail))
        }
    }
}
