//! Virtual machines.

mod boot;
mod configuration;
mod devices;
mod launch;
mod model;
mod plan;
pub mod power;
mod resource;

pub use devices::Networking;
pub use model::VirtualMachine;
pub use power::wait_until_gone;
