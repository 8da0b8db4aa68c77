//! Security groups.

mod model;
mod resource;
mod rules;

pub use model::SecurityGroup;
