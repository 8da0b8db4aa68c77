//! Virtual networks and reservations.

mod inline_ranges;
mod lookup;
mod model;
mod resource;

pub use lookup::NetworkLookup;
pub use model::Network;
