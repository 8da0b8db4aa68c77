//! The sandbox, tested over its sockets.
#![cfg(test)]

mod client;
mod compare;
mod drivers;
mod flow_replay;
mod replay;
mod transport;
