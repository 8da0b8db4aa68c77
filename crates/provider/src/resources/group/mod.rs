//! Groups.

pub mod creation_rule;
mod members;
mod model;
mod resource;

pub use members::set_admins;
pub use model::Group;
