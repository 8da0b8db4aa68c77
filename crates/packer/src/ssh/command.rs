//! Running a command on a channel to its end.

use std::io;

use russh::client::Msg;
use russh::{Channel, ChannelMsg, Sig};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::protocol::{Exit, Reader, Writer};

pub const BUFFER: usize = 256 << 10;
/// What shells give for a command that could not be run.
const NOT_RUN: u32 = 126;

/// Feeds a command that was requested on `channel`, and passes on what it prints. An error is of this
/// side's own streams.
pub async fn finish(
    channel: Channel<Msg>,
    input: &mut Reader,
    output: &mut Writer,
    errors: &mut Writer,
) -> io::Result<Exit> {
    let (mut incoming, outgoing) = channel.split();
    let feed = async {
        let mut input = BufReader::with_capacity(BUFFER, input);
        loop {
            let data = input.fill_buf().await?.to_vec();
            input.consume(data.len());
            // If the command takes no more, its status says why.
            if data.is_empty() || outgoing.data_bytes(data).await.is_err() {
                break;
            }
        }
        drop(outgoing.eof().await);
        std::future::pending().await
    };
    let listen = async {
        let mut exit = Exit::Disconnected;
        while let Some(message) = incoming.wait().await {
            match message {
                ChannelMsg::Data { data } => output.write_all(&data).await?,
                ChannelMsg::ExtendedData { data, .. } => errors.write_all(&data).await?,
                ChannelMsg::ExitStatus { exit_status } => exit = Exit::Status(exit_status),
                ChannelMsg::ExitSignal { signal_name, .. } => {
                    exit = Exit::Status(128 + number_of(&signal_name));
                }
                ChannelMsg::Failure => {
                    errors
                        .write_all(b"The SSH server refused the command.\n")
                        .await?;
                    return Ok(Exit::Status(NOT_RUN));
                }
                ChannelMsg::Close => break,
                _ => {}
            }
        }
        Ok(exit)
    };
    let exit = tokio::select! {
        exit = listen => exit,
        failure = feed => failure,
    };
    drop(outgoing.close().await);
    exit
}

/// As on Linux.
fn number_of(signal: &Sig) -> u32 {
    match signal {
        Sig::HUP => 1,
        Sig::INT => 2,
        Sig::QUIT => 3,
        Sig::ILL => 4,
        Sig::ABRT => 6,
        Sig::FPE => 8,
        Sig::KILL => 9,
        Sig::USR1 => 10,
        Sig::SEGV => 11,
        Sig::PIPE => 13,
        Sig::ALRM => 14,
        Sig::TERM => 15,
        Sig::Custom(_) => 0,
    }
}
