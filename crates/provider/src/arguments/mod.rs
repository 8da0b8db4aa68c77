//! Groups of arguments that several resources flatten into their own.

mod access;
pub mod clusters;
mod custom_sections;
pub mod firewall;
mod identity;
pub mod lock;
mod rollout;
mod tags;
pub mod vm_spec;

pub use access::Access;
pub use custom_sections::CustomSections;
pub use identity::{Identity, parse_id};
pub use lock::Lock;
pub use rollout::{Rollout, warn_of_idle_driver, warn_of_kept_nics};
pub use tags::{Tags, is_servers_key};
