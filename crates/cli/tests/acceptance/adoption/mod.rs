//! Finding and adopting what was made by hand: `find`, `export`, `audit` and `terraform query`.

mod audit;
mod by_hand;
mod cases;
mod edits;
mod export;
mod find;
mod official_lookups;
mod omissions;
mod query;
mod rebuild;

use std::process::Output;

use crate::rig::{Cloud, PROVIDER, isolated};

/// One run of a subcommand.
struct Run {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Run {
    /// Runs as the user that the provider would act as.
    fn new(cloud: &Cloud, arguments: &[&str]) -> Self {
        let login = cloud.user.as_ref().unwrap_or(&cloud.admin);
        let mut command = isolated(PROVIDER);
        command.args(arguments).envs([
            ("OPENNEBULA_ENDPOINT", &cloud.endpoint),
            ("OPENNEBULA_FLOW_ENDPOINT", &cloud.flow_endpoint),
            ("OPENNEBULA_USERNAME", &login.username),
            ("OPENNEBULA_PASSWORD", &login.password),
        ]);
        let Output {
            status,
            stdout,
            stderr,
        } = command.output().unwrap();
        Self {
            code: status.code().unwrap(),
            stdout: String::from_utf8(stdout).unwrap(),
            stderr: String::from_utf8(stderr).unwrap(),
        }
    }

    #[track_caller]
    fn exits_with(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self
    }

    fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
