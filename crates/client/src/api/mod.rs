//! The server's calls, one file for each kind of object.
//!
//! A call is one line: `self.write("one.vm.detach", (id, disk)).await`. Use `write_idempotent`
//! only where a repeat has the same effect and also succeeds.

mod accounting;
mod acl;
mod backup_job;
mod common;
mod create;
mod hook;
mod image;
mod infrastructure;
mod login;
mod marketplace;
mod monitoring;
mod network;
mod network_template;
mod options;
mod router;
mod security_group;
mod service;
mod system;
mod template;
mod tenant;
mod vm;
mod vm_group;
mod vm_handle;

pub use accounting::AccountingRecord;
pub use acl::AclRule;
pub use common::UpdateMode;
pub use infrastructure::HostStatus;
pub use monitoring::{HostSample, VmSample};
pub use options::*;
pub use tenant::{VdcGrant, VdcResource};
pub use vm::{Recovery, VmAction};
pub use vm_handle::VmHandle;
