//! Appliances made into an image and a template.

mod model;
mod resource;

pub use model::MarketplaceExport;
