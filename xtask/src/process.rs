//! Running other programs.

use std::env;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub trait Run {
    /// Runs to a successful end.
    fn run(&mut self) -> Result<()>;
    /// Runs to a successful end, and returns the standard output.
    fn read(&mut self) -> Result<String>;
    /// Drops the inherited variables whose names start with one of `prefixes`.
    fn without(&mut self, prefixes: &[&str]) -> &mut Self;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        self.stdout(Stdio::inherit()).read().map(drop)
    }

    fn read(&mut self) -> Result<String> {
        let program = self.get_program().display().to_string();
        let output = (self.stderr(Stdio::inherit()).output())
            .with_context(|| format!("cannot run {program}"))?;
        ensure!(output.status.success(), "{program}: {}", output.status);
        Ok(String::from_utf8(output.stdout)?)
    }

    fn without(&mut self, prefixes: &[&str]) -> &mut Self {
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if prefixes.iter().any(|prefix| text.starts_with(prefix)) {
                self.env_remove(&name);
            }
        }
        self
    }
}

/// The endpoint of the real cloud that `--live` asks for.
pub fn live_endpoint() -> Result<String> {
    let need = |name| {
        let value = env::var(name).ok().filter(|value| !value.is_empty());
        value.with_context(|| format!("--live needs {name}"))
    };
    let endpoint = need("OPENNEBULA_ENDPOINT")?;
    need("OPENNEBULA_USERNAME")?;
    need("OPENNEBULA_PASSWORD")?;
    Ok(endpoint)
}
