//! The communicator's arguments, and what they mean.

use std::time::Duration;

use russh::keys::{Algorithm, EcdsaCurve};
use schemars::JsonSchema;
use serde::Deserialize;

use super::key::Key;
use crate::protocol::{Problems, given};

pub const NO_WINRM: &str = "WinRM is not supported. Use the communicator \"ssh\" or \"none\"";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    /// `"ssh"`, which is the default, or `"none"` for a VM that sets itself up.
    communicator: Option<String>,
    /// The user to log in as. Required for SSH.
    ssh_username: Option<String>,
    /// The address to connect to. The default is that of the VM's first NIC.
    ssh_host: Option<String>,
    /// The default is 22.
    ssh_port: Option<u32>,
    /// Logs in with this password, and makes no temporary key.
    ssh_password: Option<String>,
    /// Logs in with this key, and makes no temporary one. It has no passphrase, and is in OpenSSH's
    /// format or in PEM.
    ssh_private_key_file: Option<String>,
    /// A certificate for that key.
    ssh_certificate_file: Option<String>,
    /// Logs in with the keys of your SSH agent, and makes no temporary key.
    ssh_agent_auth: bool,
    /// Keeps your agent from the provisioners' commands, which otherwise can use it.
    ssh_disable_agent_forwarding: bool,
    /// The temporary key's type: `"ed25519"`, which is the default, `"ecdsa"` or `"rsa"`.
    temporary_key_pair_type: Option<String>,
    /// Removes the key that the build gave the VM from each `authorized_keys`, and fails if a temporary
    /// key then still works. The default is `true`.
    ssh_clear_authorized_keys: Option<bool>,
    /// How long to try to log in, at first and after a reboot. The default is `"5m"`.
    ssh_timeout: Option<String>,
    /// Gives up sooner, once this many logins were refused.
    ssh_handshake_attempts: Option<u32>,
    /// After the first login, waits this long and logs in again.
    pause_before_connecting: Option<String>,
    /// Gives commands a terminal.
    ssh_pty: bool,
    /// How often to check a silent connection. The default is `"5s"`, and `"0s"` is never.
    ssh_keep_alive_interval: Option<String>,
    /// How long those checks may go unanswered. The default is `"5m"`.
    ssh_read_write_timeout: Option<String>,
    /// `"sftp"`, or `"scp"` to copy through the guest's shell, which needs no `scp` program. The default is
    /// SFTP if the guest has it.
    ssh_file_transfer_method: Option<String>,
    /// A host to connect through.
    ssh_bastion_host: Option<String>,
    /// The default is 22.
    ssh_bastion_port: Option<u32>,
    /// The default is `ssh_username`.
    ssh_bastion_username: Option<String>,
    /// The password on the bastion.
    ssh_bastion_password: Option<String>,
    /// The key for the bastion. The default is `ssh_private_key_file`.
    ssh_bastion_private_key_file: Option<String>,
    /// A certificate for that key.
    ssh_bastion_certificate_file: Option<String>,
    /// Logs in to the bastion with the keys of your SSH agent.
    ssh_bastion_agent_auth: bool,
}

#[derive(Clone)]
pub struct Settings {
    /// Its host is empty unless the user gave one.
    pub guest: Account,
    pub bastion: Option<Account>,
    /// The type of the key to make, unless the user has another way in.
    pub temporary_key: Option<Algorithm>,
    pub clears_key: bool,
    pub forwards_agent: bool,
    pub timeout: Duration,
    pub most_refusals: Option<u32>,
    pub pause: Option<Duration>,
    pub wants_terminal: bool,
    pub keep_alive: Duration,
    pub longest_silence: Duration,
    pub transfer: Option<Transfer>,
}

