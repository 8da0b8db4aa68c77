//! What an administrator sets up. Every driver is a dummy, and every address is one for examples.

mod clusters;
mod marketplaces;
mod vm_groups;
