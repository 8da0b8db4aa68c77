//! `opennebula_service_template`, and the JSON that it shares with services.

pub mod contents;
pub mod form;
mod model;
pub mod networks;
mod ownership;
mod resource;

pub use model::ServiceTemplate;
pub use ownership::Ownership;
pub use resource::{MARKER, find_marked};
