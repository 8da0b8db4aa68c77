//! What a disk, a NIC and an alias are asked to be.

use opennebula_client::{ImageId, NetworkId, SecurityGroupId};
use opennebula_runtime::text::same_ip;
use tfplugin::{Attr, Diagnostic, Diagnostics, Model, Path};

use crate::framework::{Pairs, checks, codec};

#[derive(Clone, Default, Model)]
pub struct DiskSpec {
    /// The image to attach. Without one, the disk is volatile: it starts empty and goes with the VM.
    #[arg(conflicts_with(volatile_type, volatile_format), key = "IMAGE_ID", on_change = Reattach)]
    pub image_id: Attr<ImageId>,
    /// The image to attach, by name: one's own, or else the only one of that name that can be seen.
    /// In a template, it is the image of whoever instantiates it, unless `image_owner` is set.
    #[arg(conflicts_with(volatile_type, volatile_format), key = "IMAGE", on_change = Reattach)]
    pub image: Attr<String>,
    /// The user who owns the image that `image` names.
    #[arg(key = "IMAGE_UNAME", on_change = Reattach)]
    pub image_owner: Attr<String>,
    /// Its size in MB. A disk grows in place, and never shrinks.
    #[arg(at_least = 1, key = "SIZE", on_change = Update)]
    pub size: Attr<i64>,
    /// What a volatile disk is for. It needs `size`.
    #[arg(ignore_case, one_of = &["swap", "fs"], key = "TYPE", on_change = Reattach)]
    pub volatile_type: Attr<String>,
    /// The format of a volatile disk.
    #[arg(one_of = &["raw", "qcow2"], overridden = "A swap disk is always raw.", key = "FORMAT", on_change = Reattach)]
    pub volatile_format: Attr<String>,
    /// The file system to make on a volatile disk, such as `ext4`.
    #[arg(conflicts_with(image_id, image), key = "FS", on_change = Reattach)]
    pub filesystem: Attr<String>,
    /// The device in the guest, such as `vdb`.
    #[arg(key = "TARGET", on_change = Reattach)]
    pub target: Attr<String>,
    /// The bus: `vd`, `sd` or `hd`.
    #[arg(key = "DEV_PREFIX", on_change = Reattach)]
    pub dev_prefix: Attr<String>,
    /// The driver to ask for. The server replaces it with the disk's format, so it never detaches a disk.
    #[arg(overridden = "A disk's driver is always its format. Remove `driver`, or set the image's `format`.", key = "DRIVER", on_change = Update)]
    pub driver: Attr<String>,
    /// The cache mode, such as `none` or `writeback`.
    #[arg(key = "CACHE", on_change = Reattach)]
    pub cache: Attr<String>,
    /// The I/O policy, such as `native` or `threads`.
    #[arg(key = "IO", on_change = Reattach)]
    pub io: Attr<String>,
    /// What trim commands do: `unmap` or `ignore`.
    #[arg(key = "DISCARD", on_change = Reattach)]
    pub discard: Attr<String>,
    /// The most bytes a second that it may read and write together. By default, only administrators may set it.
    #[arg(at_least = 1, key = "TOTAL_BYTES_SEC", on_change = Reattach)]
    pub total_bytes_sec: Attr<i64>,
    /// The most bytes a second that it may read. By default, only administrators may set it.
    #[arg(at_least = 1, key = "READ_BYTES_SEC", on_change = Reattach)]
    pub read_bytes_sec: Attr<i64>,
    /// The most bytes a second that it may write. By default, only administrators may set it.
    #[arg(at_least = 1, key = "WRITE_BYTES_SEC", on_change = Reattach)]
    pub write_bytes_sec: Attr<i64>,
    /// The most requests a second that it may read and write together. By default, only administrators may set it.
    #[arg(at_least = 1, key = "TOTAL_IOPS_SEC", on_change = Reattach)]
    pub total_iops_sec: Attr<i64>,
    /// The most requests a second that it may read. By default, only administrators may set it.
    #[arg(at_least = 1, key = "READ_IOPS_SEC", on_change = Reattach)]
    pub read_iops_sec: Attr<i64>,
    /// The most requests a second that it may write. By default, only administrators may set it.
    #[arg(at_least = 1, key = "WRITE_IOPS_SEC", on_change = Reattach)]
    pub write_iops_sec: Attr<i64>,
    /// Any other attributes of the disk.
    #[arg(check_keys = other_key::<Self>, key = "*", on_change = Reattach)]
    pub attributes: Attr<Pairs>,
}

