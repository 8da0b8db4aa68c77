//! `opennebula_service`.

mod action;
pub mod extra;
mod inputs;
mod launch;
mod limits;
mod model;
mod resource;
mod scale;
mod status;
mod teardown;

pub use action::ScaleRole;
pub use model::Service;
