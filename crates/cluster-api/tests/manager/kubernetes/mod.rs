//! The manager, on a real API server.

mod adoption;
mod capone;
mod contract;
mod drift;
mod faults;
mod guest;
mod machines;
mod operating;
mod real_managers;
mod router;
mod sharing;
mod validation;

use crate::bed::process::Process;
use crate::bed::{Cloud, Manager, Site};

/// A running manager, and an empty site on `cloud`.
async fn start(cloud: Cloud) -> (Manager, Process, Site) {
    let manager = Manager::new().await;
    let (process, site) = (manager.start(), Site::new(&manager, &cloud).await);
    (manager, process, site)
}
