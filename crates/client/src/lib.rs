//! A typed, asynchronous client for OpenNebula.
