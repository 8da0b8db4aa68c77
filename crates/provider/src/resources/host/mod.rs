//! Hosts.

mod model;
mod resource;

pub use model::Host;
