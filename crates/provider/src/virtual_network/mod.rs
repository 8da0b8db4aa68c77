//! Virtual networks and reservations.

mod inline_ranges;
mod model;
mod resource;

pub use model::Network;
