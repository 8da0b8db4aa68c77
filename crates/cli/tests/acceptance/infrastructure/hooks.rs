//! Hooks, as far as the server stores them.

use opennebula_client::kind::Hook;
use opennebula_client::{Template, UpdateMode};

use crate::rig::Case;

const HOOK: &str = "opennebula_hook.alert";

fn hook(event: &str) -> String {
    format!(
        "resource \"opennebula_hook\" \"alert\" {{\n name = \"acc-alert\"\n command = \"/bin/true\"\n{event}\n}}"
    )
}

#[test]
fn another_kind_of_event_needs_another_hook() {
    let case = Case::new();
    let on_image = hook("type = \"state\"\nresource = \"image\"\nstate = \"error\"");
    case.apply(&on_image);
    let id = case.id::<Hook>(HOOK);
    let edit = Template::new().with("STATE", "DISABLED");
    case.cloud
        .call(case.cloud.client.update(id, &edit, UpdateMode::Merge));
    assert_eq!(case.apply(&on_image).changes(), [(HOOK, "update")].into());
    let held = case.cloud.object(id).template;
    assert_eq!(
        [held.get("RESOURCE"), held.get("STATE")],
        [Some("IMAGE"), Some("ERROR")]
    );

    let report = case.apply(&hook("type = \"api\"\ncall = \"one.zone.allocate\""));
    assert_eq!(report.changes(), [(HOOK, "replace")].into());
    assert_eq!(case.object::<Hook>(HOOK).field("TYPE"), Some("api"));

    case.plan_fails(&hook(
        "type = \"state\"\nresource = \"VM\"\nstate = \"RUNNING\"",
    ))
    .assert_error(&["no such state"])
    .assert_error(&["LCM_INIT"]);
    case.configure(&on_image);
}
