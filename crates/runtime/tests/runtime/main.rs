//! The runtime's tests, in one binary because linking is slow.

#![cfg(test)]

mod conditions;
mod create;
mod errors;
mod filter;
mod late_calls;
mod repeated_failures;
mod rollout;
mod secret;
mod vm;

use std::time::Duration;

use opennebula_client::{Client, Credentials, Settings, Template};
use opennebula_sandbox::{Options, Sandbox};

fn sandbox() -> Sandbox {
    Sandbox::start(Options::default()).unwrap()
}

/// A client that shares nothing with any other, as that of a new process.
fn connect(sandbox: &Sandbox) -> Client {
    let credentials = Credentials::new(sandbox.username(), sandbox.password());
    Client::new(Settings::new(sandbox.endpoint(), credentials)).within(Duration::from_secs(60))
}

fn small_vm(name: &str) -> Template {
    Template::new()
        .with("NAME", name)
        .with("CPU", 0.1)
        .with("MEMORY", 32)
}
