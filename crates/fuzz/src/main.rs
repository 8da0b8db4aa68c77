//! Under `cargo xtask fuzz`, the fuzzer. Otherwise it replays inputs: `fuzz TARGET FILE…`.

#![cfg_attr(fuzzing, no_main)]

use std::error::Error;
use std::{env, fs};

use fuzz::Target;

#[cfg(fuzzing)]
static TARGET: std::sync::OnceLock<&Target> = std::sync::OnceLock::new();

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(
    init: if let Err(error) = sow() {
        eprintln!("error: {error}");
        std::process::exit(2);
    },
    |input: &[u8]| TARGET.get().into_iter().for_each(|target| (target.run)(input))
);

/// Chooses the target, and writes its seeds where the fuzzer is about to look.
#[cfg(fuzzing)]
fn sow() -> Result<(), Box<dyn Error>> {
    let target = Target::named(&env::var("FUZZ_TARGET")?)?;
    let corpus = std::path::PathBuf::from(env::var("FUZZ_CORPUS")?);
    for (number, seed) in (target.seeds)()?.into_iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed)?;
    }
    TARGET.get_or_init(|| target);
    Ok(())
}

#[cfg(not(fuzzing))]
fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args().skip(1);
    let target = Target::named(&arguments.next().unwrap_or_default())?;
    for file in arguments {
        (target.run)(&fs::read(file)?);
    }
    Ok(())
}
