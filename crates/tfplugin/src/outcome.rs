//! A request about one resource, and its answer.

use crate::{Diagnostic, Diagnostics, Path, Value};

/// What Terraform wants of one resource.
#[derive(Clone, Debug, Default)]
pub struct Change {
    /// The state; null on creation.
    pub prior: Value,
    /// The configuration; null on deletion.
    pub config: Value,
    /// The private data of the last outcome.
    pub private: Vec<u8>,
}

/// The answer to a request about one resource or data source.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// The new or planned state; null if there is no object.
    pub state: Value,
    /// Data for Terraform to keep beside the state.
    pub private: Vec<u8>,
    /// In a plan, the arguments whose change needs a replacement.
    pub replace: Vec<Path>,
    /// Errors and warnings.
    pub diagnostics: Diagnostics,
}

impl Outcome {
    pub(crate) fn failed(error: Diagnostic) -> Self {
        Self {
            diagnostics: vec![error],
            ..Self::default()
        }
    }

    pub(crate) fn unchanged(state: &Value, private: &[u8], error: Diagnostic) -> Self {
        Self {
            state: state.clone(),
            private: private.to_vec(),
            ..Self::failed(error)
        }
    }
}
