//! An in-memory OpenNebula that speaks the real protocols.
