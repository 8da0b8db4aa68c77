//! Typed descriptions of objects to create. Those that the server takes as a template or a vector
//! convert into one, and accept any attribute that has no method of its own.

mod device;
mod host;
mod image;
mod network;
mod vm;

pub use device::{DiskSpec, NicSpec};
pub use host::HostSpec;
pub use image::ImageSpec;
pub use network::{NetworkSpec, RangeSpec};
pub use vm::VmSpec;

fn yes_no(flag: bool) -> &'static str {
    if flag { "YES" } else { "NO" }
}

fn joined(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(separator)
}
