//! What only newer tools have. `cargo xtask test` goes by each `needs_` module's name to report it
//! as not applicable to an older one.

use serde_json::json;

use crate::examples::load;
use crate::rig::{Case, Workspace};

#[test]
fn functions_parse_and_print_templates_as_the_server_does() {
    let case = Case::new();
    let examples = ["template_decode", "template_encode"];
    let examples = examples.map(|name| load(&format!("functions/{name}/function.tf"), ""));
    let awkward = r#"
locals {
  text = provider::opennebula::template_encode({
    name  = "acc-t"
    note  = "a \"b\" \\ c\nd, [e] # żółć"
    empty = ""
    gone  = null
    label = ["x", 0.5]
    os    = tomap({ boot = "disk0,nic0" })
  })
}
output "text" { value = local.text }
output "back" { value = provider::opennebula::template_decode(local.text) }
output "nothing" { value = provider::opennebula::template_encode(provider::opennebula::template_decode("")) }
"#;
    case.apply(&(examples.concat() + awkward));
    assert_eq!(case.output("image_id"), "7");
    assert_eq!(
        case.output("template"),
        "CONTEXT=[\n  NETWORK=\"YES\"]\nCPU=\"0.1\"\nNIC=[\n  NETWORK_ID=\"0\"]\nNIC=[\n  NETWORK_ID=\"4\"]\n"
    );
    assert_eq!(case.output("nothing"), "");
    let note = "a \"b\" \\ c\nd, [e] # żółć";
    let back = json!({
        "NAME": case.name("t"), "NOTE": note, "EMPTY": "", "LABEL": ["x", "0.5"],
        "OS": [{ "BOOT": "disk0,nic0" }],
    });
    assert_eq!(case.output("back"), back);
    let id =
        (case.cloud).allocate::<opennebula_client::kind::VmTemplate>(json!([case.output("text")]));
    assert_eq!(case.cloud.object(id).template.get("NOTE"), Some(note));

    case.plan_fails(
        r#"
output "a" { value = provider::opennebula::template_decode("A = 1\nB = [ C = 2") }
output "b" { value = provider::opennebula::template_encode({ a = { b = [1] } }) }
output "c" { value = provider::opennebula::template_encode({ a = "\\" }) }
"#,
    )
    .assert_error(&["line 2"])
    .assert_error(&["a.b is nested deeper"])
    .assert_error(&["ends in a backslash"]);
}

mod needs_ephemeral_resources {
    use opennebula_client::kind::{User, VmTemplate};

    use super::*;

    #[test]
    fn a_login_token_acts_as_its_user_and_is_revoked_alone() {
        let case = Case::new();
        let tenant = case.cloud.new_user("tenant").username;
        let other = case
            .cloud
            .rpc("one.user.login", json!([tenant, "", 3600, 1]));
        case.set_env("TF_VAR_tenant", Some(&tenant));
        let example = load(
            "ephemeral-resources/opennebula_login_token/ephemeral-resource.tf",
            "",
        );
        case.apply(&example);
        let template = case.object::<VmTemplate>("opennebula_template.theirs");
        assert_eq!(template.owner.unwrap().uname, tenant);

        let user = case.cloud.object(case.cloud.named::<User>("tenant")[0].id);
        let tokens = user
            .xml()
            .all("LOGIN_TOKEN")
            .filter_map(|t| t.field("TOKEN"));
        assert_eq!(Vec::from_iter(tokens), [other]);
        case.plan_fails(&example.replace("group_id = 1", ""))
            .assert_error(&["Cannot create a login token", "Set `group_id`"]);
    }
}

mod needs_identity {
    use super::*;

    #[test]
    fn an_object_and_a_part_import_by_their_identities() {
        let case = Case::new();
        case.apply(&load(
            "resources/opennebula_virtual_router_nic/resource.tf",
            "",
        ));
        let state = case.state_file();
        let import = |resource: &serde_json::Value| {
            let instance = &resource["instances"][0];
            let identity = instance["identity"].as_object().unwrap();
            for (name, value) in identity {
                assert_eq!(value, &instance["attributes"][name]);
            }
            let kind = resource["type"].as_str().unwrap();
            format!(
                "import {{\nto = {kind}.x\nidentity = {}\n}}\n",
                instance["identity"]
            )
        };
        let imports: String = state["resources"]
            .as_array()
            .unwrap()
            .iter()
            .map(import)
            .collect();
        assert!(imports.contains("virtual_network_id") && imports.contains("virtual_router_id"));

        let elsewhere = Workspace::new(&case.cloud);
        elsewhere.configure(&imports);
        let report = elsewhere
            .run(&["plan", "-generate-config-out=generated.tf"])
            .succeeded();
        assert_eq!(
            Vec::from_iter(report.changes().into_values()),
            ["import"; 5]
        );
    }
}

