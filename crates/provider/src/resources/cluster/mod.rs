//! Clusters.

mod model;
mod resource;

pub use model::Cluster;
