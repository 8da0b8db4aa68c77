//! Terraform's plugin protocol, typed declarations and planning.
