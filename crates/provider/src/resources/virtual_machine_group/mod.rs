//! VM groups.

mod model;
mod resource;
mod roles;

pub use model::VmGroup;
