//! Disk images.

mod model;
mod resource;

pub use model::Image;
pub use resource::wait_until_usable;
