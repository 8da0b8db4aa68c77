//! Appliances in marketplaces.

mod model;
mod resource;

pub use model::Appliance;
