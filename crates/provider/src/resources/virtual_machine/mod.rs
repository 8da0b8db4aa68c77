//! Virtual machines.

pub mod actions;
pub mod boot;
mod capacity;
mod changes;
mod configuration;
mod context_files;
mod devices;
mod differences;
mod from_network;
mod group;
mod launch;
mod model;
pub mod over_template;
pub mod parts;
mod pci;
mod persistent_copies;
mod placement;
mod plan;
mod read;
mod readiness;
mod record;
mod resource;
mod restart;
mod rollback;
mod storage;
mod unwritten;
mod update;
mod validate;
mod variables;

#[cfg(test)]
pub use changes::tests::is_changed_or_refused;
pub use devices::Networking;
pub use model::VirtualMachine;
pub use rollback::VmRollback;
