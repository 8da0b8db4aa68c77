//! One attempt to log in, through the bastion if there is one.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use russh::client::{self, ChannelOpenHandle, Handle, KeyboardInteractiveAuthResponse, Msg};
use russh::keys::agent::AgentIdentity;
use russh::keys::{HashAlg, PrivateKeyWithHashAlg, PublicKeyOrCertificate};
use russh::{Channel, Preferred, cipher};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;

use super::agent;
use super::config::{Account, Settings};

/// Short, because the system's own pauses between tries grow while a guest boots.
const TIME_TO_CONNECT: Duration = Duration::from_secs(3);
const TIME_TO_LOG_IN: Duration = Duration::from_secs(60);
/// A server may ask again, or follow the password with a message.
const MOST_PROMPTS: usize = 3;

/// The server was reached, and accepted none of the credentials.
#[derive(Debug)]
pub struct Refused(String);

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refused {}

pub struct Session {
    pub guest: Handle<Peer>,
    pub forwards_agent: bool,
    _bastion: Option<Handle<Peer>>,
}

pub struct Peer {
    may_use_agent: bool,
}

impl client::Handler for Peer {
    type Error = russh::Error;

    /// A new VM's key cannot be known. Packer's other builders do not check a bastion's either.
    async fn check_server_key(&mut self, _: &PublicKeyOrCertificate) -> Result<bool, Self::Error> {
        Ok(true)
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut client::Session,
    ) -> Result<(), Self::Error> {
        if self.may_use_agent
            && let Ok(agent) = agent::connect().await
        {
            reply.accept().await;
            let (mut guest, mut agent) = (channel.into_stream(), agent.into_inner());
            tokio::spawn(
                async move { tokio::io::copy_bidirectional(&mut guest, &mut agent).await },
            );
        }
        Ok(())
    }
}

pub async fn log_in(settings: &Settings) -> Result<Session> {
    let session = timeout(TIME_TO_LOG_IN, attempt(settings)).await;
    session.map_err(|_| anyhow!("the SSH server did not answer"))?
}

async fn attempt(settings: &Settings) -> Result<Session> {
    let forwards_agent = settings.forwards_agent && agent::connect().await.is_ok();
    let account = &settings.guest;
    let (guest, bastion) = match &settings.bastion {
        None => {
            let stream = dial(account).await?;
            (open(settings, account, stream, forwards_agent).await?, None)
        }
        Some(bastion) => {
            let jump = async { open(settings, bastion, dial(bastion).await?, false).await };
            let jump = jump.await.context("on the bastion")?;
            let tunnel = jump
                .channel_open_direct_tcpip(&account.host, account.port.into(), "127.0.0.1", 0)
                .await
                .context("the bastion cannot reach the VM")?;
            let guest = open(settings, account, tunnel.into_stream(), forwards_agent).await?;
            (guest, Some(jump))
        }
    };
    Ok(Session {
        guest,
        forwards_agent,
        _bastion: bastion,
    })
}

async fn dial(account: &Account) -> Result<TcpStream> {
    let Account { host, port, .. } = account;
    let mut failure = anyhow!("it has no address");
    let addresses = lookup_host((host.trim_matches(['[', ']']), *port)).await;
    for address in addresses.with_context(|| format!("cannot look up {host}"))? {
        failure = match timeout(TIME_TO_CONNECT, TcpStream::connect(address)).await {
            Ok(Ok(stream)) => return Ok(stream.set_nodelay(true).map(|()| stream)?),
            Ok(Err(error)) => error.into(),
            Err(_) => anyhow!("there was no answer"),
        };
    }
    Err(failure.context(format!("cannot connect to port {port} of {host}")))
}

async fn open(
    settings: &Settings,
    account: &Account,
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    may_use_agent: bool,
) -> Result<Handle<Peer>> {
    let mut config = client::Config::default();
    if !settings.keep_alive.is_zero() {
        let checks = (settings.longest_silence).div_duration_f64(settings.keep_alive);
        config.keepalive_interval = Some(settings.keep_alive);
        config.keepalive_max = checks.ceil() as usize;
    }
    // Processors have instructions for this one.
    let mut ciphers = Preferred::DEFAULT.cipher.into_owned();
    ciphers.sort_by_key(|name| *name != cipher::AES_256_GCM);
    config.preferred.cipher = ciphers.into();
    let mut server = client::connect_stream(Arc::new(config), stream, Peer { may_use_agent })
        .await
        .context("the SSH handshake failed")?;

    let mut tried = Vec::new();
    if account.key.is_some() {
        tried.push("the key");
        if with_key(&mut server, account).await? {
            return Ok(server);
        }
    }
    if let Some(password) = &account.password {
        tried.push("the password");
        if with_password(&mut server, &account.user, password).await? {
            return Ok(server);
        }
    }
    if account.uses_agent {
        tried.push("the agent's keys");
        if with_agent(&mut server, &account.user).await? {
            return Ok(server);
        }
    }
    let (host, tried, user) = (&account.host, tried.join(" and "), &account.user);
    Err(Refused(format!("{host} refused {tried} for the user {user:?}")).into())
}

/// Asking takes a second if the server does not say, so only RSA keys do.
async fn hash_for(server: &Handle<Peer>, is_rsa: bool) -> Result<Option<HashAlg>> {
    if !is_rsa {
        return Ok(None);
    }
    let known = server.best_supported_rsa_hash().await?;
    Ok(known.unwrap_or(Some(HashAlg::Sha256)))
}

async fn with_key(server: &mut Handle<Peer>, account: &Account) -> Result<bool> {
    let Some(key) = &account.key else {
        return Ok(false);
    };
    let hash = hash_for(server, key.private.algorithm().is_rsa()).await?;
    let (user, private) = (
        &account.user,
        PrivateKeyWithHashAlg::new(key.private.clone(), hash),
    );
    let result = match key.certificate.clone() {
        Some(it) => server.authenticate_openssh_cert(user, private, it).await?,
        None => server.authenticate_publickey(user, private).await?,
    };
    Ok(result.success())
}

async fn with_password(server: &mut Handle<Peer>, user: &str, password: &str) -> Result<bool> {
    if (server.authenticate_password(user, password).await?).success() {
        return Ok(true);
    }
    // Many servers take a password only as the answer to a prompt.
    let mut reply = (server.authenticate_keyboard_interactive_start(user, None)).await?;
    for _ in 0..MOST_PROMPTS {
        let KeyboardInteractiveAuthResponse::InfoRequest { prompts, .. } = &reply else {
            break;
        };
        let answers = vec![password.to_owned(); prompts.len()];
        reply = (server.authenticate_keyboard_interactive_respond(answers)).await?;
    }
    Ok(matches!(reply, KeyboardInteractiveAuthResponse::Success))
}

async fn with_agent(server: &mut Handle<Peer>, user: &str) -> Result<bool> {
    let mut agent = agent::connect().await?;
    for identity in agent.request_identities().await? {
        let hash = hash_for(server, identity.public_key().algorithm().is_rsa()).await?;
        let result = match identity {
            AgentIdentity::PublicKey { key, .. } => {
                (server.authenticate_publickey_with(user, key, hash, &mut agent)).await
            }
            AgentIdentity::Certificate { certificate, .. } => {
                (server.authenticate_certificate_with(user, certificate, hash, &mut agent)).await
            }
        };
        if result.is_ok_and(|result| result.success()) {
            return Ok(true);
        }
    }
    Ok(false)
}
