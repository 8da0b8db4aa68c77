//! Disk images.

mod model;
mod resource;

pub use model::Image;
