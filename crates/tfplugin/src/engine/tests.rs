//! The engine, driven as Terraform drives it, over a server that is one value in memory.
