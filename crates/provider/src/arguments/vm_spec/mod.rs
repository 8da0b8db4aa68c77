//! What VMs and their templates both declare.

mod capacity;
pub mod context;
mod devices;
mod expansion;
mod fixed_hardware;
mod options;
mod passthrough;
mod secrets;
mod sections;
mod user_template;

pub use capacity::Capacity;
pub use devices::{AliasSpec, DiskSpec, NicSpec};
pub use fixed_hardware::FixedHardware;
pub use passthrough::{Passthrough, Pci};
pub use sections::{VmGroup, VmSections};
pub use user_template::UserTemplate;
