//! The provider's in-memory OpenNebula.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

/// The `sandbox` subcommand, until this is dropped.
pub struct Sandbox {
    process: Child,
    pub variables: Vec<(String, String)>,
}

impl Sandbox {
    pub fn start(provider: &Path) -> Result<Self> {
        let mut command = Command::new(provider);
        let mut sandbox = Self {
            process: command.arg("sandbox").stdout(Stdio::piped()).spawn()?,
            variables: Vec::new(),
        };
        let stdout = sandbox.process.stdout.take().context("no pipe")?;
        let mut lines = BufReader::new(stdout).lines();
        for _ in 0..4 {
            let line = lines.next().context("the sandbox did not start")??;
            let export = line.strip_prefix("export ").and_then(|l| l.split_once('='));
            let (name, value) = export.with_context(|| format!("the sandbox said {line:?}"))?;
            sandbox.variables.push((name.to_owned(), value.to_owned()));
        }
        Ok(sandbox)
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // It can only have ended already.
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
