//! Disk images.

mod growth;
mod model;
mod removal;
mod resource;
mod upload;

pub use model::Image;
pub use removal::{check_deletable, delete_with_templates};
