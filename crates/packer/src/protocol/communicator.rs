//! The calls by which provisioners reach the machine.

use std::path::Path;

use anyhow::{Context, Result};
use futures::future::BoxFuture;
use rmpv::Value;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

use super::gob;
use super::mux::{Mux, Stream};
use super::rpc::{self, stream_id, text};

/// The status by which the shell provisioner knows a lost connection, for `expect_disconnect`.
const DISCONNECTED: i64 = 2_300_218;
const DEFAULT_MODE: u32 = 0o644;

pub type Reader = dyn AsyncRead + Send + Unpin;
pub type Writer = dyn AsyncWrite + Send + Unpin;

pub struct Stdio {
    pub input: Box<Reader>,
    pub output: Box<Writer>,
    pub errors: Box<Writer>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Status(u32),
    Disconnected,
}

pub trait Communicator {
    /// Returns once the command has started. The future runs it to its end, and shuts both writers down.
    async fn start(&self, command: &str, stdio: Stdio) -> Result<BoxFuture<'static, Exit>>;
    /// `mode` is for a file that does not exist yet.
    async fn upload(&self, from: &mut Reader, to: &str, mode: u32) -> Result<()>;
    async fn download(&self, from: &str, to: &mut Writer) -> Result<()>;
    /// Copies the folder into `to`, or only its contents if `from` ends in a slash.
    async fn upload_folder(&self, from: &str, to: &str) -> Result<()>;
    /// Copies whatever matches the pattern `from` into `to`.
    async fn download_folder(&self, from: &str, to: &Path) -> Result<()>;
}

/// Packer waits only 5 s for each stream that a call names, so they are dialled before anything else.
pub async fn answer(
    mux: &Mux,
    communicator: Option<&impl Communicator>,
    method: &str,
    call: Value,
) -> Result<Value> {
    let machine = communicator
        .context("this provisioner needs to reach the machine, and `communicator` is \"none\"");
    let (from, to, path) = (text(&call["Src"]), text(&call["Dst"]), text(&call["Path"]));
    match method {
        "Communicator.Start" => start(mux, machine, &call).await?,
        "Communicator.Upload" => {
            let mut stream = mux.dial(stream_id(&call["ReaderStreamId"])).await?;
            let mode = call["FileInfo"]["M"].as_u64();
            let mode = mode.map_or(DEFAULT_MODE, |mode| (mode & 0o777) as u32);
            machine?.upload(&mut stream, &path, mode).await?;
        }
        "Communicator.Download" => {
            let mut stream = mux.dial(stream_id(&call["WriterStreamId"])).await?;
            let outcome = async { machine?.download(&path, &mut stream).await }.await;
            stream.shutdown().await?;
            outcome?;
        }
        "Communicator.UploadDir" => machine?.upload_folder(&from, &to).await?,
        "Communicator.DownloadDir" => {
            // The file provisioner adds a pattern such as `*.log` to the destination, as if it were a name.
            let pattern = from
                .rsplit('/')
                .next()
                .filter(|it| it.contains(['*', '?', '[']));
            let to = pattern.and_then(|it| to.strip_suffix(it)).unwrap_or(&to);
            machine?
                .download_folder(&from, &Path::new(".").join(to))
                .await?;
        }
        _ => return rpc::unknown_method(method),
    }
    Ok(Value::Nil)
}

async fn start(mux: &Mux, machine: Result<&impl Communicator>, call: &Value) -> Result<()> {
    let optional = async |name: &str| match stream_id(&call[name]) {
        0 => Ok(None),
        id => mux.dial(id).await.map(Some),
    };
    let (input, output, errors, mut response) = tokio::try_join!(
        optional("StdinStreamId"),
        optional("StdoutStreamId"),
        optional("StderrStreamId"),
        mux.dial(stream_id(&call["ResponseStreamId"])),
    )?;
    let writer = |stream: Option<Stream>| -> Box<Writer> {
        match stream {
            Some(stream) => Box::new(stream),
            None => Box::new(tokio::io::sink()),
        }
    };
    let stdio = Stdio {
        input: match input {
            Some(stream) => Box::new(stream),
            None => Box::new(tokio::io::empty()),
        },
        output: writer(output),
        errors: writer(errors),
    };
    let command = machine?.start(&text(&call["Command"]), stdio).await?;
    tokio::spawn(async move {
        let status = match command.await {
            Exit::Status(status) => status.into(),
            Exit::Disconnected => DISCONNECTED,
        };
        response.write_all(&gob::exit_status(status)).await?;
        response.shutdown().await
    });
    Ok(())
}
