//! OpenNebula's resources and lookups for Terraform.
