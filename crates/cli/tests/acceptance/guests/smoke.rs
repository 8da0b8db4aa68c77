//! The guest and the rig work, so that a failure in the other tests is the provider's.

use opennebula_client::kind::Vm;

use crate::machines::{VM, resource};
use crate::rig::{Case, Guest, Guests};

fn config(guests: &Guests, more: &str) -> String {
    let Guests { image, bridge, .. } = guests;
    let (first, count) = (guests.address(0), Guests::ADDRESSES);
    let support = format!(
        r#"
resource "opennebula_image" "boot" {{
  name         = "acc-boot"
  datastore_id = 1
  path         = "{image}"
  dev_prefix   = "vd"
}}

resource "opennebula_image" "data" {{
  count        = 2
  name         = "acc-data-${{count.index}}"
  datastore_id = 1
  type         = "DATABLOCK"
  size         = 8 + count.index
  dev_prefix   = "vd"
}}

resource "opennebula_virtual_network" "lan" {{
  name   = "acc-lan"
  type   = "bridge"
  bridge = "{bridge}"
}}

resource "opennebula_virtual_network_address_range" "lan" {{
  virtual_network_id = opennebula_virtual_network.lan.id
  ip4                = "{first}"
  size               = {count}
}}
"#
    );
    let nic =
        "nic { network_id = opennebula_virtual_network_address_range.lan.virtual_network_id }";
    let lines = format!(
        r#"cpu = 0.1; memory = 192; context = {{ NETWORK = "YES"; GREETING = "hello" }}
        {nic}; {nic}
        disk {{ image_id = opennebula_image.boot.id }}
        disk {{ image_id = opennebula_image.data[0].id }}
        {more}"#
    );
    support + &resource("virtual_machine", "vm", &lines)
}

#[test]
fn a_guest_shows_its_disks_and_nics() {
    let guests = Guests::from_env();
    let case = Case::new();
    case.apply(&config(&guests, ""));
    let guest = Guest::at(guests.address(0));
    guest.wait_until_up();
    let boot = guest.boot_id();
    assert_eq!(guest.cpus(), 1);
    assert!((128..192).contains(&guest.memory_mb()));
    assert!(
        guest
            .context_file("context.sh")
            .contains("GREETING='hello'")
    );

    let vm = case.object::<Vm>(VM);
    let nics = vm.nics().map(|nic| {
        let [mac, ip] = ["MAC", "IP"].map(|key| nic.get(key).unwrap());
        (mac.to_owned(), vec![ip.parse().unwrap()])
    });
    assert_eq!(guest.addresses(), nics.collect());
    let answers = [0, 1, 2].map(|index| Guest::answers(guests.address(index)));
    assert_eq!(answers, [true, true, false]);

    guest.stamp("vda", "boot");
    guest.stamp("vdb", "it's data");
    case.apply(&config(
        &guests,
        "disk { image_id = opennebula_image.data[1].id }",
    ));
    guest.wait_until("to see a third disk", |guest| guest.disks().len() == 3);
    let disks = Guest::at(guests.address(1)).disks();
    let disks = disks
        .iter()
        .map(|disk| (&*disk.device, disk.size_mb, disk.stamp.as_deref()));
    assert_eq!(
        Vec::from_iter(disks),
        [
            ("vda", 32, Some("boot")),
            ("vdb", 8, Some("it's data")),
            ("vdc", 9, None)
        ]
    );

    guest.ignore_unplugs();
    assert_eq!(guest.boot_id(), boot);
}
