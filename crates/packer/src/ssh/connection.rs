//! The connection to the guest, which is made again when it is lost.

use std::cell::Cell;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use futures::FutureExt;
use futures::future::BoxFuture;
use russh::Channel;
use russh::client::Msg;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use super::config::{Settings, Transfer};
use super::files::Files;
use super::key::{Key, public_line};
use super::login::{Refused, Session, log_in};
use super::sftp::Sftp;
use super::shell::Shell;
use super::{agent, command};
use crate::protocol::{Communicator, Exit, Login, Reader, Stdio, Ui, Writer};

const PAUSE: Duration = Duration::from_millis(250);
/// Servers shut out a client that fails too often. One may be up before its keys are in place.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(1);
const LONGEST_PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(10);
/// A guest that takes longer to open a channel has gone down without a word.
const TIME_TO_OPEN: Duration = Duration::from_secs(20);
const TIME_BETWEEN_CHECKS: Duration = Duration::from_secs(1);

pub struct Ssh {
    pub settings: Settings,
    ui: Ui,
    session: Mutex<Option<Session>>,
    lacks_sftp: Cell<bool>,
}

impl Settings {
    /// Makes the temporary key if one is needed, and returns the lines for the guest's
    /// `authorized_keys`. Each ends in `comment`.
    pub async fn prepare_keys(&mut self, comment: &str) -> Result<Vec<String>> {
        if let Some(algorithm) = self.temporary_key.take() {
            self.guest.key = Some(Key::temporary(algorithm).await?);
        }
        let own = self.guest.key.as_ref().map(|key| key.private.public_key());
        let mut keys = Vec::from_iter(own.cloned());
        if self.guest.uses_agent {
            keys.extend(agent::keys().await?);
        } else if self.bastion.as_ref().is_some_and(|it| it.uses_agent) {
            agent::keys().await?;
        }
        keys.iter().map(|key| public_line(key, comment)).collect()
    }
}

impl Ssh {
    pub async fn connect(settings: Settings, ui: Ui) -> Result<Self> {
        let ssh = Self {
            settings,
            ui,
            session: Mutex::default(),
            lacks_sftp: Cell::new(false),
        };
        let mut session = ssh.keep_trying().await?;
        if let Some(pause) = ssh.settings.pause.filter(|it| !it.is_zero()) {
            let time = humantime::format_duration(pause);
            ssh.ui.say(format!("Pausing for {time}...")).await;
            drop(session);
            sleep(pause).await;
            session = ssh.keep_trying().await?;
        }
        *ssh.session.lock().await = Some(session);
        Ok(ssh)
    }

    /// `comment` ends the public key's line.
    pub fn login(&self, comment: &str) -> Result<Login> {
        let account = &self.settings.guest;
        let mut login = Login {
            host: account.host.clone(),
            port: account.port,
            user: account.user.clone(),
            password: account.password.clone().unwrap_or_default(),
            uses_agent: account.uses_agent,
            ..Login::default()
        };
        if let Some(key) = &account.key {
            login.public_key = public_line(key.private.public_key(), comment)?;
            login.private_key = key.private_text()?;
            let file = key.file.as_ref().map(|it| it.display().to_string());
            login.private_key_file = file.unwrap_or_default();
        }
        Ok(login)
    }

    /// Tries once, beside the connection that there is.
    pub async fn can_log_in(&self) -> bool {
        log_in(&self.settings).await.is_ok()
    }

    /// Returns once the connection has been lost and a new one is made, which may be never.
    pub async fn until_back(&self) {
        loop {
            sleep(TIME_BETWEEN_CHECKS).await;
            // A guest that went down without a word ends the connection only when it hears from it.
            if let Some(session) = &*self.session.lock().await
                && session.guest.send_keepalive(false).await.is_ok()
            {
                continue;
            }
            if let Ok(session) = log_in(&self.settings).await {
                *self.session.lock().await = Some(session);
                return;
            }
        }
    }

