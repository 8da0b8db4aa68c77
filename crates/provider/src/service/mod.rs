//! `opennebula_service`.

mod extra;
mod launch;
mod model;
mod resource;
mod scale;
mod teardown;

pub use model::Service;
