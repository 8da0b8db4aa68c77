//! The tests of the whole program, in one binary because linking is slow.
//!
//! Those in `kubernetes` need kube-apiserver and etcd, which `cargo xtask test` provides. With
//! ACCEPTANCE_LIVE they use the cloud in OPENNEBULA_ENDPOINT, but for those named `sandbox_only`.

#![cfg(test)]

mod bad_specs;
mod bed;
mod check;
mod kubernetes;
