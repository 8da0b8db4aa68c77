//! Security groups.

use std::time::Duration;

use opennebula_client::kind::{SecurityGroup, Vm};
use opennebula_sandbox::DriverAction::UpdateSg;

use super::{LAN, guest, lan};
use crate::machines::{VM, resource, small_vm, summary};
use crate::rig::Case;

const GROUP: &str = "opennebula_security_group.fw";
const FILTERED: &str = r#"type = "fw"; security_groups = []"#;
const OWN_GROUP: &str = "security_groups = [opennebula_security_group.fw.id]";

fn group(ports: &str, lines: &str) -> String {
    let rule = format!(r#"rule {{ protocol = "TCP"; rule_type = "INBOUND"; range = "{ports}" }}"#);
    resource("security_group", "fw", &format!("{rule}; {lines}"))
}

fn protected(ports: &str, lines: &str) -> String {
    lan(FILTERED, "")
        + &group(ports, lines)
        + &small_vm("vm", &format!("nic {{ {LAN}; {OWN_GROUP} }}"))
}

fn listed(case: &Case, list: &str) -> usize {
    case.object::<SecurityGroup>(GROUP).ids::<Vm>(list).len()
}

#[test]
fn sandbox_only_firewall_change_not_reaching_vm() {
    let case = Case::new();
    let sandbox = case.cloud.sandbox();
    assert_eq!(case.apply(&protected("22,80", "")).warnings(), [""; 0]);

    sandbox.set_failing(UpdateSg, true);
    let failure = [&case.name("vm"), "UPDATESG", "may now be open"];
    case.apply_fails(&protected("80", ""))
        .assert_error(&failure);
    assert!(guest(&case).is_open);
    let again = case.apply_fails(&protected("80", ""));
    again
        .assert_warning(&["were not in effect"])
        .assert_error(&failure);

    sandbox.set_failing(UpdateSg, false);
    sandbox.set_action_delay(UpdateSg, Duration::from_secs(1));
    let mended = case.try_apply(&protected("80", "")).succeeded();
    assert_eq!(mended.changes()[GROUP], "update");
    assert_eq!(listed(&case, "UPDATED_VMS"), 1);
    assert!(!guest(&case).is_open);
    case.assert_empty_plan();
}

#[test]
fn sandbox_only_without_commit_a_failure_is_a_warning() {
    let case = Case::new();
    case.apply(&protected("22", "commit = false"));
    case.cloud.sandbox().set_failing(UpdateSg, true);
    let report = case.apply(&protected("80", "commit = false"));
    report.assert_warning(&[&case.name("vm"), "may now be open"]);
    assert_eq!(listed(&case, "ERROR_VMS"), 1);
}

/// The VMs name the group by its number, so Terraform changes all four at once.
#[test]
fn new_rules_reach_vms_that_get_a_nic_in_the_same_apply() {
    let case = Case::new();
    case.apply(&(lan(FILTERED, "") + &group("22", "")));
    let id = case.id::<SecurityGroup>(GROUP);
    let edit = |ports: &str, nics: usize| {
        let nics = format!("nic {{ {LAN}; security_groups = [{id}] }}; ").repeat(nics);
        lan(FILTERED, "") + &group(ports, "") + &small_vm("vm", &format!("count = 3; {nics}"))
    };
    case.apply(&edit("22", 1));
    case.try_apply(&edit("80", 2)).succeeded();
    assert_eq!(listed(&case, "UPDATED_VMS"), 3);
    for index in 0..3 {
        let vm = case.object::<Vm>(&format!("{VM}[{index}]"));
        assert_eq!(
            summary(vm.template.vectors("SECURITY_GROUP_RULE"), &["RANGE"]),
            ["80"]
        );
    }
    case.apply(&(lan(FILTERED, "") + &group("80", "")));
}

#[test]
fn sandbox_only_a_group_that_a_host_fails_to_add_or_remove_stays_in_the_plan() {
    let case = Case::as_user();
    let edit = |lines: &str| {
        lan(FILTERED, "") + &group("22", "") + &small_vm("vm", &format!("nic {{ {LAN}; {lines} }}"))
    };
    case.apply(&edit(""));

    case.cloud.sandbox().set_failing(UpdateSg, true);
    case.apply_fails(&edit(OWN_GROUP)).assert_error(&[
        "failed to add",
        "UPDATESG",
        "may now be open",
    ]);
    case.cloud.sandbox().set_failing(UpdateSg, false);
    assert_eq!(case.apply(&edit(OWN_GROUP)).changes()[VM], "update");
    assert_eq!(listed(&case, "UPDATED_VMS"), 1);

    case.cloud.sandbox().fail_next(UpdateSg);
    case.apply_fails(&edit(""))
        .assert_error(&["failed to remove", "old groups again"]);
    assert!(!guest(&case).is_open);
    assert!(case.apply(&edit(OWN_GROUP)).changes().is_empty());
}

#[test]
fn sg_driver_failure_opens_firewall() {
    let case = Case::new();
    let rules = [
        (r#"protocol = "ICMP"; icmp_type = "300""#, "from 0 to 255"),
        (
            r#"protocol = "ICMP"; ip = "2001:db8::1"; size = "4""#,
            "`ICMPV6`",
        ),
        (
            r#"protocol = "ICMPV6"; ip = "192.0.2.1"; size = "4""#,
            "`ICMP`",
        ),
        (
            r#"protocol = "ALL"; ip = "0.0.0.0"; size = "4294967296""#,
            "all IPv4 addresses",
        ),
        (
            r#"protocol = "ALL"; ip = "255.255.255.0"; size = "257""#,
            "not that many",
        ),
    ];
    let blocks = rules.map(|(lines, _)| format!(r#"rule {{ rule_type = "INBOUND"; {lines} }}; "#));
    let report = case.plan_fails(&resource("security_group", "fw", &blocks.concat()));
    for (index, (_, phrase)) in rules.into_iter().enumerate() {
        report.assert_error(&[&format!("rule[{index}]"), phrase]);
    }
}

#[test]
fn sg_ignored_on_bridge_network() {
    let case = Case::new();
    let edit = |network: &str| {
        lan(network, OWN_GROUP)
            + &group("22", "")
            + &small_vm("vm", &format!("nic {{ {LAN}; {OWN_GROUP} }}"))
    };
    let report = case.apply(&edit(OWN_GROUP));
    for subject in ["NIC 0", "virtual network", "address range"] {
        report.assert_warning(&[
            &format!("groups of {subject}"),
            "filter nothing",
            "`bridge`",
        ]);
    }

    // Following the advice does not mend the NIC that exists, and the run says so.
    let report = case.apply(&edit(r#"type = "fw""#));
    report.assert_warning(&["`type` reaches only NICs that are attached later"]);
    report.assert_warning(&["groups of NIC 0", "filter nothing"]);
    let replace = ["apply", "-auto-approve", &format!("-replace={VM}")];
    case.run(&replace)
        .succeeded()
        .assert_warning(&["may filter nothing", "default group"]);
}

#[test]
fn rules_are_sent_as_hosts_read_them_or_else_the_plan_says_why_not() {
    let case = Case::new();
    // The official binary would plan to put these spellings back.
    case.forgo_round_trips();
    let network = lan(
        "",
        r#"ar_type = "IP4_6"; global_prefix = "2001:db8::""#
            .replace("; ", "\n")
            .as_str(),
    );
    let edit = |lines: &str| {
        network.clone()
            + &group(
                "022,80:80",
                &format!(r#"rule {{ rule_type = "INBOUND"; {lines} }}"#),
            )
    };
    case.apply(&edit(r#"protocol = "ICMP"; icmp_type = "08""#));
    let held = case.object::<SecurityGroup>(GROUP);
    assert_eq!(
        summary(held.rules(), &["RANGE", "ICMP_TYPE"]),
        ["22,80 -", "- 8"]
    );

    let from_lan =
        r#"protocol = "ICMP"; icmp_type = "8"; network_id = opennebula_virtual_network.lan.id"#;
    case.update_is_refused(&edit(from_lan))
        .assert_error(&["has IPv6 addresses"]);
    let wide = r#"protocol = "TCP"; range = "1:65535"; ip = "10.0.0.1"; size = "10""#;
    case.plan(&edit(wide))
        .report
        .assert_warning(&["327675 pairs", "ipset_maxelem"]);
}

#[test]
fn a_range_says_which_rules_do_not_follow_it() {
    let case = Case::new();
    let rule = r#"rule { rule_type = "INBOUND"; protocol = "ALL"; network_id = opennebula_virtual_network.lan.id }"#;
    let before = protected("22", rule);
    case.apply(&before);
    let grown = before.replace("= 20", "= 30");
    case.apply(&grown)
        .assert_warning(&["keep the old addresses", "onesecgroup commit"]);
}

#[cfg(unix)]
#[test]
fn sandbox_only_ctrl_c_lets_a_nics_change_end_or_be_taken_back() {
    use opennebula_sandbox::DriverAction::UpdateNic;
    use opennebula_sandbox::Trigger;

    let case = Case::new();
    let sandbox = case.cloud.sandbox();
    let edit = |lines: &str| lan("", "") + &small_vm("vm", &format!("nic {{ {LAN}; {lines} }}"));
    case.apply(&edit(""));
    sandbox.set_action_delay(UpdateNic, Duration::from_secs(2));
    sandbox.fail_next(UpdateNic);
    case.configure(&edit("inbound_avg_bw = 50"));
    let mut apply = case.command(&["apply", "-auto-approve"]);
    let apply = apply
        .stdout(std::process::Stdio::piped())
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let trigger = Trigger::Method("one.vm.updatenic".into());
    sandbox
        .wait_for(&trigger, Duration::from_secs(120))
        .unwrap();
    let signal = std::process::Command::new("kill")
        .args(["-INT", &apply.id().to_string()])
        .status();
    assert!(signal.unwrap().success() && !apply.wait_with_output().unwrap().status.success());
    assert_eq!(
        case.apply(&edit("inbound_avg_bw = 50")).changes()[VM],
        "update"
    );
}
