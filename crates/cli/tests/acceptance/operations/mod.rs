//! Baking, uploading, restoring and moving. What real guests make of these is in `guests`.

mod images;
mod maintenance;
mod marketplaces;
mod placement;
mod recovery;
mod uploads;

use opennebula_client::kind::{Image, Vm};
use opennebula_client::{DatastoreId, ImageId, Object, Version, VmId};

use crate::machines::resource;
use crate::rig::{Case, Cloud, Report};

const ROOT: &str = "disk { image_id = opennebula_image.root.id }";

fn image(name: &str, lines: &str) -> String {
    resource(
        "image",
        name,
        &format!(r#"datastore_id = 1; type = "DATABLOCK"; size = 8; {lines}"#),
    )
}

/// A resource that has no name.
pub fn nameless(kind: &str, label: &str, lines: &str) -> String {
    resource(kind, label, lines).replacen(&format!("name = \"acc-{label}\"\n"), "", 1)
}

/// A host that the scheduler gives no other test's VMs.
fn spare_host(name: &str) -> String {
    let drivers = r#"type = "custom"; custom { information = "dummy"; virtualization = "dummy" }"#;
    resource("host", name, &format!(r#"{drivers}; status = "disabled""#))
}

/// Backs a VM up, and returns the image, which goes at the end of the test.
pub fn back_up(cloud: &Cloud, vm: VmId, datastore: DatastoreId) -> ImageId {
    let newest = |vm: &Object<Vm>| {
        let increment = vm.parsed::<i64>("BACKUPS/BACKUP_CONFIG/LAST_INCREMENT_ID");
        (vm.ids::<Image>("BACKUPS/BACKUP_IDS").pop(), increment)
    };
    let before = newest(&cloud.object(vm));
    cloud.wait_until(datastore, |it| it.parsed::<u64>("TOTAL_MB") > Some(0));
    cloud.call(cloud.client.vm_backup(vm, datastore, false));
    cloud.wait_until(vm, |vm| vm.is_stable() && newest(vm) != before);
    let image = newest(&cloud.object(vm)).0.unwrap();
    cloud.made_by_hand(image);
    image
}

/// Invokes the action `opennebula_{kind}` with these lines, beside the configuration.
pub fn invoke(case: &Case, kind: &str, lines: &str) -> Report {
    let lines = lines.replace("; ", "\n");
    case.write(
        "action.tf",
        &format!("action \"opennebula_{kind}\" \"it\" {{\nconfig {{\n{lines}\n}}\n}}\n"),
    );
    let report = case.run(&[
        "apply",
        "-auto-approve",
        &format!("-invoke=action.opennebula_{kind}.it"),
    ]);
    case.write("action.tf", "");
    report
}

fn is_at_least(case: &Case, major: u32, minor: u32) -> bool {
    case.cloud.call(case.cloud.client.version()) >= Version::new(major, minor)
}
