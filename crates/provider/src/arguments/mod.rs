//! Groups of arguments that several resources flatten into their own.

mod access;
pub mod clusters;
mod custom_sections;
mod identity;
mod lock;
mod tags;
pub mod vm_spec;

pub use access::Access;
pub use custom_sections::CustomSections;
pub use identity::{Identity, parse_id};
pub use lock::Lock;
pub use tags::Tags;
