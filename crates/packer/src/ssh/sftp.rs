//! Files over SFTP.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use russh::client::Msg;
use russh::{Channel, ChannelMsg};
use russh_sftp::client::error::Error;
use russh_sftp::client::{Config, SftpSession};
use russh_sftp::protocol::{FileAttributes, OpenFlags};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader, copy_buf};

use super::command::BUFFER;
use super::files::Entry;
use crate::protocol::{Reader, Writer};

const TIME_TO_START: Duration = Duration::from_secs(20);
/// A guest's disk can stall for long. It is the keep-alive checks that notice a dead guest.
const TIME_TO_ANSWER: Duration = Duration::from_secs(600);

pub struct Sftp(SftpSession);

impl Sftp {
    pub async fn open(mut channel: Channel<Msg>) -> Result<Self> {
        channel.request_subsystem(true, "sftp").await?;
        loop {
            match channel.wait().await {
                Some(ChannelMsg::Success) => break,
                Some(ChannelMsg::WindowAdjusted { .. }) => {}
                _ => {
                    drop(channel.close().await);
                    bail!("the guest offers no SFTP");
                }
            }
        }
        let config = Config {
            request_timeout_secs: TIME_TO_START.as_secs(),
            ..Config::default()
        };
        let session = SftpSession::new_with_config(channel.into_stream(), config).await;
        let session = session.context("the guest's SFTP server does not start")?;
        session.set_timeout(TIME_TO_ANSWER.as_secs());
        Ok(Self(session))
    }

    pub async fn write(&self, path: &str, mode: u32, from: &mut Reader) -> Result<()> {
        let flags = OpenFlags::CREATE | OpenFlags::TRUNCATE | OpenFlags::WRITE;
        let opened = (self.0).open_with_flags_and_attributes(path, flags, with_mode(mode));
        let mut file = match opened.await {
            Err(_) if self.is_folder(path).await => bail!("it is a folder"),
            opened => opened.map_err(said_once)?,
        };
        // `copy` ends with a flush, which here would make the guest sync each file.
        // Packer's pieces are just too long for one request, so they are gathered first.
        let mut buffer = Vec::with_capacity(BUFFER);
        while let 1.. = from.take(BUFFER as u64).read_to_end(&mut buffer).await? {
            file.write_all(&buffer).await?;
            buffer.clear();
        }
        Ok(file.shutdown().await?)
    }

    pub async fn read(&self, path: &str, to: &mut Writer) -> Result<()> {
        let file = self.0.open(path).await.map_err(said_once)?;
        let mut file = BufReader::with_capacity(BUFFER, file);
        match copy_buf(&mut file, to).await {
            Err(_) if self.is_folder(path).await => bail!("it is a folder"),
            copied => Ok(copied.map(drop)?),
        }
    }

    pub async fn make_folder(&self, path: &str, mode: u32) -> Result<()> {
        if !self.is_folder(path).await {
            self.0.create_dir(path).await.map_err(said_once)?;
            (self.0.set_metadata(path, with_mode(mode)).await).map_err(said_once)?;
        }
        Ok(())
    }

    pub async fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for entry in self.0.read_dir(folder).await.map_err(said_once)? {
            let (name, mut about) = (entry.file_name(), entry.metadata());
            if about.file_type().is_symlink() {
                about = (self.0.metadata(format!("{folder}/{name}")).await).unwrap_or(about);
            }
            let (kind, mode) = (about.file_type(), about.permissions.unwrap_or(0o644));
            if kind.is_dir() || kind.is_file() {
                entries.push(Entry::new(&name, kind.is_dir(), mode)?);
            }
        }
        Ok(entries)
    }

    async fn is_folder(&self, path: &str) -> bool {
        (self.0.metadata(path).await).is_ok_and(|about| about.file_type().is_dir())
    }
}

/// The library prints a status's code and its message, which are the same words from OpenSSH.
fn said_once(error: Error) -> anyhow::Error {
    match error {
        Error::Status(status) if !status.error_message.is_empty() => anyhow!(status.error_message),
        other => other.into(),
    }
}

fn with_mode(mode: u32) -> FileAttributes {
    FileAttributes {
        permissions: Some(mode),
        ..FileAttributes::empty()
    }
}
