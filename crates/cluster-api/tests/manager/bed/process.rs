//! The programs that a test starts.

use std::fs;
use std::net::TcpListener;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;

use tempfile::NamedTempFile;

use super::{ApiServer, eventually};

/// A program that ends with the test, which shows its log if it fails.
pub struct Process {
    child: Child,
    name: String,
    log: NamedTempFile,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let (log, name) = (
            NamedTempFile::new().unwrap(),
            command.get_program().display().to_string(),
        );
        let file = log.reopen().unwrap();
        command
            .stdin(Stdio::null())
            .stdout(file.try_clone().unwrap())
            .stderr(file);
        let child = command
            .spawn()
            .unwrap_or_else(|error| panic!("{name}: {error}"));
        Self { child, name, log }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into_owned()
    }

    pub async fn wait_for_log(&self, words: &str) {
        let has_said = async || match self.log() {
            log if log.contains(words) => Ok(()),
            log => Err(log),
        };
        eventually(words, has_said).await;
    }

    pub fn signal(&self, name: &str) {
        let kill = Command::new("kill")
            .args(["-s", name, &self.id().to_string()])
            .status();
        assert!(kill.unwrap().success());
    }

    pub fn wait(&mut self) -> ExitStatus {
        self.child.wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let last = Vec::from_iter(log.lines().rev().take(12));
            eprintln!("--- the end of the log of {}", self.name);
            last.iter().rev().for_each(|line| eprintln!("{line:.400}"));
        }
    }
}

/// Our program, with none of this process's settings.
pub fn program() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cluster-api-provider-opennebula"));
    command.env_clear();
    command
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

/// How to start the manager. It has only the rights that its own RBAC rules give it.
#[derive(Clone)]
pub struct Manager {
    pub server: Arc<ApiServer>,
    /// The value of `--watch-filter`, which keeps the tests on one API server apart.
    pub filter: String,
}

impl Manager {
    pub async fn new() -> Self {
        Self {
            server: ApiServer::shared().await,
            filter: super::unique("test"),
        }
    }

    pub fn start(&self) -> Process {
        self.start_with(&["--poll-interval=1s"])
    }

    pub fn start_with(&self, flags: &[&str]) -> Process {
        let mut command = program();
        command
            .args(["--log-level=debug", "--watch-filter", &self.filter])
            .args(flags);
        Process::start(
            command
                .arg("--kubeconfig")
                .arg(self.server.manager_config()),
        )
    }
}
