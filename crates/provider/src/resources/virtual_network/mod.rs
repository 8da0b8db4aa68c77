//! Virtual networks and reservations.

mod driver;
mod inline_ranges;
mod model;
mod reserved_ranges;
mod resource;
mod upgrade;

pub use driver::{DRIVERS, check_driver};
pub use model::{GuestSettings, Network};
