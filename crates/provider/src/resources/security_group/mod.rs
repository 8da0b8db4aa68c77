//! Security groups.

mod model;
mod resource;

pub use model::SecurityGroup;
