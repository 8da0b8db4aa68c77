//! Virtual machines.

pub mod actions;
pub mod boot;
mod capacity;
mod changes;
mod configuration;
mod context_files;
mod devices;
mod differences;
mod launch;
mod model;
pub mod parts;
mod pci;
mod plan;
pub mod power;
mod readiness;
mod resource;
mod restart;
pub mod termination;
mod update;
mod variables;

pub use devices::Networking;
pub use devices::observe::is_attachment;
pub use model::VirtualMachine;
pub use termination::wait_until_gone;
