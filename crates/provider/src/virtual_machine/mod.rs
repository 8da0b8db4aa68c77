//! Virtual machines.

pub mod actions;
pub mod boot;
mod configuration;
mod devices;
mod launch;
mod model;
pub mod parts;
mod pci;
mod plan;
pub mod power;
mod resource;
mod restart;
mod steering;

pub use devices::Networking;
pub use devices::single::is_attachment;
pub use model::VirtualMachine;
pub use power::wait_until_gone;
