//! VM templates.

mod model;
mod resource;

pub use model::VmTemplate;