    async fn keep_trying(&self) -> Result<Session> {
        let mut last = anyhow!("there was no answer");
        let attempts = async {
            let mut refusals = 0;
            loop {
                match log_in(&self.settings).await {
                    Ok(session) => return Ok(session),
                    Err(error) => last = error,
                }
                tracing::info!("no SSH login yet: {last:#}");
                if !last.is::<Refused>() {
                    sleep(PAUSE).await;
                    continue;
                }
                refusals += 1;
                if Some(refusals) == self.settings.most_refusals {
                    bail!("Cannot log in within `ssh_handshake_attempts`: {last:#}.");
                }
                if refusals == 3 {
                    self.ui.say(format!("Still trying: {last:#}.")).await;
                }
                sleep((PAUSE_AFTER_REFUSAL * refusals).min(LONGEST_PAUSE_AFTER_REFUSAL)).await;
            }
        };
        let outcome = timeout(self.settings.timeout, attempts).await;
        let limit = humantime::format_duration(self.settings.timeout);
        outcome
            .map_err(|_| anyhow!("Cannot log in within the `ssh_timeout` of {limit}: {last:#}."))?
    }

    /// A new channel, and whether the agent may be offered on it.
    pub(super) async fn channel(&self) -> Result<(Channel<Msg>, bool)> {
        let open = async |session: &Session| {
            let channel = timeout(TIME_TO_OPEN, session.guest.channel_open_session()).await??;
            anyhow::Ok((channel, session.forwards_agent))
        };
        let mut session = self.session.lock().await;
        if let Some(current) = &*session {
            match open(current).await {
                Ok(channel) => return Ok(channel),
                Err(error) => tracing::info!("logging in again: {error}"),
            }
        }
        let fresh = session.insert(self.keep_trying().await?);
        open(fresh).await.context("the guest opens no SSH session")
    }

    async fn files(&self) -> Result<Files<'_>> {
        let transfer = self.settings.transfer;
        if transfer != Some(Transfer::Shell) && !self.lacks_sftp.get() {
            match Sftp::open(self.channel().await?.0).await {
                Ok(sftp) => return Ok(Files::Sftp(sftp)),
                Err(error) if transfer.is_some() => return Err(error),
                Err(error) => tracing::info!("copying through the shell: {error:#}"),
            }
            // A guest that is going down proves nothing.
            let session = self.session.lock().await;
            (self.lacks_sftp).set(session.as_ref().is_some_and(|it| !it.guest.is_closed()));
        }
        Ok(Files::Shell(Shell(self)))
    }
}

impl Communicator for Ssh {
    async fn start(&self, line: &str, mut stdio: Stdio) -> Result<BoxFuture<'static, Exit>> {
        let (channel, forwards_agent) = self.channel().await?;
        if forwards_agent {
            channel.agent_forward(false).await?;
        }
        if self.settings.wants_terminal {
            let quiet = [(russh::Pty::ECHO, 0)];
            (channel.request_pty(false, "xterm", 80, 40, 0, 0, &quiet)).await?;
        }
        channel.exec(true, line).await?;
        let run = async move {
            let Stdio {
                input,
                output,
                errors,
            } = &mut stdio;
            let exit = command::finish(channel, input, output, errors).await;
            for writer in [output, errors] {
                drop(tokio::io::AsyncWriteExt::shutdown(writer).await);
            }
            exit.unwrap_or(Exit::Disconnected)
        };
        Ok(run.boxed())
    }

    async fn upload(&self, from: &mut Reader, to: &str, mode: u32) -> Result<()> {
        self.files().await?.write(to, mode, from).await
    }

    async fn download(&self, from: &str, to: &mut Writer) -> Result<()> {
        self.files().await?.read(from, to).await
    }

    async fn upload_folder(&self, from: &str, to: &str) -> Result<()> {
        self.files().await?.upload_folder(from, to).await
    }

    async fn download_folder(&self, from: &str, to: &Path) -> Result<()> {
        self.files().await?.download_matches(from, to).await
    }
}
