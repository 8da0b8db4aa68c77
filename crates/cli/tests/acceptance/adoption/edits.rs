//! The first edit of a configuration after its import.

use std::fs;

use opennebula_client::Id;
use opennebula_client::kind::{BackupJob, Network, SecurityGroup, Vm};
use serde_json::json;

use super::by_hand;
use super::export::{adopt, export};
use super::rebuild::everything_in;
use crate::machines::{VM, small_vm, summary};
use crate::rig::{Case, Report, Workspace};

/// A VM made by hand, whose first NIC has two security groups of its own.
struct Made {
    vm: Id<Vm>,
    network: Id<Network>,
    groups: [Id<SecurityGroup>; 2],
}

impl Made {
    fn new(case: &Case) -> Self {
        let cloud = &case.cloud;
        let groups = ["ssh", "web"].map(|name| {
            let rule = "RULE=[PROTOCOL=TCP,RULE_TYPE=inbound]";
            cloud.allocate(json!([format!("NAME={}\n{rule}", case.name(name))]))
        });
        let network = format!(
            "NAME={}\nVN_MAD=dummy\nBRIDGE=br0\nAR=[TYPE=IP4,IP=192.0.2.10,SIZE=8]",
            case.name("lan")
        );
        let network = cloud.allocate::<Network>(json!([network, -1]));
        cloud.wait_until(network, |it| it.state().is_stable());
        let [ssh, web] = groups;
        let vm = format!(
            "NAME={}\nCPU=0.01\nMEMORY=8\nTIER=old\nCONTEXT=[KEPT=1,OLD_KEY=2]\n\
             NIC=[NETWORK_ID={network},MODEL=virtio,SECURITY_GROUPS=\"{ssh},{web}\"]\nNIC=[NETWORK_ID={network}]",
            case.name("vm")
        );
        let vm = cloud.allocate::<Vm>(json!([vm, false]));
        cloud.wait_until(vm, |vm| vm.is_running());
        Self {
            vm,
            network,
            groups,
        }
    }

    /// A configuration that imports it by its plain ID, with a NIC block for each of `lines`.
    fn imported_with_nics(&self, lines: &[&str]) -> String {
        let Self { vm, network, .. } = self;
        let nic = |line| format!("nic {{ network_id = {network}; {line} }}\n");
        small_vm("vm", &String::from_iter(lines.iter().map(nic)))
            + &format!("import {{\nto = {VM}\nid = \"{vm}\"\n}}\n")
    }

    fn gain_a_disk_and_a_tag(&self, case: &Case) {
        let disk = "DISK=[TYPE=fs,FORMAT=raw,SIZE=8]";
        case.cloud.rpc("one.vm.attach", json!([self.vm, disk]));
        case.cloud.wait_until(self.vm, |vm| vm.is_running());
        case.cloud
            .rpc("one.vm.update", json!([self.vm, "LATER=1", 1]));
    }

    fn assert_gains_are_held(&self, case: &Case) {
        let vm = case.cloud.object(self.vm);
        assert_eq!(vm.field("TEMPLATE/DISK/SIZE"), Some("8"));
        assert_eq!(vm.field("USER_TEMPLATE/LATER"), Some("1"));
    }

    /// The ID and the security groups of each NIC.
    fn nics(&self, case: &Case) -> Vec<String> {
        summary(
            case.cloud.object(self.vm).nics(),
            &["NIC_ID", "SECURITY_GROUPS"],
        )
    }

    /// Which of the two groups the first NIC has.
    fn groups_held(&self, case: &Case) -> [bool; 2] {
        let held = summary(case.cloud.object(self.vm).nics(), &["SECURITY_GROUPS"]).remove(0);
        (self.groups).map(|group| held.split(',').any(|id| id == group.to_string()))
    }
}

fn edit(workspace: &Workspace, file: &str, change: impl Fn(&str) -> String) {
    let path = workspace.path().join(file);
    let changed = change(&fs::read_to_string(&path).unwrap());
    fs::write(path, changed).unwrap();
}

