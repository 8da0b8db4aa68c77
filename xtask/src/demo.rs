//! `cargo xtask demo`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use this_machine::{executable, platform};

use crate::cargo::{self, PROVIDER};
use crate::process::{Run, live_endpoint};
use crate::sandbox::Sandbox;
use crate::tool::Tool;

/// Apply examples/quickstart on the sandbox, show the empty second plan, and destroy
#[derive(clap::Args)]
pub struct Arguments {
    /// Use the cloud in OPENNEBULA_ENDPOINT instead
    #[arg(long)]
    live: bool,
    /// Use this tool: tofu, terraform or a path
    #[arg(long)]
    tool: Option<String>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let endpoint = if arguments.live {
        Some(live_endpoint()?)
    } else {
        None
    };
    let tool = match &arguments.tool {
        Some(name) => Tool::named(name)?,
        None => Tool::available()?.remove(0),
    };
    let provider = cargo::build_provider("dev")?;
    let sandbox = if arguments.live {
        None
    } else {
        Some(Sandbox::start(&provider)?)
    };
    let mut folder = tempfile::tempdir_in(cargo::target_folder()?)?;
    lay_out(folder.path(), &provider)?;
    let cloud = endpoint.as_deref().unwrap_or("the sandbox");
    println!("examples/quickstart with {} on {cloud}", tool.title);

    let path = folder.path().to_owned();
    let step = |title: &str, arguments: &[&str]| {
        println!("\n==> {title}\n");
        let mut command = tool.command();
        if let Some(sandbox) = &sandbox {
            command.without(&["OPENNEBULA_", "ONE_"]);
            command.envs(sandbox.variables.iter().cloned());
        }
        command.current_dir(&path).args(arguments).run()
    };
    step("Install the provider", &["init", "-plugin-dir=plugins"])?;
    // A real cloud's objects may outlast a failure or Ctrl-C, and then the state is needed.
    folder.disable_cleanup(arguments.live);
    let shown = step("Apply", &["apply", "-auto-approve"]).and_then(|()| {
        step("Plan again", &["plan", "-detailed-exitcode"]).context("the second plan is not empty")
    });
    let addresses = shown.and_then(|()| step("The addresses", &["output"]));
    step("Destroy", &["destroy", "-auto-approve"])
        .with_context(|| format!("cannot destroy what was applied in {}", path.display()))?;
    folder.disable_cleanup(false);
    addresses
}

/// Copies the example, and the provider into a mirror named `plugins`.
fn lay_out(folder: &Path, provider: &Path) -> Result<()> {
    let example = cargo::workspace().join("examples/quickstart/main.tf");
    fs::copy(example, folder.join("main.tf"))?;
    let (version, platform) = (env!("CARGO_PKG_VERSION"), platform());
    for registry in ["registry.terraform.io", "registry.opentofu.org"] {
        let package = format!("plugins/{registry}/opennebula/opennebula/{version}/{platform}");
        let package = folder.join(package);
        fs::create_dir_all(&package)?;
        fs::copy(provider, package.join(executable(PROVIDER)))?;
    }
    Ok(())
}
