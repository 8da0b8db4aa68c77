//! The plugin under the real Packer, in one binary because linking is slow.
//!
//! They need `packer`, OpenSSH and nss_wrapper, with their programs in the folder that PACKER_TOOLS names, which `cargo xtask test`
//! provides. With ACCEPTANCE_LIVE they use the cloud in OPENNEBULA_ENDPOINT, but for those named
//! `sandbox_only`.

#![cfg(test)]
#![cfg(target_os = "linux")]

mod bed;
mod benchmark;
mod faults;
mod flags;
mod guests;
mod logins;
mod mistakes;
mod provisioners;
mod results;