impl DiskSpec {
    pub fn validate(&self, path: &Path, diagnostics: &mut Diagnostics) {
        if self.volatile_type.is_set() && self.size.is_unset() {
            diagnostics.push(Diagnostic::invalid(
                path.attribute("size"),
                "A volatile disk needs a size.",
            ));
        }
    }

    /// Whether it asks for no disk at all, as `disk {}` does.
    pub fn is_blank(&self) -> bool {
        !self.has_image() && self.volatile_type.is_unset() && self.size.is_unset()
    }

    pub fn has_image(&self) -> bool {
        !self.image_id.is_unset() || !self.image.is_unset()
    }
}

/// A key of `attributes`, which is for what has no argument.
fn other_key<M: Model>(key: &str) -> Result<(), String> {
    match codec::arguments(M::schema()).find(|(taken, _)| taken.eq_ignore_ascii_case(key)) {
        // `attributes` was the way to name a network before there was an argument for it.
        Some(("NETWORK", _)) => Ok(()),
        Some((_, member)) => Err(format!("Use the argument `{}` for it.", member.name)),
        None => checks::tag_key(key),
    }
}

/// What NICs and aliases share.
#[derive(Clone, Default, Model)]
pub struct LeaseSpec {
    /// The network to lease an address from.
    #[arg(key = "NETWORK_ID", on_change = Reattach)]
    pub network_id: Attr<NetworkId>,
    /// Its name, which an alias's `parent` refers to. Unset, the server names it `NIC0` and so on.
    #[arg(overridden = "The server keeps names such as NIC0 for the NIC with that ID.", key = "NAME", on_change = Reattach)]
    pub name: Attr<String>,
    /// The IPv4 address to lease.
    #[arg(check = checks::ip4, key = "IP", on_change = Reattach)]
    pub ip: Attr<String>,
    /// The IPv6 address to lease from a static range.
    #[arg(check = checks::ip6, same = same_ip, key = "IP6", on_change = Reattach)]
    pub ip6: Attr<String>,
    /// The global IPv6 address to lease.
    #[arg(check = checks::ip6, same = same_ip, overridden = FROM_MAC, key = "IP6_GLOBAL", on_change = Reattach)]
    pub ip6_global: Attr<String>,
    /// The unique local IPv6 address to lease.
    #[arg(check = checks::ip6, same = same_ip, overridden = FROM_MAC, key = "IP6_ULA", on_change = Reattach)]
    pub ip6_ula: Attr<String>,
    /// The link-local IPv6 address.
    #[arg(check = checks::ip6, same = same_ip, overridden = FROM_MAC, key = "IP6_LINK", on_change = Reattach)]
    pub ip6_link: Attr<String>,
    /// The MAC address to lease. By default, only administrators may set it.
    #[arg(ignore_case, check = checks::mac, key = "MAC", on_change = Reattach)]
    pub mac: Attr<String>,
    /// Security groups, beside those of the network. Any that others add to a VM's NIC are left alone.
    #[arg(key = "SECURITY_GROUPS", on_change = Update)]
    pub security_groups: Attr<Vec<SecurityGroupId>>,
    /// The gateway for the guest, in place of the network's.
    #[arg(key = "GATEWAY", on_change = Reattach)]
    pub gateway: Attr<String>,
    /// The DNS servers for the guest, in place of the network's.
    #[arg(key = "DNS", on_change = Reattach)]
    pub dns: Attr<String>,
    /// The netmask for the guest, in place of the network's.
    #[arg(key = "NETWORK_MASK", on_change = Reattach)]
    pub network_mask: Attr<String>,
    /// Static routes for the guest, such as `"10.0.0.0/8 via 192.0.2.1"`, joined by commas.
    #[arg(since = (7, 0, 0), key = "ROUTES", on_change = Reattach)]
    pub routes: Attr<String>,
}

const FROM_MAC: &str =
    "The server derives this address from the range's prefix and the MAC address.";

