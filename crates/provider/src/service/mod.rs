//! `opennebula_service`.

mod action;
mod extra;
mod launch;
mod model;
mod resource;
mod scale;
mod teardown;

pub use action::ScaleRole;
pub use model::Service;
