//! One group's place in a virtual data center.

mod model;
mod resource;

pub use model::VirtualDataCenterGroup;
