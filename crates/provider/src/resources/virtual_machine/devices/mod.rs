//! Disks, NICs and aliases, known by identity and never by their values.
//!
//! `observe` ties the state to the server, and `assignment` ties the configuration to the state.
//! The steps that follow from that are in `changes`.

pub mod as_planned;
pub mod assignment;
pub mod catalog;
pub mod creation;
mod disk;
mod inheritance;
pub mod kind;
pub mod lists;
pub mod matching;
mod nic;
pub mod observe;
pub mod outputs;
mod pairing;
pub mod recorded;
pub mod taken_over;

pub use disk::{Disk, Disks};
pub use inheritance::stands_for;
pub use nic::{Aliases, Networking, Nic, Nics};
