//! Seeded random edits of a VM, judged by an oracle that knows nothing of the planner.
//!
//! Data goes only when the configuration gives it up, and an address changes only when the
//! configuration changes it. The [`generator`] knows which block is which, the [`oracle`] holds the
//! provider to that, and [`reading`] lists the few cases where the text cannot tell. A [`Trial`] is
//! driven in process here, and with the real tool and real guests in `guests::random_edits`.
//!
//! `RANDOM_EDITS_SEED` and `RANDOM_EDITS_COUNT` choose the edits, and `--nocapture` shows the
//! counts. In process, `RANDOM_EDITS_VM` repeats only the VM that a fault names.

mod config;
mod counts;
mod devices;
mod generator;
pub mod official;
mod oracle;
mod reading;
mod relay;
mod sandbox_only;
mod stock;
mod terraform;
mod trial;

pub use self::config::Kind;
pub use self::counts::Counts;
pub use self::relay::Relay;
pub use self::stock::{Site, Stock};
pub use self::trial::{Origin, Outcome, Trial};

pub fn setting(name: &str) -> Option<u64> {
    let value = std::env::var(format!("RANDOM_EDITS_{name}")).ok()?;
    Some(value.parse().unwrap())
}
