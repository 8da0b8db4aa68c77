//! oned's calls that change things, one file for each kind of object.
//!
//! A call is one line: `self.write("one.vm.detach", (id, disk)).await`. Use `write_idempotent`
//! only where a repeat has the same effect and also succeeds.

mod acl;
mod backup_job;
mod common;
mod hook;
mod image;
mod infrastructure;
mod login;
mod marketplace;
mod network;
mod network_template;
mod router;
mod security_group;
mod service;
mod template;
mod tenant;
mod vm;
mod vm_group;

pub use acl::AclRule;
pub use common::UpdateMode;
pub use tenant::{VdcGrant, VdcResource};
pub use vm::{Recovery, VmAction};
