//! Disk images.

mod lookup;
mod model;
mod resource;

pub use lookup::ImageLookup;
pub use model::Image;
pub use resource::wait_until_usable;
