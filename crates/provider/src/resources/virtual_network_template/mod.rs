//! Templates for virtual networks.

mod model;
mod resource;

pub use model::NetworkTemplate;
