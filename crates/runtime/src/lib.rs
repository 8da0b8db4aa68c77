//! Driving OpenNebula safely, for any front end.
//!
//! The client makes calls. This crate knows which calls to make, what to wait for afterwards, and
//! what a failure means. Each function obeys the deadline and cancellation of the client that it is given.
//!
//! ```no_run
//! use opennebula_client::{Client, Template};
//! use opennebula_runtime::vm::{self, NewVm};
//!
//! # async fn boot(client: &Client) -> opennebula_runtime::Result<()> {
//! let request = Template::new().with("NAME", "web").with("CPU", 1).with("MEMORY", 512);
//! // After a crash, the same key finds the same VM.
//! let id = NewVm::new(request).ensure(client, "machine-4f2a").await?;
//! vm::boot(client, id).await?;
//! # Ok(())
//! # }
//! ```

pub mod conditions;
pub mod create;
mod error;
pub mod filter;
pub mod host;
pub mod image;
pub mod marker;
pub mod rollout;
pub mod secret;
pub mod storage;
pub mod text;
pub mod vm;
pub mod wait;

pub use error::{Error, ErrorKind, Result};
