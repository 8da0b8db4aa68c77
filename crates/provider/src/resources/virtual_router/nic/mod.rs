//! A router's NICs. Each is a part of its router, and each of the router's VMs has a copy.

mod calls;
mod model;
mod resource;

pub use model::RouterNic;