#[derive(Clone)]
pub struct Account {
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: Option<String>,
    pub key: Option<Key>,
    pub uses_agent: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Transfer {
    Sftp,
    Shell,
}

impl Config {
    /// None for the communicator `none`.
    pub fn check(&self, problems: &mut Problems) -> Option<Settings> {
        if given(&self.communicator) == Some("winrm") {
            problems.add("communicator", NO_WINRM);
            return None;
        }
        let choices = [("ssh", true), ("none", false)];
        if problems.choice("communicator", &self.communicator, &choices) == Some(false) {
            return None;
        }
        if given(&self.ssh_username).is_none() {
            let need = "it is required, unless `communicator` is \"none\"";
            problems.add("ssh_username", need);
        }
        let guest = Account {
            host: given(&self.ssh_host).unwrap_or_default().to_owned(),
            port: port(problems, "ssh_port", self.ssh_port),
            user: self.ssh_username.clone().unwrap_or_default(),
            password: given(&self.ssh_password).map(str::to_owned),
            key: key(
                problems,
                "ssh",
                &self.ssh_private_key_file,
                &self.ssh_certificate_file,
            ),
            uses_agent: self.ssh_agent_auth,
        };
        let curve = EcdsaCurve::NistP256;
        let types = [
            ("ed25519", &Algorithm::Ed25519),
            ("ecdsa", &Algorithm::Ecdsa { curve }),
            ("rsa", &Algorithm::Rsa { hash: None }),
        ];
        let key_type = &self.temporary_key_pair_type;
        let key_type = problems.choice("temporary_key_pair_type", key_type, &types);
        let methods = [("sftp", Transfer::Sftp), ("scp", Transfer::Shell)];
        let method = &self.ssh_file_transfer_method;
        let five_minutes = Duration::from_secs(300);
        Some(Settings {
            bastion: self.bastion(problems, &guest),
            temporary_key: match guest.password.is_some() || guest.key.is_some() || guest.uses_agent
            {
                true => None,
                false => Some(key_type.cloned().unwrap_or(Algorithm::Ed25519)),
            },
            guest,
            clears_key: self.ssh_clear_authorized_keys.unwrap_or(true),
            forwards_agent: !self.ssh_disable_agent_forwarding,
            timeout: problems.limit("ssh_timeout", &self.ssh_timeout, five_minutes),
            most_refusals: self.ssh_handshake_attempts.filter(|count| *count > 0),
            pause: problems.duration("pause_before_connecting", &self.pause_before_connecting),
            wants_terminal: self.ssh_pty,
            keep_alive: match given(&self.ssh_keep_alive_interval) {
                // Packer's other builders take a negative interval for "never".
                Some(text) if text.starts_with('-') => Duration::ZERO,
                _ => problems
                    .duration("ssh_keep_alive_interval", &self.ssh_keep_alive_interval)
                    .unwrap_or(Duration::from_secs(5)),
            },
            longest_silence: problems.limit(
                "ssh_read_write_timeout",
                &self.ssh_read_write_timeout,
                five_minutes,
            ),
            transfer: problems.choice("ssh_file_transfer_method", method, &methods),
        })
    }

    fn bastion(&self, problems: &mut Problems, guest: &Account) -> Option<Account> {
        let host = given(&self.ssh_bastion_host)?;
        let key_file = &self.ssh_bastion_private_key_file;
        let ways = [
            key_file,
            &self.ssh_private_key_file,
            &self.ssh_bastion_password,
        ];
        if !self.ssh_bastion_agent_auth && ways.iter().all(|way| given(way).is_none()) {
            let need = "it needs `ssh_bastion_password`, `ssh_bastion_private_key_file` or `ssh_bastion_agent_auth`";
            problems.add("ssh_bastion_host", need);
        }
        let certificate = &self.ssh_bastion_certificate_file;
        Some(Account {
            host: host.to_owned(),
            port: port(problems, "ssh_bastion_port", self.ssh_bastion_port),
            user: (given(&self.ssh_bastion_username).unwrap_or(&guest.user)).to_owned(),
            password: given(&self.ssh_bastion_password).map(str::to_owned),
            key: key(problems, "ssh_bastion", key_file, certificate).or(guest.key.clone()),
            uses_agent: self.ssh_bastion_agent_auth,
        })
    }
}

fn port(problems: &mut Problems, path: &str, port: Option<u32>) -> u16 {
    let port = port.filter(|port| *port != 0).unwrap_or(22);
    port.try_into().unwrap_or_else(|_| {
        problems.add(path, format!("{port} is not a port"));
        0
    })
}

fn key(
    problems: &mut Problems,
    prefix: &str,
    file: &Option<String>,
    certificate: &Option<String>,
) -> Option<Key> {
    let key_path = format!("{prefix}_private_key_file");
    let certificate_path = format!("{prefix}_certificate_file");
    if given(file).is_none() && given(certificate).is_some() {
        problems.add(&certificate_path, format!("it needs `{key_path}`"));
    }
    let mut key = problems.parse(&key_path, given(file), Key::read)?;
    problems.parse(&certificate_path, given(certificate), |file| {
        key.certify(file)
    });
    Some(key)
}
