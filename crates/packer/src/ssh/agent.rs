//! The user's SSH agent.

use anyhow::{Context, Result, ensure};
use russh::keys::PublicKey;
use russh::keys::agent::client::{AgentClient, AgentStream};

pub type Agent = AgentClient<Box<dyn AgentStream + Send + Unpin>>;

/// The public halves of its keys, of which there is at least one.
pub async fn keys() -> Result<Vec<PublicKey>> {
    let identities = connect().await?.request_identities().await?;
    ensure!(!identities.is_empty(), "your SSH agent has no keys");
    Ok(Vec::from_iter(
        identities.iter().map(|it| it.public_key().into_owned()),
    ))
}

#[cfg(unix)]
pub async fn connect() -> Result<Agent> {
    let agent = AgentClient::connect_env().await;
    Ok(agent
        .context("no SSH agent answers at SSH_AUTH_SOCK")?
        .dynamic())
}

#[cfg(windows)]
pub async fn connect() -> Result<Agent> {
    let pipe = std::env::var_os("SSH_AUTH_SOCK").unwrap_or(r"\\.\pipe\openssh-ssh-agent".into());
    let agent = AgentClient::connect_named_pipe(pipe).await;
    Ok(agent.context("no SSH agent is running")?.dynamic())
}
