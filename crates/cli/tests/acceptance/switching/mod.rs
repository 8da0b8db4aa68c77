//! Switching from the official provider and back.

mod damaged;
