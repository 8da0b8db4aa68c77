use std::time::Duration;

use opennebula_client::kind::{Network, SecurityGroup};
use opennebula_client::{Client, Object, Recovery, Template, UpdateMode, Vector, VmId};
use opennebula_runtime::vm::{self, NewVm, Shutdown};
use opennebula_runtime::{ErrorKind, conditions, rollout, wait};
use opennebula_sandbox::{DriverAction, Sandbox};

use crate::{connect, sandbox, small_vm};

const HOUR: Duration = Duration::from_secs(3600);

/// Two running VMs on one network, with the default group.
struct Scene {
    sandbox: Sandbox,
    client: Client,
    network: Object<Network>,
    group: Object<SecurityGroup>,
    vms: [VmId; 2],
}

impl Scene {
    async fn new() -> Self {
        let sandbox = sandbox();
        let client = connect(&sandbox);
        let network = "NAME=lan VN_MAD=fw VLAN_ID=31 AR=[TYPE=IP4, IP=192.0.2.1, SIZE=9]";
        let network = client
            .network_allocate(&network.parse().unwrap(), None)
            .await
            .unwrap();
        wait::until(&client, network, "to be ready", conditions::network_ready)
            .await
            .unwrap();
        let mut request = small_vm("web");
        request.push(Vector::new("NIC").with("NETWORK_ID", network));
        let mut vms = [VmId::new(0); 2];
        for id in &mut vms {
            *id = NewVm::new(request.clone()).create(&client).await.unwrap();
            vm::boot(&client, *id).await.unwrap();
        }
        Self {
            network: client.info(network).await.unwrap(),
            group: client.info(0.into()).await.unwrap(),
            sandbox,
            client,
            vms,
        }
    }

    /// Keeps the second VM busy for an hour.
    async fn start_hot_plug(&self) {
        self.sandbox.set_action_delay(DriverAction::AttachNic, HOUR);
        let nic = Vector::new("NIC").with("NETWORK_ID", self.network.id);
        self.client.vm_attach_nic(self.vms[1], &nic).await.unwrap();
    }

    async fn open_port(&self) {
        let rules = "RULE=[PROTOCOL=TCP, RULE_TYPE=INBOUND, RANGE=80]"
            .parse()
            .unwrap();
        self.client
            .update(self.group.id, &rules, UpdateMode::Replace)
            .await
            .unwrap();
    }

    async fn move_to_vlan(&self) -> opennebula_runtime::Result<()> {
        let vlan = Template::new().with("VLAN_ID", 32);
        rollout::change_network(&self.client, &self.network, &vlan, UpdateMode::Merge).await
    }

    /// Gives the range that name server.
    async fn override_dns(&self, address: &str) {
        let id = self.network.id;
        let range = self.client.info(id).await.unwrap().range(0).unwrap();
        let next = range.attributes.clone().with("DNS", address);
        rollout::change_range(&self.client, id, &range, &next)
            .await
            .unwrap();
    }

    /// Starts a change to VLAN 32, and deletes the first VM at its turn. The server never goes on.
    async fn strand_a_change(&self) {
        let vlan = Template::new().with("VLAN_ID", 32);
        self.sandbox.set_action_delay(DriverAction::UpdateNic, HOUR);
        self.client
            .update(self.network.id, &vlan, UpdateMode::Merge)
            .await
            .unwrap();
        self.until_a_vm_is_updating().await;
        self.client
            .vm_recover(self.vms[0], Recovery::Delete)
            .await
            .unwrap();
        self.sandbox
            .set_action_delay(DriverAction::UpdateNic, Duration::ZERO);
    }

    async fn until_a_vm_is_updating(&self) {
        while self
            .client
            .info(self.network.id)
            .await
            .unwrap()
            .field("UPDATING_VMS/ID")
            .is_none()
        {}
    }

    /// `key` of each such vector of the VM.
    async fn values(&self, vm: usize, name: &str, key: &str) -> Vec<String> {
        let vm = self.client.info(self.vms[vm]).await.unwrap();
        vm.template
            .vectors(name)
            .map(|it| it.get(key).unwrap_or("-").to_owned())
            .collect()
    }
}

#[tokio::test]
async fn a_vm_that_was_busy_gets_the_rules_again() {
    let scene = Scene::new().await;
    scene.start_hot_plug().await;
    scene.open_port().await;
    let missed = rollout::await_rules(&scene.client, &scene.group)
        .await
        .unwrap_err();
    assert!(missed.to_string().contains("HOTPLUG_NIC"), "{missed}");

    scene.sandbox.advance(HOUR);
    rollout::deliver_rules(&scene.client, &scene.group)
        .await
        .unwrap();
    assert_eq!(
        scene.values(1, "SECURITY_GROUP_RULE", "RANGE").await,
        ["80"]
    );
}

