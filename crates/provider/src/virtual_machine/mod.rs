//! Virtual machines.

mod boot;
mod configuration;
mod devices;
mod launch;
mod model;
mod plan;
mod power;
mod resource;

pub use model::VirtualMachine;
pub use power::wait_until_gone;
