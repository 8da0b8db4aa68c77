//! Work that is done by the guest's shell, which needs no more than BusyBox has.

use anyhow::{Context, Result, bail};
use tokio::io::{empty, sink};

use super::command;
use super::connection::Ssh;
use super::files::Entry;
use crate::protocol::{Exit, Reader, Writer};

const WRITE: &str =
    r#"if [ -e "$1" ]; then cat >"$1"; else (umask 077; cat >"$1") && chmod "$2" "$1"; fi"#;
/// Each entry is a letter for its kind, its name and a NUL.
const LIST: &str = r#"cd "$1" && ls >/dev/null && for name in * .[!.]* ..?*; do if [ -d "$name" ]; then kind=d; elif [ ! -f "$name" ]; then continue; elif [ -x "$name" ]; then kind=x; else kind=f; fi; printf "%s%s\000" "$kind" "$name"; done"#;

pub struct Shell<'a>(pub &'a Ssh);

impl Shell<'_> {
    /// Takes every line with this comment out of each user's `authorized_keys`.
    pub async fn remove_key(&self, comment: &str) -> Result<()> {
        let script = include_str!("remove-key.sh");
        let command = format!("sh -s {}", quote(comment));
        (self.exchange(&command, &mut script.as_bytes(), &mut sink())).await
    }

    /// Runs a command that may end the connection.
    pub async fn shut_down(&self, command: &str) -> Result<()> {
        // Its shell may be among the first to be sent SIGHUP or SIGTERM.
        match self.run(command, &mut empty(), &mut sink()).await? {
            (Exit::Disconnected | Exit::Status(0 | 129 | 143), _) => Ok(()),
            (Exit::Status(status), errors) => bail!("it ended with status {status}: {errors}"),
        }
    }

    pub(super) async fn write(&self, path: &str, mode: u32, from: &mut Reader) -> Result<()> {
        let command = script(WRITE, &[&as_operand(path), &format!("{mode:o}")]);
        self.exchange(&command, from, &mut sink()).await
    }

    pub(super) async fn read(&self, path: &str, to: &mut Writer) -> Result<()> {
        let command = format!("cat {}", quote(&as_operand(path)));
        self.exchange(&command, &mut empty(), to).await
    }

    pub(super) async fn make_folder(&self, path: &str, mode: u32) -> Result<()> {
        let text = r#"[ -d "$1" ] || mkdir -m "$2" "$1""#;
        let command = script(text, &[&as_operand(path), &format!("{mode:o}")]);
        self.exchange(&command, &mut empty(), &mut sink()).await
    }

    pub(super) async fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        let (command, mut listing) = (script(LIST, &[&as_operand(folder)]), Vec::new());
        self.exchange(&command, &mut empty(), &mut listing).await?;
        entries(&listing)
    }

    async fn exchange(&self, command: &str, input: &mut Reader, output: &mut Writer) -> Result<()> {
        match self.run(command, input, output).await? {
            (Exit::Status(0), _) => Ok(()),
            (Exit::Status(status), errors) if errors.is_empty() => bail!("status {status}"),
            (Exit::Status(_), errors) => bail!(errors),
            (Exit::Disconnected, _) => bail!("the SSH connection was lost"),
        }
    }

    async fn run(
        &self,
        command: &str,
        input: &mut Reader,
        output: &mut Writer,
    ) -> Result<(Exit, String)> {
        let ((channel, _), mut errors) = (self.0.channel().await?, Vec::new());
        channel.exec(true, command).await?;
        let exit = command::finish(channel, input, output, &mut errors).await?;
        Ok((exit, String::from_utf8_lossy(&errors).trim().to_owned()))
    }
}

/// The user's own shell may be of another family, so it only starts `sh`.
fn script(text: &str, arguments: &[&str]) -> String {
    let arguments = Vec::from_iter(arguments.iter().map(|it| quote(it)));
    format!("sh -c {} sh {}", quote(text), arguments.join(" "))
}

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Keeps a path from being taken for an option.
fn as_operand(path: &str) -> String {
    match path.starts_with('/') {
        true => path.to_owned(),
        false => format!("./{path}"),
    }
}

pub fn entries(listing: &[u8]) -> Result<Vec<Entry>> {
    let listing = str::from_utf8(listing)
        .ok()
        .context("a name is not UTF-8")?;
    let entry = |record: &str| match record.split_at_checked(1) {
        Some(("d", name)) => Entry::new(name, true, 0o755),
        Some(("x", name)) => Entry::new(name, false, 0o755),
        Some(("f", name)) => Entry::new(name, false, 0o644),
        _ => bail!("the guest's shell prints something of its own when it starts"),
    };
    listing.split_terminator('\0').map(entry).collect()
}
