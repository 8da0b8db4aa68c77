//! Backups that are restored into new images.

mod model;
mod resource;

pub use model::BackupRestore;
