//! ACL rules.

mod model;
mod resource;
pub mod syntax;

pub use model::Acl;
