//! One build: its steps under `-debug` and `-on-error`, and its provisioners.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rmpv::Value;
use tokio_util::sync::CancellationToken;

use super::communicator::{self, Communicator};
use super::config::Flags;
use super::mux::Mux;
use super::rpc::{self, fields};
use super::ui::{Relay, Ui};

const CANCELLED: &str = "The build was cancelled.";
/// How long provisioners get to stop, once they are told to.
const TIME_TO_STOP: Duration = Duration::from_secs(5);

pub struct Run {
    pub ui: Ui,
    pub flags: Flags,
    pub cancel: CancellationToken,
    mux: Rc<Mux>,
    is_aborted: Cell<bool>,
}

/// What provisioners and post-processors see as `build.NAME`.
#[derive(Clone, Default)]
pub struct Variables {
    pub machine_id: String,
    pub login: Option<Login>,
    /// The builder's own.
    pub generated: BTreeMap<&'static str, String>,
}

/// How to log in over SSH, for a provisioner that does so by itself.
#[derive(Clone, Default)]
pub struct Login {
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: String,
    pub public_key: String,
    pub private_key: String,
    pub private_key_file: String,
    pub uses_agent: bool,
}

impl Variables {
    pub(super) fn to_value(&self) -> Value {
        let kind = self.login.as_ref().map_or("none", |_| "ssh");
        let login = self.login.clone().unwrap_or_default();
        let run_id = std::env::var("PACKER_RUN_UUID").unwrap_or_default();
        // Provisioners know a builder without an HTTP server by these words.
        let no_http = |part| format!("ERR_HTTP_{part}_NOT_IMPLEMENTED_BY_BUILDER").into();
        let usual = [
            ("ID", self.machine_id.as_str().into()),
            ("ConnType", kind.into()),
            ("Host", login.host.into()),
            ("Port", login.port.into()),
            ("User", login.user.into()),
            ("Password", login.password.into()),
            ("SSHPublicKey", login.public_key.into()),
            ("SSHPrivateKey", login.private_key.into()),
            ("SSHPrivateKeyFile", login.private_key_file.into()),
            ("SSHAgentAuth", login.uses_agent.into()),
            ("WinRMPassword", "".into()),
            ("PackerRunUUID", run_id.into()),
            ("PackerHTTPIP", no_http("IP")),
            ("PackerHTTPPort", no_http("PORT")),
            ("PackerHTTPAddr", no_http("ADDR")),
        ];
        let own = (self.generated.iter()).map(|(name, value)| (*name, value.as_str().into()));
        fields(usual.into_iter().chain(own))
    }
}

impl Run {
    pub(super) fn new(ui: Ui, flags: Flags, cancel: CancellationToken, mux: Rc<Mux>) -> Self {
        Self {
            ui,
            flags,
            cancel,
            mux,
            is_aborted: Cell::new(false),
        }
    }

    /// Whether the user wants all that a failed build made to be left as it is.
    pub fn is_aborted(&self) -> bool {
        self.is_aborted.get()
    }

    /// Runs one step, which must stand being run again after it has failed.
    pub async fn step<T>(&self, name: &str, mut work: impl AsyncFnMut() -> Result<T>) -> Result<T> {
        loop {
            let outcome = match self.cancel.is_cancelled() {
                true => Err(anyhow!(CANCELLED)),
                false => work().await,
            };
            let error = match outcome {
                Ok(value) => {
                    self.pause(&format!("after the step \"{name}\"")).await;
                    return Ok(value);
                }
                Err(error) => error,
            };
            if !self.cancel.is_cancelled() {
                self.ui.error(format!("{error:#}")).await;
            }
            match self.choose_after_failure(name).await {
                'r' => continue,
                choice => self.is_aborted.set(choice == 'a'),
            }
            return Err(error);
        }
    }

    /// Under `-debug`, waits for the user.
    pub async fn pause(&self, when: &str) {
        if self.flags.debug {
            self.ask(&format!("Pausing {when}. Press Enter to go on."))
                .await;
        }
    }

    /// `c` to clean up, `a` to abort or `r` to retry.
    async fn choose_after_failure(&self, step: &str) -> char {
        match self.flags.on_error.as_str() {
            "abort" | "run-cleanup-provisioner" => 'a',
            "ask" => loop {
                let question = format!(
                    "The step \"{step}\" failed. [c] Clean up and exit, [a] abort without cleaning up, or [r] retry it?"
                );
                let answer = self.ask(&question).await.unwrap_or_default();
                match answer.trim().to_lowercase().chars().next() {
                    None => break 'c',
                    Some(choice @ ('a' | 'c' | 'r')) => break choice,
                    Some(_) => {}
                }
            },
            _ => 'c',
        }
    }

    async fn ask(&self, question: &str) -> Option<String> {
        let answer = self.cancel.run_until_cancelled(self.ui.ask(question));
        answer.await?.ok()
    }

    /// Gives up `work` when the build is cancelled.
    pub async fn until_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        (self.cancel.run_until_cancelled(work).await).context(CANCELLED)?
    }

    /// The step that runs the provisioners. If one fails, `error-cleanup-provisioner` follows.
    pub async fn provision(
        &self,
        machine: Option<&impl Communicator>,
        variables: &Variables,
    ) -> Result<()> {
        let provision = async || self.hook("packer_provision", machine, variables).await;
        let outcome = self.step("provision", provision).await;
        let tidies = !self.is_aborted() || self.flags.on_error == "run-cleanup-provisioner";
        if outcome.is_err()
            && tidies
            && !self.cancel.is_cancelled()
            && let Err(error) = (self.hook("packer_cleanup_provision", machine, variables)).await
        {
            self.ui.error(format!("{error:#}")).await;
        }
        outcome
    }

    async fn hook(
        &self,
        name: &str,
        machine: Option<&impl Communicator>,
        variables: &Variables,
    ) -> Result<()> {
        let packer = &self.ui.0;
        let (id, stream) = self.mux.listen();
        let relay = Relay::to(packer);
        let answer = async |method: &str, call| match method.starts_with("Ui") {
            true => relay.pass(method, call).await,
            false => {
                (self.until_cancelled(communicator::answer(&self.mux, machine, method, call))).await
            }
        };
        let serve = async {
            if let Ok(stream) = stream.await {
                rpc::serve(stream, answer).await;
            }
            std::future::pending().await
        };
        let stop = async {
            self.cancel.cancelled().await;
            let told = packer.call("Hook.Cancel", Value::Nil);
            let wait = tokio::time::sleep(TIME_TO_STOP);
            drop(tokio::join!(tokio::time::timeout(TIME_TO_STOP, told), wait));
        };
        let call = fields([
            ("Name", name.into()),
            ("Data", variables.to_value()),
            ("StreamId", id.into()),
        ]);
        tokio::select! {
            outcome = packer.call("Hook.Run", call) => outcome.map(drop),
            () = stop => Err(anyhow!(CANCELLED)),
            never = serve => never,
        }
    }
}
