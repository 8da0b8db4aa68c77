//! Whether the cloud is what an estate says, by the server's own record.

use opennebula_client::kind::{Image, Network, SecurityGroup, Vm};
use opennebula_client::{Kind, Object};

use super::estate::{Estate, target};
use crate::machines::summary;
use crate::rig::Case;

fn sorted(lines: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut lines = Vec::from_iter(lines);
    lines.sort();
    lines
}

fn count<K: Kind>(case: &Case) -> usize {
    let pool = case.cloud.call(case.cloud.client.fresh_pool::<K>());
    pool.iter()
        .filter(|it| it.name.starts_with(&case.cloud.prefix))
        .count()
}

fn check_common<K: Kind>(case: &Case, estate: &Estate, object: &Object<K>, name: &str) {
    assert_eq!(object.name, case.name(name));
    assert_eq!(
        object.editable().parsed("RELEASE"),
        Some(estate.release),
        "{object}"
    );
}

pub fn compare(case: &Case, estate: &Estate) {
    let held = [
        count::<Vm>(case),
        count::<Image>(case),
        count::<SecurityGroup>(case),
    ];
    assert_eq!(
        held,
        [estate.vms.len(), estate.images.len(), estate.groups.len()]
    );
    let network =
        |key: usize| case.object::<Network>(&format!("opennebula_virtual_network.net{key}"));
    let group =
        |key: u32| case.object::<SecurityGroup>(&format!("opennebula_security_group.g{key}"));
    let image = |key: u32| case.object::<Image>(&format!("opennebula_image.i{key}"));
    for (key, wanted) in estate.networks.iter().enumerate() {
        let held = network(key);
        check_common(case, estate, &held, &format!("net{key}"));
        assert_eq!(held.lock.is_some(), wanted.is_locked, "{held}");
        assert_eq!(
            held.field("PHYDEV"),
            Some(format!("eth{}", wanted.device).as_str())
        );
        assert_eq!(
            held.ranges()[0].attributes.parsed("SIZE"),
            Some(200 + wanted.growth)
        );
    }
    for (key, wanted) in &estate.groups {
        let held = group(*key);
        check_common(case, estate, &held, &format!("n{}", wanted.name));
        assert_eq!(
            summary(held.rules(), &["RANGE"]),
            [wanted.port.unwrap_or(estate.late).to_string()]
        );
    }
    for (key, wanted) in &estate.images {
        check_common(case, estate, &image(*key), &format!("n{}", wanted.name));
    }
    for (key, wanted) in &estate.vms {
        let vm = case.object::<Vm>(&format!("opennebula_virtual_machine.v{key}"));
        check_common(case, estate, &vm, &format!("n{}", wanted.name));
        assert_eq!(
            (vm.state_name().to_lowercase().as_str(), vm.lock.is_some()),
            (wanted.state, wanted.is_locked),
            "{vm}"
        );
        let numbers = ["TEMPLATE/MEMORY", "TEMPLATE/CONTEXT/STAGE"].map(|path| vm.parsed(path));
        assert_eq!(
            numbers,
            [wanted.memory, wanted.stage].map(|it| it.or(Some(estate.late))),
            "{vm}"
        );

        let disks = wanted.disks.iter().map(|(key, disk)| match disk.image {
            Some(source) => format!("{} {} 8", target(*key), image(source).id),
            None => format!("{} - {}", target(*key), disk.size),
        });
        let ours = vm.disks().filter(|disk| disk.get("TYPE") != Some("swap"));
        assert_eq!(
            sorted(summary(ours, &["TARGET", "IMAGE_ID", "SIZE"])),
            sorted(disks),
            "{vm}"
        );

        assert_eq!(vm.nics().count(), wanted.nics.len(), "{vm}");
        for (key, nic) in &wanted.nics {
            let held = vm
                .nics()
                .find(|it| it.get("NAME") == Some(&format!("n{key}")))
                .unwrap();
            assert_eq!(held.parsed("NETWORK_ID"), Some(network(nic.network).id));
            assert!(
                nic.address().is_none_or(|ip| held.get("IP") == Some(&ip)),
                "{held:?}"
            );
            let groups = held
                .get("SECURITY_GROUPS")
                .unwrap()
                .split(',')
                .filter(|id| *id != "0");
            assert_eq!(
                sorted(groups.map(str::to_owned)),
                sorted(nic.group.map(|key| group(key).id.to_string())),
                "{vm}"
            );
        }
    }
}
