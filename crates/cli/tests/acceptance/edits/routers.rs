//! A router's instances, which take no new disk and give none up.

use opennebula_client::kind::Vm;

use super::{KEEP, context, destroy, fails_harmlessly, preview, replace, volatile};
use crate::machines::{resource, summary};
use crate::rig::Case;

const NODE: &str = "opennebula_virtual_router_instance.node";
const ROOT: &str = "image_id = opennebula_image.root.id";

/// An instance with these lines. Its template has a disk of 8 MB and a context file.
fn instance(lines: &str) -> String {
    let file = r#"FILES_DS = "$FILE[IMAGE_ID=${opennebula_image.file.id}]""#;
    let template = format!("cpu = 0.01; memory = 8; disk {{ {ROOT} }}; context = {{ {file} }}");
    let router = "instance_template_id = opennebula_virtual_router_instance_template.edge.id";
    let node = format!("virtual_router_id = opennebula_virtual_router.edge.id; {lines}");
    [
        (
            "image",
            "root",
            r#"datastore_id = 1; type = "DATABLOCK"; size = 8"#,
        ),
        (
            "image",
            "file",
            r#"datastore_id = 2; type = "CONTEXT"; path = "/var/tmp/setup.sh""#,
        ),
        ("virtual_router_instance_template", "edge", &template),
        ("virtual_router", "edge", router),
        ("virtual_router_instance", "node", &node),
    ]
    .map(|(kind, name, lines)| resource(kind, name, lines))
    .concat()
}

fn sizes(case: &Case) -> Vec<String> {
    summary(case.object::<Vm>(NODE).disks(), &["SIZE"])
}

#[test]
fn a_first_disk_block_takes_the_templates_over() {
    let case = Case::new();
    case.apply(&instance(""));
    let report = case.apply(&instance(&format!("disk {{ {ROOT}; size = 16 }}")));
    assert_eq!(report.changes(), [(NODE, "update")].into());
    assert_eq!(sizes(&case), ["16"]);
}

#[test]
fn a_further_disk_needs_a_new_instance() {
    let case = Case::new();
    case.apply(&instance(""));
    let more = |sizes| instance(&(volatile(sizes) + KEEP));
    preview(&case, &more(&[32])).assert_warning(&["-replace"]);
    fails_harmlessly(&case, NODE, &more(&[32])).assert_error(&["-replace"]);
    replace(&case, &more(&[32]), NODE);
    assert_eq!(sizes(&case), ["8", "32"]);
    destroy(&case, &more(&[32, 64])).succeeded();
}

#[test]
fn an_instance_restarts_for_fewer_vcpus_and_keeps_its_files() {
    let case = Case::new();
    case.apply(&instance(
        r#"vcpu = 2; context = { ROLE = "a"; OLD = "x" }"#,
    ));
    let before = case.object::<Vm>(NODE);
    let report = case.apply(&instance(r#"vcpu = 1; context = { ROLE = "b" }"#));
    report.assert_warning(&["restarts"]);
    let after = case.cloud.object(before.id);
    assert!(after.is_running() && after.template.get("VCPU") == Some("1"));
    assert_eq!(
        ["ROLE", "OLD", "FILES_DS"].map(|key| context(&after, key)),
        [Some("b"), None, Some(context(&before, "FILES_DS").unwrap())]
    );
}
