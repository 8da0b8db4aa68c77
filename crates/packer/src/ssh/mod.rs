//! The `ssh` communicator, with the arguments that Packer's other builders have. It knows no cloud.

mod agent;
mod command;
mod config;
mod connection;
mod files;
pub mod key;
mod login;
mod sftp;
pub mod shell;

pub use config::{Config, NO_WINRM, Settings};
pub use connection::Ssh;
