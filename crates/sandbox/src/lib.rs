//! An in-memory OpenNebula that speaks the real protocols.
//!
//! It is as awkward as the real server: objects pass through transient states, attributes are
//! overridden, IDs are reused and some writes succeed without doing anything.
//!
//! ```
//! use opennebula_sandbox::{Options, Sandbox};
//!
//! let sandbox = Sandbox::start(Options::default())?;
//! assert!(sandbox.endpoint().starts_with("http://127.0.0.1:"));
//! # Ok::<(), std::io::Error>(())
//! ```

mod cloud;
mod compute;
mod flow;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod options;
mod platform;
mod rpc;
mod sandbox;
mod template;
mod transport;
mod xml;

pub use compute::vm::Guest;
pub use options::{DriverAction, Options, Replica, UnknownName, Version};
pub use sandbox::Sandbox;
pub use transport::{CallRecord, Disruption, Trigger};
