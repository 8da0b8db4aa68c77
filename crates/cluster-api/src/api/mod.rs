//! The Kubernetes objects: our four kinds, and the little that we read of Cluster API's own.
//!
//! A field is declared once. Its doc comment, bounds and rules become the CRD, which both the API
//! server and `check` validate against.

mod cluster;
pub mod core;
pub mod crd;
mod machine;
mod reference;
mod status;

pub use cluster::*;
pub use machine::*;
pub use reference::*;
pub use status::*;

pub const GROUP: &str = "infrastructure.cluster.x-k8s.io";

/// An optional text that is not empty. Templates leave `""` where a variable was not set.
pub fn filled(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}
