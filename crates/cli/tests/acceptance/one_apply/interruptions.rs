//! Lost replies, late calls and signals.

use std::time::Duration;

use opennebula_client::kind::Vm;
use opennebula_sandbox::{Disruption, Trigger};

use crate::machines::{VM, small_vm};
use crate::rig::Case;

#[test]
fn sandbox_only_lost_updateconf_reply_fails() {
    let case = Case::new();
    let edit = |stage: u8| small_vm("vm", &format!("context = {{ STAGE = {stage} }}"));
    case.apply(&edit(1));
    case.cloud.lose_reply("one.vm.updateconf");
    let calls = case.cloud.calls_during(|| drop(case.apply(&edit(2))));
    assert_eq!(
        calls
            .iter()
            .filter(|call| *call == "one.vm.updateconf")
            .count(),
        1
    );
    assert_eq!(case.object::<Vm>(VM).context("STAGE"), Some("2"));
}

#[test]
fn sandbox_only_late_allocate_duplicates_vm() {
    let case = Case::new();
    let late = Disruption::Late(Duration::from_secs(3));
    case.cloud
        .sandbox()
        .disrupt(Trigger::Method("one.vm.allocate".into()), late);
    let calls = case
        .cloud
        .calls_during(|| drop(case.apply(&small_vm("vm", ""))));
    assert!(
        case.cloud
            .sandbox()
            .calls()
            .iter()
            .any(|call| call.disruption == Some(late))
    );
    assert_eq!(
        calls
            .iter()
            .filter(|call| *call == "one.vm.allocate")
            .count(),
        1
    );
    assert_eq!(case.cloud.named::<Vm>("vm").len(), 1);
}

#[cfg(unix)]
mod sandbox_only {
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};

    use opennebula_client::UserId;
    use opennebula_sandbox::DriverAction;

    use super::*;

    /// Applies, and signals the whole process group once a VM exists that has yet to boot.
    fn interrupt(case: &Case, config: &str, signal: &str) {
        let (sandbox, hour) = (case.cloud.sandbox(), Duration::from_secs(3600));
        sandbox.set_action_delay(DriverAction::Deploy, hour);
        case.configure(config);
        let mut apply = case.command(&["apply", "-auto-approve"]);
        let apply = apply
            .process_group(0)
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut apply = apply.spawn().unwrap();
        let allocation = Trigger::Method("one.vm.allocate".into());
        sandbox
            .wait_for(&allocation, Duration::from_secs(120))
            .unwrap();
        let sent = Command::new("kill")
            .args([signal, "--", &format!("-{}", apply.id())])
            .status();
        assert!(sent.unwrap().success() && !apply.wait().unwrap().success());
        assert_eq!(case.id::<Vm>(VM), case.cloud.named::<Vm>("vm")[0].id);
        sandbox.advance(hour);
        sandbox.set_action_delay(DriverAction::Deploy, Duration::ZERO);
    }

    #[test]
    fn sigterm_loses_vm() {
        interrupt(&Case::new(), &small_vm("vm", ""), "-TERM");
    }

    #[test]
    fn needs_ephemeral_resources_token_survives_ctrl_c() {
        let case = Case::new();
        let config = r#"
            ephemeral "opennebula_login_token" "own" {}
            provider "opennebula" {
              alias    = "token"
              username = ephemeral.opennebula_login_token.own.username
              password = ephemeral.opennebula_login_token.own.token
            }
        "#
        .to_owned()
            + &small_vm("vm", "provider = opennebula.token");
        interrupt(&case, &config, "-INT");
        let admin = case.cloud.object(UserId::new(0));
        assert_eq!(admin.xml().all("LOGIN_TOKEN/TOKEN").count(), 0);
        case.apply(&config);
    }
}
