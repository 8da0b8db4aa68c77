//! The project's development tasks: `cargo xtask --help`.

#[cfg(unix)]
mod bench;
mod cargo;
mod cluster_api;
mod demo;
mod dist;
mod features;
mod fuzz;
mod guest;
mod install;
mod oci;
mod packer;
mod process;
mod sandbox;
mod selection;
mod test;
mod tool;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::process::Run;

/// Development tasks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    #[cfg(unix)]
    Bench(bench::Arguments),
    /// Measure the Packer plugin's own time, and its uploads against scp
    BenchPacker,
    Demo(demo::Arguments),
    Dist(dist::Arguments),
    Fuzz(fuzz::Arguments),
    /// Build the guest of `test --live --guests`, and print the variables to run those tests by hand
    Guest(guest::Options),
    Test(test::Arguments),
    /// Write the reference pages in docs/ from the declarations and examples/
    Docs,
    /// Print the path of OpenTofu, installing the pinned release with micromamba if there is none
    Tofu,
}

fn main() -> ExitCode {
    #[cfg(unix)]
    let outcome = bench::stand_in().unwrap_or_else(|| run(Task::parse()));
    #[cfg(not(unix))]
    let outcome = run(Task::parse());
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(task: Task) -> Result<()> {
    match task {
        #[cfg(unix)]
        Task::Bench(arguments) => bench::run(&arguments),
        Task::BenchPacker => packer::bench(),
        Task::Demo(arguments) => demo::run(&arguments),
        Task::Dist(arguments) => dist::run(arguments),
        Task::Fuzz(arguments) => fuzz::run(&arguments),
        Task::Guest(options) => guest::run(&options),
        Task::Test(arguments) => test::run(&arguments),
        // The generator is the test that keeps the pages fresh, so this crate need not link the provider.
        Task::Docs => cargo::command()
            .args(["test", "--quiet", "--workspace", "--test", "docs"])
            .env("UPDATE_DOCS", "1")
            .run(),
        Task::Tofu => {
            println!("{}", tool::Tool::named("tofu")?.path.display());
            Ok(())
        }
    }
}
