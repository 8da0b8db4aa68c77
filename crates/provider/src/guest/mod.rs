//! What VMs and their templates both declare.

pub mod context;
mod devices;
mod hardware;

pub use devices::{AliasSpec, DiskSpec, NicSpec};
pub use hardware::{Capacity, Hardware, Placement, VmGroup};
