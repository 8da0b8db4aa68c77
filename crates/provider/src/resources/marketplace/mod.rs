//! Marketplaces.

mod model;
mod resource;

pub use model::Marketplace;