#[derive(Clone, Default, Model)]
pub struct NicSpec {
    #[flatten]
    pub lease: LeaseSpec,
    /// The network by name, in place of `network_id`: one's own, or else the only one of that name that can be seen.
    /// In a template, it is the network of whoever instantiates it, unless `attributes` has `NETWORK_UNAME`.
    #[arg(uncomputed, key = "NETWORK", on_change = Reattach)]
    pub network_name: Attr<String>,
    /// The hardware that the guest sees, such as `virtio`.
    #[arg(key = "MODEL", on_change = Reattach)]
    pub model: Attr<String>,
    /// How many queues a virtio NIC has, or `auto`.
    #[arg(key = "VIRTIO_QUEUES", on_change = Reattach)]
    pub virtio_queues: Attr<String>,
    /// The host interface, if the network names none.
    #[arg(overridden = "The network's own interface wins.", key = "PHYDEV", on_change = Reattach)]
    pub physical_device: Attr<String>,
    /// How the guest gets its address: `static`, `dhcp` or `skip`.
    #[arg(key = "METHOD", on_change = Reattach)]
    pub method: Attr<String>,
    /// Lets the scheduler choose the network. Such a NIC cannot be added to a VM that exists.
    #[arg(key = "NETWORK_MODE=auto", on_change = Reattach)]
    pub network_mode_auto: Attr<bool>,
    /// An expression that the scheduler's choice of network must meet.
    #[arg(key = "SCHED_REQUIREMENTS", on_change = Reattach)]
    pub sched_requirements: Attr<String>,
    /// An expression that ranks the networks for the scheduler.
    #[arg(key = "SCHED_RANK", on_change = Reattach)]
    pub sched_rank: Attr<String>,
    /// The average rate of inbound traffic, in kB a second. By default, only administrators may set it.
    #[arg(at_least = 1, key = "INBOUND_AVG_BW", on_change = Update)]
    pub inbound_avg_bw: Attr<i64>,
    /// The peak rate of inbound traffic, in kB a second. By default, only administrators may set it.
    #[arg(at_least = 1, key = "INBOUND_PEAK_BW", on_change = Update)]
    pub inbound_peak_bw: Attr<i64>,
    /// The largest burst of inbound traffic, in kB. By default, only administrators may set it.
    #[arg(at_least = 1, key = "INBOUND_PEAK_KB", on_change = Update)]
    pub inbound_peak_kb: Attr<i64>,
    /// The average rate of outbound traffic, in kB a second. By default, only administrators may set it.
    #[arg(at_least = 1, key = "OUTBOUND_AVG_BW", on_change = Update)]
    pub outbound_avg_bw: Attr<i64>,
    /// The peak rate of outbound traffic, in kB a second. By default, only administrators may set it.
    #[arg(at_least = 1, key = "OUTBOUND_PEAK_BW", on_change = Update)]
    pub outbound_peak_bw: Attr<i64>,
    /// The largest burst of outbound traffic, in kB. By default, only administrators may set it.
    #[arg(at_least = 1, key = "OUTBOUND_PEAK_KB", on_change = Update)]
    pub outbound_peak_kb: Attr<i64>,
    /// Any other attributes of the NIC.
    #[arg(check_keys = other_key::<Self>, key = "*", on_change = Reattach)]
    pub attributes: Attr<Pairs>,
}

impl NicSpec {
    pub fn validate(&self, path: &Path, diagnostics: &mut Diagnostics) {
        if self.network_mode_auto.is_true() && self.lease.network_id.is_set() {
            let detail = "Set either `network_id` or `network_mode_auto`, not both.";
            diagnostics.push(Diagnostic::invalid(path.attribute("network_id"), detail));
        }
        if self.network_mode_auto.is_true() && self.network_name.is_set() {
            let detail = "Set either `network_name` or `network_mode_auto`, not both.";
            diagnostics.push(Diagnostic::invalid(path.attribute("network_name"), detail));
        }
    }
}

#[derive(Clone, Default, Model)]
pub struct AliasSpec {
    /// The name of the NIC that gets this further address.
    #[arg(required, key = "PARENT", on_change = Reattach)]
    pub parent: Attr<String>,
    /// The name of the network, in place of `network_id`.
    #[arg(key = "NETWORK", on_change = Reattach)]
    pub network: Attr<String>,
    #[flatten]
    pub lease: LeaseSpec,
}
