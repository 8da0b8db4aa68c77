//! The project's development tasks: `cargo xtask --help`.

mod cargo;
mod demo;
mod install;
mod process;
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
    Demo(demo::Arguments),
    Test(test::Arguments),
    /// Write the reference pages in docs/ from the declarations and examples/
    Docs,
    /// Print the path of OpenTofu, installing the pinned release if there is none
    Tofu,
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(task: Task) -> Result<()> {
    match task {
        Task::Demo(arguments) => demo::run(&arguments),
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
