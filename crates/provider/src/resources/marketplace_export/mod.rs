//! Appliances made into an image and a template.

mod model;
mod parts;
mod recipe;
mod resource;

pub use model::MarketplaceExport;
