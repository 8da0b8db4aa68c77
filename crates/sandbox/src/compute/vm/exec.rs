//! Commands in a guest, which 6.10 cannot run. Nothing is run here either: each just ends.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::{Action, State, Vm, edit, method};
use crate::DriverAction;
use crate::cloud::{Call, Cloud, Failure, Methods, Reply, Right};
use crate::rpc::Fault;
use crate::template::Vector;

const RESULT: &str = "QEMU_GA_EXEC";

pub fn register(methods: &mut Methods) {
    method(methods, "exec", Right::Manage, exec);
    method(methods, "cancelexec", Right::Manage, |_, vm, _| {
        vm.set_exec("STATUS", "CANCELLED");
        Ok(vm.id().into())
    });
    for name in ["one.vm.exec", "one.vm.cancelexec"] {
        methods.guard(name, move |cloud, _| match cloud.is_v6() {
            true => Err(Failure::Fault(Fault::unknown_method(name))),
            false => Ok(()),
        });
    }
}

fn exec(cloud: &mut Cloud, vm: &mut Vm, call: &Call) -> Reply {
    if vm.state != State::Running {
        return Err(Failure::action(
            "Could not execute command, VM must be in running",
        ));
    }
    if vm.is_executing() {
        return Err(Failure::action(
            "Could not execute command, a command is already being executed",
        ));
    }
    let request = [("COMMAND", call.string(1)?), ("STDIN", call.string(2)?)];
    vm.template.set_vector(RESULT, Vector::from_iter(request));
    vm.record_change(Action::Exec, call);
    vm.detour(
        cloud,
        State::Hotplug,
        DriverAction::Exec,
        |cloud, vm, works| {
            vm.set_exec("STATUS", if works { "EXECUTING" } else { "ERROR" });
            let id = vm.id();
            cloud.drive(DriverAction::GuestCommand, move |cloud, works| {
                edit(cloud, id, |_, vm| vm.end_command(works));
            });
        },
    );
    Ok(vm.id().into())
}

impl Vm {
    fn is_executing(&self) -> bool {
        self.template
            .vector(RESULT)
            .is_some_and(|it| it.text("STATUS") == "EXECUTING")
    }

    fn set_exec(&mut self, key: &str, value: &str) {
        if let Some(result) = self.template.vector_mut(RESULT) {
            result.set(key, value);
        }
    }

    fn end_command(&mut self, works: bool) {
        if !self.is_executing() {
            return;
        }
        let (code, stream, text) = match works {
            true => (
                "0",
                "STDOUT",
                format!("Execution finished for VM {}", self.id()),
            ),
            false => ("1", "STDERR", "the command failed".to_owned()),
        };
        self.set_exec("STATUS", "DONE");
        self.set_exec("RETURN_CODE", code);
        self.set_exec(stream, &BASE64_STANDARD.encode(text));
    }
}
