//! `cargo xtask fuzz`.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::cargo;
use crate::process::Run;

const TARGETS: [&str; 6] = [
    "replies",
    "templates",
    "requests",
    "values",
    "text",
    "packer",
];
/// Coverage for libFuzzer. With no unsafe code there is no need of a sanitizer, or of a nightly Rust.
const FLAGS: &str = "--cfg fuzzing -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

/// Fuzz the parsers with libFuzzer, which needs a C++ compiler
#[derive(clap::Args)]
pub struct Arguments {
    /// Run only these targets
    #[arg(value_parser = TARGETS)]
    targets: Vec<String>,
    /// How long to run each
    #[arg(long, default_value_t = 600)]
    seconds: u32,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut build = cargo::command();
    // Naming the target keeps the flags from build scripts, which have no fuzzer to link to.
    build.args(["build", "--profile=fuzz", "--target=host-tuple"]);
    let fuzzer = cargo::program_built_by(build.env("RUSTFLAGS", FLAGS), "fuzz")?;
    let is_wanted =
        |name: &&str| arguments.targets.is_empty() || arguments.targets.iter().any(|it| it == name);
    let mut broken = Vec::new();
    for name in TARGETS.into_iter().filter(is_wanted) {
        let corpus = cargo::target_folder()?.join("corpus").join(name);
        let findings = cargo::workspace().join("crates/fuzz/findings").join(name);
        fs::create_dir_all(&corpus)?;
        fs::create_dir_all(&findings)?;
        let mut fuzz = Command::new(&fuzzer);
        fuzz.env("FUZZ_TARGET", name).env("FUZZ_CORPUS", &corpus);
        fuzz.args(["-timeout=10", "-max_len=16384", "-print_final_stats=1"]);
        fuzz.arg(format!("-max_total_time={}", arguments.seconds));
        fuzz.arg(format!("-artifact_prefix={}/", findings.display()));
        if fuzz.arg(corpus).run().is_err() {
            broken.push(name);
        }
    }
    let broken = broken.join(", ");
    ensure!(
        broken.is_empty(),
        "these broke, on inputs that are now in crates/fuzz/findings: {broken}"
    );
    Ok(())
}
