//! Virtual data centers.

mod model;
mod overlap;
mod resource;

pub use model::VirtualDataCenter;
pub use overlap::remove_group;
