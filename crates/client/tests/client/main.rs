//! The client's tests, in one binary because linking is slow.

#![cfg(test)]

mod batching;
mod builder;
mod calls;
mod cloud;
mod codec;
mod connecting;
mod environment;
mod examples;
mod faults;
mod listing;
mod mock;
mod platform;
mod raw;
mod replicas;
mod replies;
mod services;
mod tenants;
mod usage;
mod vms;
mod waiting;
