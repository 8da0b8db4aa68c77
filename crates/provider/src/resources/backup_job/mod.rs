//! Backup jobs.

mod model;
mod resource;
mod schedule;

pub use model::BackupJob;
