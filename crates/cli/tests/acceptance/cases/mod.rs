//! Faults that users reported of the official provider. Each folder has one case's steps.

mod lookups;
mod machines;
mod objects;

use std::fs;
use std::path::Path;

/// The whole configuration of one step of a case.
pub fn step(case: &str, number: u32) -> String {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/acceptance/cases");
    fs::read_to_string(cases.join(format!("{case}/step{number}.tf"))).unwrap()
}