mod needs_actions {
    use opennebula_client::kind::{Image, Service, Vm};
    use opennebula_client::{VmAction, VmState};
    use opennebula_sandbox::DriverAction;

    use super::*;
    use crate::rig::Report;

    const VM: &str = "opennebula_virtual_machine.web";

    fn example(name: &str) -> String {
        load(&format!("actions/opennebula_{name}/action.tf"), "")
    }

    /// The backup's example, with the action blocks of the other examples on a VM.
    fn on_one_vm() -> String {
        let others = ["reboot", "power_off", "resume", "snapshot"].map(|name| {
            let example = example(&format!("virtual_machine_{name}"));
            example.split_once("}\n").unwrap().1.to_owned()
        });
        example("virtual_machine_backup") + &others.concat()
    }

    fn invoke(case: &Case, name: &str) -> Report {
        let action = format!("-invoke=action.opennebula_{name}.web");
        case.run(&["apply", "-auto-approve", &action])
    }

    #[test]
    fn each_action_on_a_vm_returns_when_it_is_done() {
        let case = Case::new();
        case.apply(&on_one_vm());
        let after = |name: &str| {
            invoke(&case, &format!("virtual_machine_{name}")).succeeded();
            case.object::<Vm>(VM)
        };
        let vm = case.object::<Vm>(VM);
        assert_eq!(vm.field("TEMPLATE/SNAPSHOT/NAME"), Some("before-release"));
        assert_eq!(after("snapshot").template.vectors("SNAPSHOT").count(), 2);
        assert_eq!(after("power_off").state(), VmState::Poweroff);
        invoke(&case, "virtual_machine_reboot")
            .failed()
            .assert_error(&["Cannot reboot", "POWEROFF", "Resume it"]);
        assert!(after("resume").is_running());

        case.cloud
            .call(case.cloud.client.vm_action(vm.id, VmAction::Undeploy));
        case.cloud
            .wait_until(vm.id, |vm| vm.state() == VmState::Undeployed);
        assert!(after("resume").is_running());
        let said = invoke(&case, "virtual_machine_reboot").succeeded().messages;
        assert!(json!(said).to_string().contains("was asked to reboot"));

        let backups = after("backup").ids::<Image>("BACKUPS/BACKUP_IDS");
        assert_eq!(backups.len(), 1);
        case.cloud.delete(backups[0]);
        case.assert_empty_plan();
    }

    #[test]
    fn sandbox_only_an_action_happens_once_and_reports_a_failing_driver() {
        let case = Case::new();
        let sandbox = case.cloud.sandbox();
        case.cloud.lose_reply("one.vm.snapshotcreate");
        case.try_apply(&on_one_vm()).succeeded();
        assert_eq!(
            case.object::<Vm>(VM).template.vectors("SNAPSHOT").count(),
            1
        );

        let calls =
            (case.cloud).calls_during(|| drop(invoke(&case, "virtual_machine_reboot").succeeded()));
        assert_eq!(
            calls.iter().filter(|call| *call == "one.vm.action").count(),
            1
        );
        sandbox.set_failing(DriverAction::Backup, true);
        invoke(&case, "virtual_machine_backup")
            .failed()
            .assert_error(&["Cannot back up", "not on its record"]);
    }

    #[test]
    fn a_role_is_scaled_and_the_plan_stays_empty() {
        let case = Case::new();
        let config = example("service_scale");
        case.try_apply(&config).succeeded();
        // The second time there is nothing to do, which OneFlow would refuse.
        for _ in 0..2 {
            invoke(&case, "service_scale").succeeded();
            let status = case.object::<Service>("opennebula_service.shop").status();
            assert_eq!(status.unwrap().roles[0].cardinality, 2);
        }
        case.assert_empty_plan();
        case.configure(&config.replace("role        = \"web\"", "role = \"db\""));
        invoke(&case, "service_scale")
            .failed()
            .assert_error(&["no such role, only \"web\""]);
    }
}
