//! A VM's life: making it, its power, its devices, and its end.
//!
//! A function of one step takes the VM's ID and returns the VM. One of several steps takes `&mut Vm`, and
//! leaves in it what was last seen, so that the caller knows how far it came after a failure.

mod address;
pub mod device;
pub mod exec;
mod group;
pub(crate) mod grown_size;
mod history;
pub mod hotplug;
mod instantiate;
mod nic;
pub mod placement;
mod power;
mod rollback;
pub mod source;
pub(crate) mod state;
mod terminate;
mod transition;

pub use address::wait_for_address;
pub use group::{Membership, set_group};
pub use instantiate::{NewVm, inherit_context, source_template};
pub use power::{Shutdown, boot, power_off, release, resume, set_power_state, wait_until_booted};
pub use rollback::{Restore, Rollback};
pub use state::{Power, Vm, describe, has_unsaved_disks, reported_addresses, scheduler_refusal};
pub use terminate::{
    Termination, check_disks_can_be_saved, terminate, wait_until_gone, wait_until_safe_to_end,
    wait_until_unused,
};
pub use transition::{Effect, Transition, act, wait_until_at_rest, wait_until_error_is_old};
