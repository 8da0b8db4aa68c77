//! What can be chosen about a sandbox.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

/// How to start a [`Sandbox`](crate::Sandbox).
#[derive(Clone, Debug)]
pub struct Options {
    /// The loopback port of the XML-RPC API; 0 picks a free one.
    pub port: u16,
    /// The loopback port of OneFlow; 0 picks a free one.
    pub flow_port: u16,
    /// The only path on which the XML-RPC API answers.
    pub rpc_path: String,
    /// The release to imitate.
    pub version: Version,
    /// How long each transient state lasts.
    pub delay: Duration,
    /// Exceptions to `delay`.
    pub delays: BTreeMap<DriverAction, Duration>,
    /// The driver actions that fail.
    pub failing: BTreeSet<DriverAction>,
    /// Gives OneFlow a fault of its older releases: it silently skips a network in
    /// `networks_values` unless `template_id` or `reserve_from` is the network's first key.
    pub flow_key_order_bug: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            port: 0,
            flow_port: 0,
            rpc_path: "/RPC2".into(),
            version: Version::default(),
            delay: Duration::from_millis(10),
            delays: BTreeMap::new(),
            failing: BTreeSet::new(),
            flow_key_order_bug: false,
        }
    }
}

/// A name that is not one of the choices.
#[derive(Debug, thiserror::Error)]
#[error("unknown name {name:?}; choose from {choices}")]
pub struct UnknownName {
    name: String,
    choices: String,
}

macro_rules! named {
    ($(#[$meta:meta])* $type:ident { $($(#[$variant_meta:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum $type {
            $($(#[$variant_meta])* $variant,)*
        }

        impl $type {
            /// Every choice.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name that [`FromStr`] accepts.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.name())
            }
        }

        impl FromStr for $type {
            type Err = UnknownName;

            fn from_str(name: &str) -> Result<Self, UnknownName> {
                Self::ALL.iter().copied().find(|choice| choice.name() == name).ok_or_else(|| {
                    UnknownName { name: name.into(), choices: [$($name),*].join(", ") }
                })
            }
        }
    };
}

named! {
    /// A release of OpenNebula.
    #[derive(Default)]
    Version {
        /// OpenNebula 6.10.
        V6_10 = "6.10",
        /// OpenNebula 7.4.
        #[default]
        V7_4 = "7.4",
    }
}

named! {
    /// A server that passes writes on, and answers reads from a copy that is behind.
    Replica {
        /// A follower in a highly available zone. All but its ACL rules are behind.
        Follower = "follower",
        /// A federation's slave. Its users, groups, VDCs and marketplaces are behind, and its ACL rules a second more.
        Slave = "slave",
    }
}

named! {
    /// Work that OpenNebula does after it has answered a call. Each can be slowed or made to fail.
    DriverAction {
        /// The scheduler's placement of a pending VM. While it fails, VMs stay pending.
        Schedule = "schedule",
        /// Copying a VM's disks to its host.
        Prolog = "prolog",
        /// Booting a VM, also when it is resumed.
        Deploy = "deploy",
        /// A graceful poweroff, undeploy or terminate.
        Shutdown = "shutdown",
        /// A hard poweroff, undeploy or terminate.
        Cancel = "cancel",
        /// Saving a VM's memory, to suspend or stop it.
        Save = "save",
        /// Moving a VM to another host.
        Migrate = "migrate",
        /// Removing a VM's disks from its host.
        Epilog = "epilog",
        /// Attaching a disk.
        AttachDisk = "attach-disk",
        /// Detaching a disk.
        DetachDisk = "detach-disk",
        /// Growing a disk.
        ResizeDisk = "resize-disk",
        /// Attaching a NIC.
        AttachNic = "attach-nic",
        /// Detaching a NIC.
        DetachNic = "detach-nic",
        /// Changing a NIC of a running VM.
        UpdateNic = "update-nic",
        /// Changing the CPU or memory of a running VM.
        Resize = "resize",
        /// Rewriting the context of a running VM.
        UpdateConf = "update-conf",
        /// Taking, reverting or deleting a snapshot of a VM, a disk or an image.
        Snapshot = "snapshot",
        /// Backing up a VM.
        Backup = "backup",
        /// Creating, copying or cloning an image.
        CreateImage = "create-image",
        /// Deleting an image.
        DeleteImage = "delete-image",
        /// Creating a network.
        CreateNetwork = "create-network",
        /// Deleting a network.
        DeleteNetwork = "delete-network",
        /// A running guest's consent to give up a disk or a NIC. One that is off is not asked.
        Unplug = "unplug",
        /// Giving a running VM the rules of a security group.
        UpdateSg = "update-sg",
        /// A guest's own start, which takes no time unless it is slowed. While it lasts or fails, the
        /// guest is deaf: it ignores the power button and unplugs, and reports nothing.
        GuestBoot = "guest-boot",
        /// A host's wait for a deaf guest to shut down, after which it cuts the power and reports success.
        ShutdownTimeout = "shutdown-timeout",
        /// Making the context CD for a boot. Its failure leaves no ERROR.
        MakeContext = "make-context",
        /// Noticing that a guest has powered itself off.
        MonitorVm = "monitor-vm",
        /// Measuring a new datastore, which has no space until then.
        MonitorDatastore = "monitor-datastore",
        /// Finding the file or URL of a new image. While it fails, the call itself is refused.
        FindImage = "find-image",
        /// Overwriting a VM's disks with a backup, or making the template of a restore into new images.
        Restore = "restore",
        /// Handing a command to a guest's agent.
        Exec = "exec",
        /// That command itself. While it fails, it ends with status 1.
        GuestCommand = "guest-command",
        /// Going on with a network's change to its next VM, or to its end. It takes no time unless it is slowed.
        NetworkTurn = "network-turn",
        /// Finding room for a VM in one of the scheduler's rounds. While it fails, the rounds are full.
        Dispatch = "dispatch",
    }
}
