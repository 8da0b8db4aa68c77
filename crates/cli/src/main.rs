//! A Terraform and OpenTofu provider for OpenNebula.

fn main() {}
