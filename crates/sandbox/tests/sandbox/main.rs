//! The sandbox, tested over its sockets.
#![cfg(test)]

mod client;
mod compare;
mod drivers;
mod replay;
mod transport;
