//! What the state records of NICs and aliases.

use opennebula_client::{NetworkId, SecurityGroupId};
use opennebula_runtime::vm::device::DeviceKind;
use tfplugin::{Attr, Model};

use super::super::lists::{Blocks, DeviceLists, Entries, Lists, Mark};
use crate::arguments::vm_spec::{AliasSpec, NicSpec};

#[derive(Clone, Default, Model)]
pub struct Nics {
    /// A network interface. NICs get their IDs in this order, and keep them when blocks move.
    #[block(exact, partial, on_change = Update)]
    pub nic: Attr<Vec<Nic>>,
    /// The NICs that came from its template.
    #[output]
    pub template_nic: Attr<Vec<ListedNic>>,
    /// The NICs that others attached, which are left alone.
    #[output]
    pub unmanaged_nic: Attr<Vec<ListedNic>>,
}

#[derive(Clone, Default, Model)]
pub struct Aliases {
    /// A further address on one of its NICs.
    #[block(exact, partial, on_change = Update)]
    pub nic_alias: Attr<Vec<Alias>>,
    /// The aliases that came from its template.
    #[output]
    pub template_nic_alias: Attr<Vec<ListedAlias>>,
    /// The aliases that others attached, which are left alone.
    #[output]
    pub unmanaged_nic_alias: Attr<Vec<ListedAlias>>,
}

#[derive(Clone, Default, Model)]
pub struct Nic {
    #[flatten]
    pub spec: NicSpec,
    #[flatten]
    pub held: HeldNic,
    #[flatten]
    mark: Mark,
}

#[derive(Clone, Default, Model)]
pub struct ListedNic {
    /// Its network.
    #[output(key = "NETWORK_ID")]
    network_id: Attr<NetworkId>,
    #[flatten]
    pub held: HeldNic,
}

#[derive(Clone, Default, Model)]
pub struct Alias {
    #[flatten]
    pub spec: AliasSpec,
    #[flatten]
    pub held: HeldAlias,
    #[flatten]
    mark: Mark,
}

#[derive(Clone, Default, Model)]
pub struct ListedAlias {
    /// Its network.
    #[output(key = "NETWORK_ID")]
    network_id: Attr<NetworkId>,
    /// Its network's name.
    #[output(key = "NETWORK")]
    network: Attr<String>,
    /// Its NIC's name.
    #[output(key = "PARENT")]
    parent: Attr<String>,
    #[flatten]
    pub held: HeldAlias,
}

#[derive(Clone, Default, Model)]
pub struct HeldNic {
    #[flatten]
    pub lease: HeldLease,
    /// Its network's name.
    #[output(key = "NETWORK")]
    network: Attr<String>,
    /// Its hardware model.
    #[output(key = "MODEL")]
    computed_model: Attr<String>,
    /// Its number of queues.
    #[output(key = "VIRTIO_QUEUES")]
    computed_virtio_queues: Attr<String>,
    /// Its host interface.
    #[output(key = "PHYDEV")]
    computed_physical_device: Attr<String>,
    /// How the guest gets its address.
    #[output(key = "METHOD")]
    computed_method: Attr<String>,
    /// The `nic_id` of each of its aliases, joined by commas.
    #[output(key = "ALIAS_IDS")]
    pub computed_alias_ids: Attr<String>,
}

#[derive(Clone, Default, Model)]
pub struct HeldAlias {
    #[flatten]
    pub lease: HeldLease,
    /// How the guest gets its address.
    #[output(key = "METHOD")]
    computed_method: Attr<String>,
    /// Its ID among its NIC's aliases.
    #[output(key = "ALIAS_ID")]
    computed_alias_id: Attr<u32>,
    /// Its network's name.
    #[output(key = "NETWORK")]
    computed_network: Attr<String>,
    /// Its network.
    #[output(key = "NETWORK_ID")]
    computed_network_id: Attr<NetworkId>,
    /// Its NIC's name.
    #[output(key = "PARENT")]
    computed_parent: Attr<String>,
    /// Its NIC's ID.
    #[output(key = "PARENT_ID")]
    computed_parent_id: Attr<u32>,
}

#[derive(Clone, Default, Model)]
pub struct HeldLease {
    /// Its ID within the VM. NICs and aliases share one sequence.
    #[output(key = "NIC_ID")]
    pub nic_id: Attr<u32>,
    /// Its name.
    #[output(key = "NAME")]
    computed_name: Attr<String>,
    /// Its IPv4 address.
    #[output(key = "IP")]
    pub computed_ip: Attr<String>,
    /// Its static IPv6 address.
    #[output(key = "IP6")]
    pub computed_ip6: Attr<String>,
    /// Its global IPv6 address.
    #[output(key = "IP6_GLOBAL")]
    pub computed_ip6_global: Attr<String>,
    /// Its unique local IPv6 address.
    #[output(key = "IP6_ULA")]
    pub computed_ip6_ula: Attr<String>,
    /// Its link-local IPv6 address.
    #[output(key = "IP6_LINK")]
    pub computed_ip6_link: Attr<String>,
    /// Its MAC address.
    #[output(key = "MAC")]
    computed_mac: Attr<String>,
    /// All its security groups, the network's included.
    #[output(key = "SECURITY_GROUPS")]
    computed_security_groups: Attr<Vec<SecurityGroupId>>,
    /// Its gateway.
    #[output(key = "GATEWAY")]
    computed_gateway: Attr<String>,
    /// Its DNS servers.
    #[output(key = "DNS")]
    computed_dns: Attr<String>,
}

impl DeviceLists for Nics {
    type Block = Nic;
    type Entry = ListedNic;

    const KIND: DeviceKind = DeviceKind::Nic;

    fn lists(&self) -> Lists<&Blocks<Self>, &Entries<Self>> {
        Lists {
            blocks: &self.nic,
            inherited: &self.template_nic,
            unmanaged: &self.unmanaged_nic,
        }
    }

    fn lists_mut(&mut self) -> Lists<&mut Blocks<Self>, &mut Entries<Self>> {
        Lists {
            blocks: &mut self.nic,
            inherited: &mut self.template_nic,
            unmanaged: &mut self.unmanaged_nic,
        }
    }
}

impl DeviceLists for Aliases {
    type Block = Alias;
    type Entry = ListedAlias;

    const KIND: DeviceKind = DeviceKind::Alias;

    fn lists(&self) -> Lists<&Blocks<Self>, &Entries<Self>> {
        Lists {
            blocks: &self.nic_alias,
            inherited: &self.template_nic_alias,
            unmanaged: &self.unmanaged_nic_alias,
        }
    }

    fn lists_mut(&mut self) -> Lists<&mut Blocks<Self>, &mut Entries<Self>> {
        Lists {
            blocks: &mut self.nic_alias,
            inherited: &mut self.template_nic_alias,
            unmanaged: &mut self.unmanaged_nic_alias,
        }
    }
}
