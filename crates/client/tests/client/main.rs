//! The client's tests, in one binary because linking is slow.

#![cfg(test)]

mod batching;
mod calls;
mod codec;
mod connecting;
mod environment;
mod faults;
mod mock;
mod replies;
mod waiting;
