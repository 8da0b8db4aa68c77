//! `opennebula_service_template`, and the JSON that it shares with services.

mod access;
pub mod contents;
pub mod creation;
pub mod form;
pub mod json;
mod model;
pub mod networks;
mod resource;

pub use access::ServiceAccess;
pub use model::ServiceTemplate;
