//! Virtual networks and reservations.

mod defaults;
mod driver;
mod inline_ranges;
mod model;
mod removal;
mod reserved_ranges;
mod resource;
mod rollout;
mod upgrade;

pub use driver::check_driver;
pub use model::{DRIVERS, GuestSettings, Network};
pub use removal::start_deleting;