#[tokio::test]
async fn rules_go_on_past_a_vm_that_stopped_at_its_turn() {
    let scene = Scene::new().await;
    scene.sandbox.set_action_delay(DriverAction::UpdateSg, HOUR);
    scene.open_port().await;
    vm::power_off(&scene.client, scene.vms[0], Shutdown::Hard)
        .await
        .unwrap();
    scene
        .sandbox
        .set_action_delay(DriverAction::UpdateSg, Duration::ZERO);
    scene.sandbox.advance(HOUR);
    rollout::deliver_rules(&scene.client, &scene.group)
        .await
        .unwrap();
    assert_eq!(
        scene.values(1, "SECURITY_GROUP_RULE", "RANGE").await,
        ["80"]
    );
}

#[tokio::test]
async fn a_vm_that_gets_busy_before_its_turn_gets_the_network_again() {
    let scene = Scene::new().await;
    scene
        .sandbox
        .set_action_delay(DriverAction::UpdateNic, HOUR / 2);
    let interfere = async {
        scene.until_a_vm_is_updating().await;
        scene.start_hot_plug().await;
        scene
            .sandbox
            .set_action_delay(DriverAction::UpdateNic, Duration::ZERO);
        scene.sandbox.advance(HOUR * 2);
    };
    tokio::join!(scene.move_to_vlan(), interfere).0.unwrap();
    assert_eq!(scene.values(1, "NIC", "VLAN_ID").await, ["32", "32"]);
    assert_eq!(scene.values(0, "NIC", "VLAN_ID").await, ["32"]);
    let calls = scene.sandbox.calls();
    assert_eq!(
        calls
            .iter()
            .filter(|call| call.method == "one.vn.update")
            .count(),
        3
    );
}

#[tokio::test]
async fn a_network_is_not_changed_while_a_vm_would_miss_that_for_good() {
    let scene = Scene::new().await;
    let (client, id) = (&scene.client, scene.vms[1]);
    scene.sandbox.fail_next(DriverAction::Deploy);
    client.vm_recover(id, Recovery::Recreate).await.unwrap();
    vm::wait_until_booted(client, id).await.unwrap_err();
    let error = scene.move_to_vlan().await.unwrap_err();
    assert_eq!(*error.kind(), ErrorKind::NotInEffect);
    assert!(error.to_string().contains("BOOT_FAILURE"), "{error}");
    assert_eq!(
        client.info(scene.network.id).await.unwrap().vlan_id(),
        Some(31)
    );
}

#[tokio::test]
async fn a_network_change_that_has_lost_its_way_is_finished() {
    let scene = Scene::new().await;
    scene.strand_a_change().await;
    rollout::resend_network(&scene.client, scene.network.id)
        .await
        .unwrap();
    assert_eq!(scene.values(1, "NIC", "VLAN_ID").await, ["32"]);
}

#[tokio::test]
async fn a_change_that_has_lost_its_way_and_the_next_one_both_arrive() {
    let scene = Scene::new().await;
    scene.strand_a_change().await;
    scene.override_dns("192.0.2.53").await;
    assert_eq!(scene.values(1, "NIC", "VLAN_ID").await, ["32"]);
    assert_eq!(scene.values(1, "NIC", "DNS").await, ["192.0.2.53"]);
}

#[tokio::test]
async fn a_range_changes_twice_on_a_server_that_is_slow_to_end_a_change() {
    let scene = Scene::new().await;
    scene
        .sandbox
        .set_action_delay(DriverAction::NetworkTurn, Duration::from_secs(1));
    for address in ["192.0.2.53", "192.0.2.54"] {
        scene.override_dns(address).await;
        for vm in 0..2 {
            assert_eq!(scene.values(vm, "NIC", "DNS").await, [address]);
        }
    }
}

#[tokio::test]
async fn a_change_of_an_unused_range_does_not_hide_the_next_one() {
    let scene = Scene::new().await;
    let (client, id) = (&scene.client, scene.network.id);
    let unused = Vector::new("AR").with("TYPE", "ETHER").with("SIZE", 1);
    client.network_add_range(id, &unused).await.unwrap();
    scene
        .sandbox
        .set_action_delay(DriverAction::NetworkTurn, Duration::from_secs(1));
    let limit = Vector::new("AR").with("AR_ID", 1).with("INBOUND_AVG_BW", 5);
    client.network_update_range(id, &limit).await.unwrap();
    scene.override_dns("192.0.2.53").await;
    assert_eq!(scene.values(0, "NIC", "DNS").await, ["192.0.2.53"]);
}
