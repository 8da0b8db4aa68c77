//! The sandbox, tested over its sockets.
#![cfg(test)]

mod client;
mod compare;
mod drivers;
mod flow_replay;
mod platform;
mod replay;
mod transport;
