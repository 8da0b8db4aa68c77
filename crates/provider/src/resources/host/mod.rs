//! Hosts.

mod drain;
mod model;
mod resource;
mod status;

pub use drain::Drain;
pub use model::Host;
