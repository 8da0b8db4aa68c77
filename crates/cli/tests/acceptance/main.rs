//! Acceptance tests: the real Terraform or OpenTofu, this provider, and a sandbox or a real cloud.
//!
//! Run them with `cargo xtask test [--quick] [--live] [--tool tofu] [FILTER]`. Each topic is a
//! module, and [`rig`] says how to write one. A new resource needs a file in [`fixtures`], an
//! example, its keys in `generated/server_keys.txt`, and a state from `--save-states`.
#![cfg(test)]

#[macro_use]
mod rig;

mod adoption;
mod cases;
mod command_line;
mod credentials;
mod doctor;
mod edits;
mod examples;
mod extensions;
mod faults;
mod fixtures;
mod generated;
mod guests;
mod guides;
mod in_effect;
mod infrastructure;
mod install;
mod lookups;
mod machines;
mod official;
mod one_apply;
mod operations;
mod random_edits;
mod random_estates;
mod refusals;
mod routers;
mod secrets;
mod services;
mod settings;
mod switching;
mod teams;
mod tenants;
mod text;
mod traffic;
mod wrong_cloud;
