//! What the engine keeps beside the state, in the bytes that Terraform calls `private`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::reconcile::Baseline;
use super::refusal::Refusal;

/// A JSON object, which providers on the legacy SDK can open too. Their own keys are dropped,
/// and they drop ours on their next write, which is when ours would go stale.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Private {
    /// The state came from an import, and no update has claimed it yet.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unclaimed: bool,
    /// How far that import has come, if it found just what an export wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub export: Option<Export>,
    /// None until this provider has seen the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Baseline>,
    /// The arguments declared `was_computed` or `server_default` that were configured at our last write.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub configured: BTreeSet<String>,
    /// The resource's own notes.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub notes: Map<String, Value>,
    /// Why the planned update must not be made. It travels with a plan, and means nothing in a state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Refusal>,
    /// In the plan of a replacement, that of the old object. Terraform gives both halves the same bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaced: Option<Box<Private>>,
}

/// Terraform stores nothing of a plan without changes, so only a later run can tell that it was one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Export {
    /// This run imports it, and fails to plan if the configuration lacks any of it.
    Importing,
    /// That run is over, so the configuration has had all that the state has.
    Agreed,
}

impl Private {
    /// Notes a refresh that is about to begin. The run that imports makes only one.
    pub fn note_refresh(&mut self) {
        if self.export.is_some() && self.baseline.is_some() {
            self.export = Some(Export::Agreed);
        }
    }

    pub fn is_importing_export(&self) -> bool {
        self.export == Some(Export::Importing)
    }

    /// Whether the state may hold values that no configuration has ever had.
    pub fn has_foreign_values(&self) -> bool {
        self.unclaimed && self.export != Some(Export::Agreed)
    }

    pub fn decode(bytes: &[u8]) -> Self {
        serde_json::from_slice(bytes).unwrap_or_default()
    }

    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).unwrap_or_default()
    }
}
