//! Runs each target on some of its seeds, and on every input that once broke it.

use std::fs;
use std::path::Path;

use fuzz::{TARGETS, Target};

const SAMPLE: usize = 40;

#[test]
fn every_target_takes_its_seeds() {
    for target in &TARGETS {
        let seeds = (target.seeds)().unwrap();
        assert!(seeds.len() > SAMPLE, "{} has few seeds", target.name);
        let sample = seeds.iter().step_by(seeds.len() / SAMPLE);
        sample.for_each(|seed| (target.run)(seed));
    }
}

#[test]
fn no_finding_comes_back() {
    let findings = Path::new(env!("CARGO_MANIFEST_DIR")).join("findings");
    for folder in fs::read_dir(findings).unwrap().map(Result::unwrap) {
        let target = Target::named(folder.file_name().to_str().unwrap()).unwrap();
        for file in fs::read_dir(folder.path()).unwrap().map(Result::unwrap) {
            eprintln!("{}", file.path().display());
            (target.run)(&fs::read(file.path()).unwrap());
        }
    }
}
