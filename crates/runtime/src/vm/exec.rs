//! Running a command in a guest, through its QEMU agent.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use opennebula_client::{CancellationToken, Client, Progress, Version, VmId};

use super::history::run_unrecorded;
use super::state::{Vm, describe};
use crate::{Error, ErrorKind, Result, conditions, wait};

/// The first server that can.
const SINCE: Version = Version::new(7, 2);
/// The input is an argument of a command on the host, in Base64.
const LONGEST_INPUT: usize = 64 * 1024;
const RESULT: &str = "QEMU_GA_EXEC";
const NO_PROBE: &str = "its host has reported no result, which one of type qemu does only if it is given the probe kvm-probes.d/vm/execution/exec.rb";
const CANCEL_TIME: Duration = Duration::from_secs(2);

/// What a command that has ended left.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    /// Its exit status; none if a signal ended it.
    pub status: Option<i64>,
    /// What it printed.
    pub stdout: String,
    /// What it complained of.
    pub stderr: String,
}

/// Says why `word` cannot be a program or an argument, if so. Three shells on the host read it first.
pub fn check_word(word: &str) -> Result<(), String> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "/._-+=:,@".contains(letter);
    if word.is_empty() || !word.chars().all(is_plain) {
        return Err(
            "OpenNebula passes on only words of letters, digits and / . _ - + = : , @".into(),
        );
    }
    Ok(())
}

/// Runs a script with the guest's `/bin/sh`, and waits for its end.
pub async fn shell(client: &Client, id: VmId, script: &str) -> Result<Output> {
    // Without the braces, a command that reads its input would take the rest of the script.
    run(
        client,
        id,
        &["/bin/sh"],
        &format!("{{ :\n{script}\n\n}} </dev/null\n"),
    )
    .await
}

/// Runs a program with `input` on its standard input, and waits for its end.
///
/// The input and the output stay on the VM's record until the next command.
pub async fn run(client: &Client, id: VmId, words: &[&str], input: &str) -> Result<Output> {
    let version = client.version().await?;
    if version < SINCE {
        return Err(Error::invalid(format!(
            "Running a command needs OpenNebula {SINCE} or later, and this server is {version}."
        )));
    }
    words
        .iter()
        .try_for_each(|word| check_word(word))
        .map_err(Error::invalid)?;
    if input.len() > LONGEST_INPUT {
        return Err(Error::invalid("A script can be at most 64 KiB."));
    }
    let (command, input) = (words.join(" "), BASE64_STANDARD.encode(input));
    let write = || client.vm_exec(id, &command, &input);
    run_unrecorded(client, id, "to start the command", write)
        .await
        .map_err(|error| match error.kind() {
            ErrorKind::Failed => {
                error.adding("The guest must have booted, and be running its QEMU agent.")
            }
            _ => error,
        })?;
    let vm = wait::until(client, id, "to finish the command", has_ended).await;
    if vm
        .as_ref()
        .is_err_and(|it| matches!(it.kind(), ErrorKind::TimedOut | ErrorKind::Cancelled))
    {
        // The server takes no other command until this one has ended.
        let _ = client
            .scoped(CANCEL_TIME, CancellationToken::new())
            .vm_cancel_exec(id)
            .await;
    }
    let vm = vm?;
    let text = |key| {
        let bytes = BASE64_STANDARD.decode(result(&vm, key).unwrap_or_default());
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    };
    Ok(Output {
        status: result(&vm, "RETURN_CODE").and_then(|code| code.parse().ok()),
        stdout: text("STDOUT"),
        stderr: text("STDERR"),
    })
}

fn result<'a>(vm: &'a Vm, key: &str) -> Option<&'a str> {
    vm.template.vector(RESULT)?.get(key)
}

fn has_ended(seen: Option<&Vm>) -> Progress<()> {
    conditions::if_present(seen, |vm| match result(vm, "STATUS") {
        Some("DONE") => Progress::Done(()),
        Some("EXECUTING") if vm.is_running() || !vm.is_stable() => {
            let record = vm.xml().all("HISTORY_RECORDS/HISTORY").last();
            Progress::Pending(match record.and_then(|it| it.field("VM_MAD")) {
                Some("qemu") => NO_PROBE.into(),
                _ => "the command is running".into(),
            })
        }
        Some("EXECUTING") => Progress::Failed(describe(vm)),
        status => Progress::Failed(format!(
            "the command's status is {}",
            status.unwrap_or("missing")
        )),
    })
}
