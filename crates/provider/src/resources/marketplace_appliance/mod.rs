//! Appliances in marketplaces.

mod model;
mod resource;

pub use model::Appliance;
pub use resource::{content, is_disabled};
