//! `opennebula_service_template`, and the JSON that it shares with services.

pub mod contents;
pub mod creation;
pub mod form;
mod model;
pub mod networks;
mod ownership;
mod resource;

pub use model::ServiceTemplate;
pub use ownership::Ownership;
