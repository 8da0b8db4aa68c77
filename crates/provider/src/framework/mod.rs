//! What every resource and data source stands on. It knows none of them.

pub mod checks;
pub mod codec;
mod failure;
mod helpers;
pub mod in_use;
pub mod marker;
mod operation;
pub mod pairing;
mod pairs;
pub mod patch;
mod provider;
pub mod settings;
pub mod time;
mod timeouts;
pub mod upcoming;

pub use failure::{Failure, Result, listed};
pub use helpers::{refuse_several, same_text, suppress_replace};
pub use operation::Operation;
pub use pairs::{Pairs, pairs};
pub use patch::Patch;
pub use provider::{Context, Provider};
pub use timeouts::{Timeouts, legacy_timeout, minutes};
