//! Datastores.

mod model;
mod resource;

pub use model::Datastore;
