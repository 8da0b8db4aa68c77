//! What an administrator sets up. Every driver is a dummy, and every address is one for examples.

mod backups;
mod clusters;
mod hooks;
mod marketplaces;
mod networks;
mod vm_groups;
