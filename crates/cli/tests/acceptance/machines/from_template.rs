//! VMs that are laid over a template.

use opennebula_client::kind::Vm;

use super::{SUPPORT, VM, disks, nics, resource, summary};
use crate::rig::Case;

for_both_roles!(
    what_is_left_out_comes_from_the_template,
    blocks_replace_the_templates_list
);

fn config(lines: &str) -> String {
    let template = resource(
        "template",
        "base",
        r#"cpu = 0.01; memory = 8; description = "theirs"; tags = { tier = "theirs" }
        context = { NETWORK = "YES"; SHARED = "theirs"; SET_HOSTNAME = "$NAME" }
        graphics { type = "VNC"; listen = "0.0.0.0" }
        disk { image_id = local.image[0] }; nic { network_id = local.lan[0] }"#,
    );
    let vm = resource(
        "virtual_machine",
        "vm",
        &format!("template_id = opennebula_template.base.id; {lines}"),
    );
    format!("{SUPPORT}{template}{vm}")
}

fn what_is_left_out_comes_from_the_template(case: &Case) {
    let fields = || {
        let vm = case.object::<Vm>(VM);
        let paths = [
            "TEMPLATE/CONTEXT/SHARED",
            "TEMPLATE/CONTEXT/OWN",
            "TEMPLATE/GRAPHICS/LISTEN",
            "USER_TEMPLATE/TIER",
            "USER_TEMPLATE/DESCRIPTION",
        ];
        assert_eq!(
            vm.field("TEMPLATE/CONTEXT/SET_HOSTNAME"),
            Some(&*case.name("vm"))
        );
        assert_eq!(vm.field("TEMPLATE/CONTEXT/ETH0_IP"), Some("10.0.0.1"));
        paths
            .map(|path| vm.field(path).unwrap_or("-").to_owned())
            .join(" ")
    };
    let ours = r#"description = "ours"; tags = { tier = "ours" }; context = { shared = "ours"; own = "$TIER" }
        graphics { type = "vnc"; listen = "127.0.0.1" }"#;
    case.apply(&config(ours));
    assert_eq!(fields(), "ours ours 127.0.0.1 ours ours");
    let state = case.state(VM);
    assert_eq!(
        (&state["template_disk"][0]["disk_id"], &state["ip"]),
        (&0.into(), &"10.0.0.1".into())
    );

    case.apply(&config(""));
    assert_eq!(fields(), "theirs - 0.0.0.0 theirs theirs");
    assert_eq!(
        (
            disks(case, &["DISK_ID"]).len(),
            nics(case, &["NIC_ID"]).len()
        ),
        (1, 1)
    );
}

fn blocks_replace_the_templates_list(case: &Case) {
    case.apply(&config("nic { network_id = local.lan[1] }"));
    assert_eq!(nics(case, &["IP"]), ["10.1.0.1"]);

    case.apply(&config(
        "disk { image_id = local.image[0]; size = 32 }; disk { image_id = local.image[1] }",
    ));
    assert_eq!(disks(case, &["DISK_ID", "SIZE"]), ["0 32", "2 8"]);
    assert_eq!(
        nics(case, &["IP"]),
        ["10.0.0.1"],
        "the template's NIC is back"
    );

    case.apply(&config("")).assert_warning(&["detaches disk 2"]);
    assert_eq!(
        disks(case, &["DISK_ID", "SIZE"]),
        ["0 32"],
        "the template's disk stays"
    );
    assert_eq!(case.state(VM)["template_disk"][0]["computed_size"], 32);
}

#[test]
fn the_templates_fixed_address_returns_with_the_last_block_gone() {
    let case = Case::new();
    let nic = |last: u8| format!("nic {{ network_id = local.lan[0]; ip = \"10.0.0.{last}\" }}");
    let base = resource("template", "base", &nic(7));
    let over = |lines: &str| {
        super::config(&format!(
            "template_id = opennebula_template.base.id; {lines}"
        ))
    };
    case.apply(&(over(&nic(8)) + &base));
    case.apply(&(over("") + &base));
    assert_eq!(summary(case.object::<Vm>(VM).nics(), &["IP"]), ["10.0.0.7"]);
}
