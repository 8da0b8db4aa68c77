//! How Packer learns what a plugin offers, and connects to it.

use std::env;
use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};

const API_VERSION: &str = "x5.0";
/// The release of Packer's SDK whose protocol this is.
const SDK_VERSION: &str = "0.6.10";
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

/// The answer to `describe`.
pub fn description(version: &str, builders: &[&str], data_sources: &[&str]) -> Value {
    json!({
        "version": version,
        "sdk_version": SDK_VERSION,
        "api_version": API_VERSION,
        "protocol_version": "v2",
        "builders": builders,
        "datasources": data_sources,
        "provisioners": [],
        "post_processors": [],
    })
}

/// Tells Packer where to connect, and waits for that.
pub async fn connect() -> Result<impl AsyncRead + AsyncWrite + Send + Unpin + 'static> {
    ensure!(
        env::var("PACKER_PLUGIN_MAGIC_COOKIE").is_ok_and(|cookie| cookie == COOKIE),
        "only Packer can start a plugin's components"
    );
    ignore_signals()?;
    accept().await.context("cannot listen for Packer")
}

fn announce(network: &str, address: impl std::fmt::Display) -> io::Result<()> {
    let mut output = io::stdout();
    writeln!(output, "5|0|{network}|{address}")?;
    output.flush()
}

#[cfg(unix)]
async fn accept() -> io::Result<tokio::net::UnixStream> {
    use std::os::unix::fs::PermissionsExt;

    let listen = |parent: std::path::PathBuf| {
        let private = std::fs::Permissions::from_mode(0o700);
        let folder = (tempfile::Builder::new().permissions(private)).tempdir_in(parent)?;
        let path = folder.path().join("socket");
        io::Result::Ok((tokio::net::UnixListener::bind(&path)?, path, folder))
    };
    // A socket's path has at most about 100 bytes, which TMPDIR alone can exceed.
    let (listener, path, _folder) = listen(env::temp_dir()).or_else(|_| listen("/tmp".into()))?;
    announce("unix", path.display())?;
    Ok(listener.accept().await?.0)
}

#[cfg(not(unix))]
async fn accept() -> io::Result<tokio::net::TcpStream> {
    let port = |name| env::var(name).ok().and_then(|port| port.parse().ok());
    let first: u16 = port("PACKER_PLUGIN_MIN_PORT").unwrap_or(0);
    for port in first..=port("PACKER_PLUGIN_MAX_PORT").unwrap_or(first) {
        if let Ok(listener) = tokio::net::TcpListener::bind(("127.0.0.1", port)).await {
            announce("tcp", listener.local_addr()?)?;
            let (socket, _) = listener.accept().await?;
            socket.set_nodelay(true)?;
            return Ok(socket);
        }
    }
    Err(io::ErrorKind::AddrInUse.into())
}

/// A terminal signals the whole process group, and the plugin must live to clean up. It hears of the
/// end from Packer, or by losing its connection.
fn ignore_signals() -> io::Result<()> {
    // Tokio's handlers stay in place when their streams are dropped.
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        for kind in [
            SignalKind::interrupt,
            SignalKind::terminate,
            SignalKind::hangup,
        ] {
            drop(signal(kind())?);
        }
    }
    // On Windows, only while a stream lives.
    #[cfg(windows)]
    std::mem::forget(tokio::signal::windows::ctrl_c()?);
    Ok(())
}
