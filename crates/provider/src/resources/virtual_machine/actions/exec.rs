//! The action that runs a command in a guest.

use opennebula_runtime::vm::{self, Vm, exec};
use tfplugin::{Attr, Model};

use super::{Target, VmOperation};
use crate::framework::{Failure, Operation, Result};

/// How much of the end of each output is shown.
const LINES_SHOWN: usize = 40;

/// Runs a command in a running VM through its QEMU guest agent, waits for its end, and fails if it does.
///
/// It needs OpenNebula 7.2 or later, and no network. The command and its output stay on the VM's record,
/// where anyone who may read the VM sees them, so keep secrets out of both.
#[derive(Clone, Default, Model)]
pub struct Exec {
    #[flatten]
    target: Target,
    /// The script to run, of at most 64 KiB.
    #[input(required)]
    command: Attr<String>,
    /// The program that reads `command` from its standard input, with its arguments, such as
    /// `["powershell.exe", "-Command", "-"]`. Unset, it is `/bin/sh`.
    #[input(check = exec::check_word)]
    interpreter: Attr<Vec<String>>,
}

impl VmOperation for Exec {
    const VERB: &'static str = "run a command in";

    async fn run(&self, op: &Operation<'_>, vm: &Vm) -> Result<String> {
        if !vm.is_running() {
            return Err(Failure::new(vm::describe(vm)).advise("Resume it first."));
        }
        let words = Vec::from_iter(self.interpreter.items().iter().map(String::as_str));
        let output = match words[..] {
            [] => exec::shell(op, vm.id, self.command.text()).await?,
            _ => exec::run(op, vm.id, &words, self.command.text()).await?,
        };
        let printed = [&output.stdout, &output.stderr]
            .map(|text| tail(text))
            .concat();
        let reason = match output.status {
            Some(0) => return Ok(format!("ran the command{printed}")),
            Some(status) => format!("The command ended with status {status}."),
            None => "A signal ended the command.".to_owned(),
        };
        Err(Failure::new(reason).also(printed.trim_start_matches('\n')))
    }
}

/// Each line comes after a line break. A guest must not steer the user's terminal.
fn tail(text: &str) -> String {
    let lines = Vec::from_iter(text.lines());
    let shown = &lines[lines.len().saturating_sub(LINES_SHOWN)..];
    let is_hidden = |letter: char| letter.is_control() && letter != '\t';
    shown
        .iter()
        .map(|line| format!("\n  {}", line.replace(is_hidden, "")))
        .collect()
}