/// Applies twice. The first run stores the VM's import, and fails before its update.
fn apply_after_a_stopped_run(workspace: &Workspace) -> Report {
    let first = |command: &str| {
        let step = format!("provisioner \"local-exec\" {{\ncommand = \"{command}\"\n}}");
        format!("resource \"terraform_data\" \"first\" {{\n{step}\n}}\n")
    };
    edit(workspace, "virtual_machine.tf", |text| {
        text.replacen("{\n", "{\ndepends_on = [terraform_data.first]\n", 1)
    });
    workspace.write("first.tf", &first("exit 1"));
    workspace.run(&["apply", "-auto-approve"]).failed();
    assert_eq!(workspace.states().len(), 2);
    workspace.write("first.tf", &first("exit 0"));
    let applied = workspace.run(&["apply", "-auto-approve"]).succeeded();
    workspace.assert_empty_plan();
    applied
}

fn without_lines(text: &str, keys: &[&str]) -> String {
    let is_kept = |line: &&str| !keys.contains(&line.split_whitespace().next().unwrap_or(""));
    text.split_inclusive('\n').filter(is_kept).collect()
}

/// An exported VM without a tag, a variable, its security groups and its last NIC.
fn trimmed(text: &str) -> String {
    let (before, last_nic) = text.rsplit_once("nic {").unwrap();
    let text = before.to_owned() + last_nic.split_once('}').unwrap().1;
    without_lines(&text, &["TIER", "OLD_KEY", "security_groups"])
}

fn with_unknown_network(text: &str) -> String {
    let unknown = "nic {\nnetwork_id = length(timestamp())";
    without_lines(text, &["network_id"]).replace("nic {", unknown)
}

/// Whether the VM has each of the things that [`trimmed`] takes out.
fn still_held(case: &Case, made: &Made) -> [bool; 5] {
    let vm = case.cloud.object(made.vm);
    assert_eq!(vm.field("TEMPLATE/CONTEXT/KEPT"), Some("1"));
    assert_eq!(summary(vm.nics(), &["NIC_ID", "IP"])[0], "0 192.0.2.10");
    let [ssh, web] = made.groups_held(case);
    let [tag, variable] = ["USER_TEMPLATE/TIER", "TEMPLATE/CONTEXT/OLD_KEY"].map(|it| vm.field(it));
    [
        tag.is_some(),
        variable.is_some(),
        ssh,
        web,
        vm.nics().count() == 2,
    ]
}

#[test]
fn lines_that_are_deleted_after_an_exports_import_go_from_the_cloud() {
    let case = Case::new();
    let (made, workspace) = (Made::new(&case), Workspace::new(&case.cloud));
    let run = export(&case, &workspace, &["vm", "--name", &case.name("vm")]);
    adopt(&workspace, &run.exits_with(0));
    edit(&workspace, "virtual_machine.tf", trimmed);
    workspace.run(&["apply", "-auto-approve"]).succeeded();
    workspace.assert_empty_plan();
    assert_eq!(still_held(&case, &made), [false; 5]);
}

#[test]
fn a_line_of_a_block_alone_is_a_change_after_an_exports_import() {
    let case = Case::new();
    let (made, workspace) = (Made::new(&case), Workspace::new(&case.cloud));
    let run = export(&case, &workspace, &["vm", "--name", &case.name("vm")]);
    adopt(&workspace, &run.exits_with(0));
    edit(&workspace, "virtual_machine.tf", |text| {
        without_lines(text, &["security_groups"])
    });
    workspace.run(&["apply", "-auto-approve"]).succeeded();
    workspace.assert_empty_plan();
    assert_eq!(still_held(&case, &made), [true, true, false, false, true]);
}

