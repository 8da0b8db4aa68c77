//! The administrators of a group.

mod model;
mod resource;

pub use model::GroupAdmins;
