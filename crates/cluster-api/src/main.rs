//! A Cluster API infrastructure provider for OpenNebula.

fn main() {}
