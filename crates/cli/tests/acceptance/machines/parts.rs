//! Attachments, snapshots and scheduled actions.

use opennebula_client::kind::Vm;

use super::{VM, config, disks, nics, summary};
use crate::rig::Case;

for_both_roles!(parts_live_beside_the_vms_own_blocks);

fn parts_live_beside_the_vms_own_blocks(case: &Case) {
    let part = |kind: &str, lines: &str| {
        format!(
            "resource \"opennebula_{kind}\" \"it\" {{\nvirtual_machine_id = {VM}.id\n{}\n}}\n",
            lines.replace("; ", "\n")
        )
    };
    let all = |blocks: &str, disk: &str| {
        let parts = [
            part("virtual_machine_disk", disk),
            part("virtual_machine_nic", "network_id = local.lan[0]"),
            part("virtual_machine_snapshot", r#"name = "before""#),
            part(
                "scheduled_action",
                r#"action = "reboot"; time = "2037-01-01T00:00:00Z""#,
            ),
        ];
        config(blocks) + &parts.concat()
    };
    let (own, attached) = (
        "disk { image_id = local.image[0] }",
        "image = opennebula_image.disk[1].name",
    );
    case.apply(&all(own, attached));
    assert_eq!(case.state(VM)["unmanaged_disk"], serde_json::json!([]));

    // Blocks that match the attachments get devices of their own.
    let twins =
        format!("{own}; disk {{ image_id = local.image[1] }}; nic {{ network_id = local.lan[0] }}");
    let report = case.apply(&all(&twins, &format!("{attached}; size = 16")));
    assert_eq!(
        report.changes(),
        [
            (VM, "update"),
            ("opennebula_virtual_machine_disk.it", "update")
        ]
        .into()
    );
    assert_eq!(disks(case, &["DISK_ID", "SIZE"]), ["0 8", "1 16", "2 8"]);
    assert_eq!(nics(case, &["IP"]), ["10.0.0.1", "10.0.0.2"]);

    let (id, client) = (case.id::<Vm>(VM), &case.cloud.client);
    case.cloud.call(client.vm_delete_snapshot(id, 0));
    case.cloud.wait_until(id, |vm| vm.is_running());
    let report = case.apply(&all(&twins, "image_id = local.image[2]"));
    let changes = [
        ("opennebula_virtual_machine_disk.it", "replace"),
        ("opennebula_virtual_machine_snapshot.it", "create"),
    ];
    assert_eq!(
        report.assert_warning(&["detaches disk 1"]).changes(),
        changes.into()
    );
    let held = case.object::<Vm>(VM).template;
    assert_eq!(summary(held.vectors("SNAPSHOT"), &["NAME"]), ["before"]);
    assert_eq!(
        summary(held.vectors("SCHED_ACTION"), &["ACTION", "TIME"]),
        ["reboot 2114380800"]
    );

    case.apply(&config(&twins));
    let held = case.object::<Vm>(VM).template;
    assert_eq!(
        ["DISK", "NIC", "SNAPSHOT", "SCHED_ACTION"].map(|name| held.vectors(name).count()),
        [2, 1, 0, 0]
    );
}
