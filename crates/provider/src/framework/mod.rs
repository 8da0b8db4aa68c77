//! What every resource and data source stands on. It knows none of them.

mod activity;
mod advice;
pub mod checks;
pub mod codec;
pub mod create_only;
mod failure;
mod helpers;
pub mod image_locks;
pub mod in_use;
mod lease_turns;
mod operation;
pub mod pairing;
mod pairs;
pub mod patch;
mod provider;
mod readings;
pub mod settings;
pub mod time;
mod timeouts;
pub mod upcoming;
pub mod versions;

pub use failure::{Failure, Result};
pub use helpers::{edited, is_taken_back, refuse_several, restore_default, suppress_replace};
pub use lease_turns::LeaseTurn;
pub use operation::Operation;
pub use pairs::{Pairs, pairs};
pub use patch::Patch;
pub use provider::{Context, Provider};
pub use timeouts::{Timeouts, legacy_timeout, minutes};
