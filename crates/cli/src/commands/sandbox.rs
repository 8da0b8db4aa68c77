//! `sandbox`: an in-memory OpenNebula, on its own or for the length of one command.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::{ExitCode, ExitStatus};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result};
use opennebula_sandbox::{DriverAction, Options, Replica, Sandbox, UnknownName, Version};

use super::state_file::StateFile;
use crate::installation::{self, Project, SandboxConfig, Sources};

const LOCAL_STATE: &str = "terraform.tfstate";

/// Run an in-memory OpenNebula on loopback, to try the provider or test a module without a cloud
///
/// On its own, it prints the variables that point the provider at it and serves until it is
/// stopped. Given a command, it runs that with those variables and a CLI configuration that
/// selects this provider, and ends with the command's exit status. The cloud ends with it.
#[derive(clap::Args)]
pub struct Arguments {
    /// The port of the XML-RPC API; 0 picks a free one
    #[arg(long, value_name = "N", default_value_t = 0)]
    port: u16,
    /// The port of OneFlow; 0 picks a free one
    #[arg(long, value_name = "N", default_value_t = 0)]
    flow_port: u16,
    /// The release of OpenNebula to imitate: 6.10 or 7.4
    #[arg(long, value_name = "VERSION", default_value_t)]
    one_version: Version,
    /// How long each transient state lasts, such as 2s
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    delay: Option<Duration>,
    /// How long one driver action takes, such as create-image=30s; may be repeated
    #[arg(long, value_name = "ACTION=TIME", value_parser = parse_timed::<DriverAction>)]
    slow: Vec<(DriverAction, Duration)>,
    #[arg(long, value_name = "ACTION", help = fail_help())]
    fail: Vec<DriverAction>,
    /// Answer reads as a follower or a federation's slave that is behind, such as follower=400ms
    #[arg(long, value_name = "REPLICA=TIME", value_parser = parse_timed::<Replica>)]
    lag: Option<(Replica, Duration)>,
    /// Make hosts ask guest agents for their addresses, which stock hosts do not
    #[arg(long)]
    guest_agents: bool,
    /// Make OneFlow skip, as old releases do, a network whose selector is not its first key
    #[arg(long)]
    flow_key_order_bug: bool,
    /// Also answer to this version of the provider, for modules that pin one such as 1.4.1; may be repeated
    #[arg(long = "as", value_name = "VERSION")]
    versions: Vec<installation::Version>,
    #[command(flatten)]
    sources: Sources,
    /// The command to run, such as `terraform test`
    #[arg(last = true)]
    command: Vec<OsString>,
}

fn fail_help() -> String {
    let actions: Vec<_> = DriverAction::ALL.iter().map(|a| a.name()).collect();
    let actions = actions.join(", ");
    format!("A driver action that fails; may be repeated [actions: {actions}]")
}

fn parse_timed<T: FromStr<Err = UnknownName>>(text: &str) -> Result<(T, Duration)> {
    let (name, time) =
        (text.split_once('=')).context("write it as in deploy=5s or follower=400ms")?;
    Ok((name.parse()?, humantime::parse_duration(time)?))
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let defaults = Options::default();
    let sandbox = Sandbox::start(Options {
        port: arguments.port,
        flow_port: arguments.flow_port,
        version: arguments.one_version,
        delay: arguments.delay.unwrap_or(defaults.delay),
        delays: arguments.slow.into_iter().collect(),
        failing: arguments.fail.into_iter().collect(),
        flow_key_order_bug: arguments.flow_key_order_bug,
        ..defaults
    })
    .context("cannot listen; choose other ports with --port and --flow-port")?;
    sandbox.set_guest_agents(arguments.guest_agents);
    if let Some((replica, lag)) = arguments.lag {
        sandbox.set_lag(replica, lag);
    }
    let variables = [
        ("OPENNEBULA_ENDPOINT", sandbox.endpoint()),
        ("OPENNEBULA_FLOW_ENDPOINT", sandbox.flow_endpoint()),
        ("OPENNEBULA_USERNAME", sandbox.username()),
        ("OPENNEBULA_PASSWORD", sandbox.password()),
    ];
    match arguments.command.split_first() {
        None => serve(&variables),
        Some((program, rest)) => {
            let project = Project::open(Path::new("."), &arguments.sources).ok();
            let locked =
                project.and_then(|project| project.lock_entries().ok().map(|it| (project, it)));
            let config = SandboxConfig::create(arguments.sources, &arguments.versions)
                .context("cannot write a CLI configuration")?;
            let mut command = tokio::process::Command::new(program);
            command.args(rest).envs(variables);
            command.env("TF_CLI_CONFIG_FILE", config.path());
            let state = fs::read(LOCAL_STATE).ok();
            let status = supervise(command);
            if fs::read(LOCAL_STATE).ok() != state {
                warn_of_objects_in_state();
            }
            // Terraform's `init` drops the entry of a provider that is overridden, and a team shares it.
            if let Some((project, entries)) = locked {
                project.restore_lost_entries(&entries)?;
            }
            status
        }
    }
}

/// IDs start at 0 on every cloud, so a real one's objects would pass for the state's own.
fn warn_of_objects_in_state() {
    let Ok(Some(state)) = StateFile::read(Path::new(LOCAL_STATE)) else {
        return;
    };
    let mut resources = state.resources.iter();
    if resources.any(|it| it.our_type().is_some() && !it.instances.is_empty()) {
        eprintln!(
            "warning: {LOCAL_STATE} still lists objects of this sandbox. Never use it with a real cloud: \
             an apply could change or destroy the objects that have the same IDs there."
        );
    }
}

fn serve(variables: &[(&str, &str)]) -> Result<ExitCode> {
    let mut stdout = io::stdout();
    for (name, value) in variables {
        writeln!(stdout, "export {name}={value}")?;
    }
    stdout.flush()?;
    loop {
        std::thread::park();
    }
}

/// Waits for the command. Ctrl-C reaches it too, and it needs the cloud while it winds down.
#[tokio::main(flavor = "current_thread")]
async fn supervise(mut command: tokio::process::Command) -> Result<ExitCode> {
    #[cfg(unix)]
    let (_interrupts, mut terminations) = {
        use tokio::signal::unix::{SignalKind, signal};
        let interrupts = signal(SignalKind::interrupt())?;
        (interrupts, signal(SignalKind::terminate())?)
    };
    #[cfg(windows)]
    let (_interrupts, mut terminations) = {
        use tokio::signal::windows::{ctrl_c, ctrl_close};
        (ctrl_c()?, ctrl_close()?)
    };
    let mut child = match command.spawn() {
        Ok(child) => child,
        Err(error) => {
            let program = command.as_std().get_program().display();
            eprintln!("error: cannot run {program}: {error}");
            // The statuses that a shell gives.
            let is_missing = error.kind() == io::ErrorKind::NotFound;
            return Ok(ExitCode::from(if is_missing { 127 } else { 126 }));
        }
    };
    loop {
        tokio::select! {
            status = child.wait() => return Ok(exit_code(status?)),
            _ = terminations.recv() => child.start_kill()?,
        }
    }
}

fn exit_code(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return ExitCode::from(128 + signal as u8);
    }
    let code = status.code().and_then(|code| u8::try_from(code).ok());
    code.map_or(ExitCode::FAILURE, ExitCode::from)
}
