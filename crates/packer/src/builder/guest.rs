//! The steps that get into the guest, and that take the way in away again.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use opennebula_client::VmId;
use opennebula_runtime::vm::{self, Power};
use tempfile::NamedTempFile;

use super::plan::Plan;
use super::{Build, STEP_TIMEOUT};
use crate::cloud::OrCannot;
use crate::protocol::Run;
use crate::ssh::shell::Shell;
use crate::ssh::{Settings, Ssh};

const TIME_BETWEEN_LOOKS: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Access {
    settings: Option<Settings>,
    /// The lines for the guest's `authorized_keys`.
    pub keys: Vec<String>,
    /// The temporary key, if the user may want to look around. It is deleted when this is dropped.
    pub key_file: Option<NamedTempFile>,
}

impl Access {
    pub async fn prepare(plan: &Plan, run: &Run, token: &str) -> Result<Self> {
        let Some(mut settings) = plan.ssh.clone() else {
            return Ok(Self::default());
        };
        let keys = settings.prepare_keys(token).await;
        let keys = keys.context("Cannot prepare the SSH keys")?;
        let mut key_file = None;
        if let Some(key) = settings.guest.key.as_ref().filter(|key| key.file.is_none())
            && (run.flags.debug || !["", "cleanup"].contains(&run.flags.on_error.as_str()))
        {
            let file = tempfile::Builder::new()
                .prefix(token)
                .suffix(".pem")
                .tempfile();
            let file = key_file.insert(file.context("Cannot write the temporary key")?);
            file.write_all(key.private_text()?.as_bytes())?;
            let path = file.path().display();
            run.ui
                .say(format!("The temporary SSH key is in {path}"))
                .await;
        }
        Ok(Self {
            settings: Some(settings),
            keys,
            key_file,
        })
    }

    pub fn must_clear(&self, ssh: &Ssh) -> bool {
        ssh.settings.clears_key && !self.keys.is_empty()
    }
}

impl Build<'_> {
    pub(super) async fn connect(&mut self, id: VmId) -> Result<Ssh> {
        let mut settings = self.access.settings.clone().context("there is no SSH")?;
        if settings.guest.host.is_empty() {
            settings.guest.host = self.address(id).await?;
        }
        let (host, port) = (&settings.guest.host, settings.guest.port);
        (self
            .run
            .ui
            .say(format!("Waiting for SSH on {host}, port {port}...")))
        .await;
        let ssh = (self.while_running(id, Ssh::connect(settings, self.run.ui.clone()))).await?;
        self.variables.login = Some(ssh.login(&self.token)?);
        Ok(ssh)
    }

    /// The first NIC's lease, or on a network that leases none, what the guest reports.
    async fn address(&self, id: VmId) -> Result<String> {
        let client = self.within(self.plan.machine.boot_timeout);
        let vm = client.info(id).await.or_cannot("read the VM")?;
        if let Some(nic) = vm.attached_nics().first()
            && let Some(lease) =
                (nic.ip.map(|it| it.to_string())).or(nic.ip6.map(|it| it.to_string()))
        {
            return Ok(lease);
        }
        self.run
            .ui
            .say("Waiting for the guest to report its address...")
            .await;
        let vm = vm::wait_for_address(&client, id).await;
        let vm = vm.or_cannot("learn the VM's address, which `ssh_host` can give")?;
        let address = vm::reported_addresses(&vm).next();
        Ok(address.context("the guest has no address")?.to_owned())
    }

    pub(super) async fn remove_key(&self, ssh: &Ssh) -> Result<()> {
        self.run.ui.say("Removing the build's SSH key...").await;
        let id = self.vm.context("there is no VM")?;
        (self
            .while_running(id, Shell(ssh).remove_key(&self.token))
            .await)
            .map_err(not_removed)?;
        // The guest may know the user's own key from elsewhere.
        let is_temporary = (ssh.settings.guest.key.as_ref()).is_some_and(|it| it.file.is_none());
        let works = async { Ok(is_temporary && ssh.can_log_in().await) };
        ensure!(
            !self.run.until_cancelled(works).await?,
            "The build's key still opens the guest, which keeps it somewhere other than an `authorized_keys`. Remove `build.SSHPublicKey` from there in the last provisioner. If it is not on a disk, set `ssh_clear_authorized_keys = false`."
        );
        Ok(())
    }

    /// A reboot that a provisioner has started can come after the key's removal, and the guest then
    /// takes the key from its context again. Returns only a failure.
    pub(super) async fn keep_key_out(&self, ssh: &Ssh) -> anyhow::Error {
        loop {
            ssh.until_back().await;
            let news = "The guest came back while it was to shut down. Removing the key again...";
            self.run.ui.say(news).await;
            if let Err(error) = Shell(ssh).remove_key(&self.token).await {
                return not_removed(error);
            }
        }
    }

    /// Gives `work` up once the VM is off, and so spares the user all of `ssh_timeout`.
    async fn while_running<T>(&self, id: VmId, work: impl Future<Output = Result<T>>) -> Result<T> {
        let stop = async {
            loop {
                tokio::time::sleep(TIME_BETWEEN_LOOKS).await;
                match self.within(STEP_TIMEOUT).find(id).await {
                    Ok(None) => return anyhow!("The VM was terminated."),
                    Ok(Some(vm)) if Power::of(&vm) != Power::Running => {
                        return anyhow!("The VM has stopped: {}.", vm::describe(&vm));
                    }
                    Ok(Some(_)) | Err(_) => {}
                }
            }
        };
        tokio::select! {
            outcome = self.run.until_cancelled(work) => outcome,
            error = stop => Err(error),
        }
    }
}

fn not_removed(error: anyhow::Error) -> anyhow::Error {
    anyhow!(
        "Cannot remove the build's key from the guest: {}. Leave shutting down to `shutdown_command`. If the guest has no POSIX shell, remove the key in a provisioner and set `ssh_clear_authorized_keys = false`.",
        format!("{error:#}").trim_end_matches('.')
    )
}