#[test]
fn lines_that_are_deleted_before_an_exports_import_need_a_plain_id_and_are_left_alone() {
    let case = Case::new();
    let (made, workspace) = (Made::new(&case), Workspace::new(&case.cloud));
    export(&case, &workspace, &["vm", "--name", &case.name("vm")]).exits_with(0);
    let whole = fs::read_to_string(workspace.path().join("virtual_machine.tf")).unwrap();
    for (text, lacking) in [
        (without_lines(&whole, &["TIER"]), r#"tags["TIER"]"#),
        (without_lines(&whole, &["security_groups"]), "nic"),
        (with_unknown_network(&whole), "nic"),
        (trimmed(&whole), r#"context["OLD_KEY"]"#),
    ] {
        edit(&workspace, "virtual_machine.tf", |_| text.clone());
        let refused = workspace.run(&["plan"]).failed();
        refused.assert_error(&[
            "An export was edited before its import",
            lacking,
            "`/exported`",
        ]);
    }

    edit(&workspace, "imports.tf", |text| {
        let (start, ending) = text.split_once("/exported").unwrap();
        start.to_owned() + &ending[ending.find('"').unwrap()..]
    });
    let applied = apply_after_a_stopped_run(&workspace);
    applied.assert_warning(&["Imported values will be left alone", "TIER", "OLD_KEY"]);
    assert_eq!(still_held(&case, &made), [true; 5]);
}

#[test]
fn an_export_takes_additions_and_new_values_before_its_import() {
    let case = Case::new();
    let (made, workspace) = (Made::new(&case), Workspace::new(&case.cloud));
    export(&case, &workspace, &["vm", "--name", &case.name("vm")]).exits_with(0);
    edit(&workspace, "virtual_machine.tf", |text| {
        let nic = format!("nic {{\nnetwork_id = {}\n}}\n}}\n", made.network);
        let text = text.replace(r#""old""#, "\"new\"\nMORE = \"1\"");
        text.trim_end().strip_suffix('}').unwrap().to_owned() + &nic
    });
    apply_after_a_stopped_run(&workspace);
    let vm = case.cloud.object(made.vm);
    let tags = ["USER_TEMPLATE/TIER", "USER_TEMPLATE/MORE"].map(|it| vm.field(it));
    assert_eq!((tags, vm.nics().count()), ([Some("new"), Some("1")], 3));
    assert_eq!(made.groups_held(&case), [true; 2]);
}

#[test]
fn what_is_added_after_an_export_outlives_a_first_apply_that_stops() {
    let case = Case::new();
    let (made, workspace) = (Made::new(&case), Workspace::new(&case.cloud));
    export(&case, &workspace, &["vm", "--name", &case.name("vm")]).exits_with(0);
    made.gain_a_disk_and_a_tag(&case);
    apply_after_a_stopped_run(&workspace);
    made.assert_gains_are_held(&case);
}

#[test]
fn what_is_added_after_an_exports_import_outlives_the_first_edit() {
    let case = Case::new();
    let (made, workspace) = (Made::new(&case), Workspace::new(&case.cloud));
    let run = export(&case, &workspace, &["vm", "--name", &case.name("vm")]);
    adopt(&workspace, &run.exits_with(0));
    made.gain_a_disk_and_a_tag(&case);
    workspace.run(&["apply", "-auto-approve"]).succeeded();
    edit(&workspace, "virtual_machine.tf", trimmed);
    workspace.run(&["apply", "-auto-approve"]).succeeded();
    assert_eq!(still_held(&case, &made), [false; 5]);
    made.assert_gains_are_held(&case);
}

#[test]
fn an_export_leaves_to_the_network_and_the_backup_job_what_they_give() {
    let case = Case::new();
    let cloud = &case.cloud;
    let rule = "RULE=[PROTOCOL=TCP,RULE_TYPE=inbound]";
    let group =
        cloud.allocate::<SecurityGroup>(json!([format!("NAME={}\n{rule}", case.name("all"))]));
    let network = format!(
        "NAME={}\nVN_MAD=dummy\nBRIDGE=br0\nDNS=192.0.2.53\nINBOUND_AVG_BW=100\nSECURITY_GROUPS={group}\n\
         AR=[TYPE=IP4,IP=192.0.2.10,SIZE=8,GATEWAY=192.0.2.1]",
        case.name("lan")
    );
    let network = cloud.allocate::<Network>(json!([network, -1]));
    cloud.wait_until(network, |it| it.state().is_stable());
    let vm = format!(
        "NAME={}\nCPU=0.01\nMEMORY=8\nNIC=[NETWORK_ID={network},OUTBOUND_AVG_BW=7]",
        case.name("vm")
    );
    let vm = cloud.allocate::<Vm>(json!([vm, false]));
    cloud.wait_until(vm, |vm| vm.is_running());
    let job = format!("NAME={}\nBACKUP_VMS={vm}", case.name("job"));
    cloud.allocate::<BackupJob>(json!([job]));

    let workspace = Workspace::new(cloud);
    let run = export(&case, &workspace, &["vm", "--name", &case.name("vm")]);
    let text = adopt(&workspace, &run.exits_with(0));
    for given in [
        "dns ",
        "gateway ",
        "inbound_avg_bw",
        "security_groups",
        "backup {",
    ] {
        assert!(!text.contains(given), "{given}: {text}");
    }
    assert!(
        text.contains("outbound_avg_bw") && text.contains("192.0.2.10"),
        "{text}"
    );

    cloud.rpc("one.vn.update", json!([network, "INBOUND_AVG_BW=200", 1]));
    cloud.wait_until(vm, |vm| {
        vm.is_running() && vm.field("TEMPLATE/NIC/INBOUND_AVG_BW") == Some("200")
    });
    workspace.assert_empty_plan();
}

#[test]
fn an_imported_nic_gets_just_the_security_groups_that_its_block_lists() {
    let case = Case::new();
    let made = Made::new(&case);
    let web = made.groups[1];
    case.apply(&made.imported_with_nics(&[&format!("security_groups = [{web}]"), ""]))
        .assert_warning(&[&format!("gives them: {}.", made.groups[0])]);
    assert_eq!(made.nics(&case), [format!("0 0,{web}"), "1 0".to_owned()]);
}

#[test]
fn an_imported_nic_keeps_its_security_groups_if_its_block_lists_none() {
    let case = Case::new();
    let made = Made::new(&case);
    let applied = case.apply(&made.imported_with_nics(&[r#"ip = "192.0.2.10""#, ""]));
    applied.assert_warning(&["nic[0] lists no `security_groups`", "left alone"]);
    assert_eq!(made.groups_held(&case), [true; 2]);
}

#[test]
fn a_block_takes_the_imported_nic_that_has_its_security_group() {
    let case = Case::new();
    let made = Made::new(&case);
    let web = made.groups[1];
    case.apply(&made.imported_with_nics(&[&format!("security_groups = [{web}]")]));
    assert_eq!(made.nics(&case), [format!("0 0,{web}"), "1 0".to_owned()]);
}

#[test]
fn sandbox_only_a_tag_that_is_deleted_from_a_whole_export_is_all_that_goes() {
    let case = Case::new();
    let _made = by_hand::everything(&case);
    let workspace = Workspace::new(&case.cloud);
    let run = export(&case, &workspace, &[]).exits_with(0);
    adopt(&workspace, &run);
    let before = everything_in(&case.cloud);

    // The server refuses to edit a VM group that has VMs.
    let files = run.json()["files"].as_array().unwrap().clone();
    for file in files.iter().filter(|it| *it != "virtual_machine_group.tf") {
        edit(&workspace, file.as_str().unwrap(), |text| {
            without_lines(text, &["FOR"])
        });
    }
    let applied = workspace.run(&["apply", "-auto-approve"]).succeeded();
    assert!(applied.changes().len() > 15);
    assert!(applied.changes().values().all(|action| *action == "update"));
    workspace.assert_empty_plan();

    let (after, mut untagged) = (everything_in(&case.cloud), 0);
    for ((object, before), after) in before.iter().zip(after.values()) {
        // An update must spell out the version that the server chose, or it would be emptied.
        let gained = (after.iter()).filter(|it| !before.contains(it) && *it != "VERSION=0.0");
        assert_eq!(Vec::from_iter(gained), [""; 0], "{object}");
        for lost in before.iter().filter(|it| !after.contains(it)) {
            assert_eq!(lost, "FOR=null", "{object}");
            untagged += 1;
        }
    }
    assert_eq!(untagged, applied.changes().len());
}
