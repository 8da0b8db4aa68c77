//! The sections that describe the machine, which `one.vm.updateconf` changes.

use opennebula_client::{Template, Vector, VmGroupId, check_key};
use tfplugin::{Attr, Diagnostic, Diagnostics, Model};

use super::context;
use super::options::{Backup, Features, Input, Video};
use crate::framework::{Pairs, checks, restore_default};
use opennebula_runtime::secret::answers_password_input;

#[derive(Clone, Default, PartialEq, Model)]
pub struct VmSections {
    /// Variables for the guest's contextualisation. A VM's are laid over its template's.
    ///
    /// The server expands `$NAME` and the like when it makes or reconfigures a VM, so put scripts
    /// in `START_SCRIPT_BASE64`.
    #[arg(check_keys = check_key, rewritten = context::is_rewritten, key = "CONTEXT", on_change = Update)]
    pub context: Attr<Pairs>,
    /// Context variables that reach the server and never the plan or the state. Imports and data sources
    /// leave them out too.
    #[arg(write_only, check_keys = check_key, on_change = Update)]
    pub context_wo: Attr<Pairs>,
    /// Change this number to send `context_wo` again.
    #[arg(at_least = 1, on_change = Update)]
    pub context_wo_version: Attr<i64>,
    /// How it boots. A running VM sees a change when it is next powered on.
    #[block(max_items = 1, key = "OS", on_change = Update)]
    pub os: Attr<Vec<Os>>,
    /// Its console. A running VM sees a change when it is next powered on.
    #[block(max_items = 1, key = "GRAPHICS", on_change = Update)]
    pub graphics: Attr<Vec<Graphics>>,
    /// The CPU that the guest sees. A running VM sees a change when it is next powered on.
    #[block(max_items = 1, key = "CPU_MODEL", on_change = Update)]
    pub cpumodel: Attr<Vec<CpuModel>>,
    /// Data for the hypervisor, passed as it is. A running VM sees a change when it is next powered on.
    #[block(max_items = 1, key = "RAW", on_change = Update)]
    pub raw: Attr<Vec<Raw>>,
    /// The hypervisor's features. A running VM sees a change when it is next powered on.
    #[block(set, key = "FEATURES", on_change = Update)]
    pub features: Attr<Vec<Features>>,
    /// Its pointing device. A running VM sees a change when it is next powered on.
    #[block(max_items = 1, key = "INPUT", on_change = Update)]
    pub input: Attr<Vec<Input>>,
    /// Its video adapter. A running VM sees a change when it is next powered on.
    #[block(max_items = 1, key = "VIDEO", on_change = Update)]
    pub video: Attr<Vec<Video>>,
    /// How its backups are made. A backup job or a scheduled action says when.
    #[block(max_items = 1, key = "BACKUP_CONFIG", on_change = Update)]
    pub backup: Attr<Vec<Backup>>,
}

impl VmSections {
    pub fn validate(&self, diagnostics: &mut Diagnostics) {
        if self.features.items().len() > 1 {
            diagnostics.push(Diagnostic::invalid(
                "features",
                "The server reads only one such block. Merge them.",
            ));
        }
        self.validate_secrets(diagnostics);
    }

    /// In the plan of a VM that exists, keeps its UUID and its console's port although their lines are deleted.
    pub fn keep_identity(&mut self, config: &Self, prior: &Self) {
        if let ([os], [config], [prior]) =
            (self.os.items_mut(), config.os.items(), prior.os.items())
        {
            restore_default(&config.uuid, &mut os.uuid, prior.uuid.text());
        }
        if let ([graphics], [config], [prior]) = (
            self.graphics.items_mut(),
            config.graphics.items(),
            prior.graphics.items(),
        ) {
            restore_default(&config.port, &mut graphics.port, prior.port.text());
        }
    }

    /// Leaves out of an import the secrets, and the blocks that no configuration could repeat.
    /// `asker` is the template that has its `USER_INPUTS`.
    pub fn forget_unwritable(&mut self, asker: &Template) {
        if let Attr::Set(context) = &mut self.context {
            let mut held = Vector::new("CONTEXT");
            held.extend(context.iter());
            context.retain(|key, value| {
                !Self::is_secret(&held, key)
                    && checks::is_importable(key, value)
                    && !answers_password_input(asker, key, value)
            });
        }
        if self
            .os
            .items()
            .iter()
            .any(|os| os.arch.is_unset() && os.boot.is_unset())
        {
            self.os = Attr::Unset;
        }
        // The server adds the path that it copies a kernel or ramdisk image to.
        for os in self.os.items_mut() {
            if os.kernel_ds.is_set() {
                os.kernel = Attr::Unset;
            }
            if os.initrd_ds.is_set() {
                os.initrd = Attr::Unset;
            }
        }
        if self.raw.items().iter().any(|raw| !raw.is_writable()) {
            self.raw = Attr::Unset;
        }
    }
}

#[derive(Clone, Default, PartialEq, Model)]
pub struct Os {
    /// The architecture, such as `x86_64`.
    #[arg(required, key = "ARCH", on_change = Update)]
    pub arch: Attr<String>,
    /// The devices to boot from, such as `"disk0,nic0"`, or `""`. A number is a device's ID; once a
    /// VM has no device with that ID, it is the position of a block.
    #[arg(required, ignore_case, key = "BOOT", on_change = Update)]
    pub boot: Attr<String>,
    /// The machine type, such as `q35`.
    #[arg(was_computed, key = "MACHINE", on_change = Update)]
    pub machine: Attr<String>,
    /// `BIOS`, or the path of a UEFI firmware on the host.
    #[arg(key = "FIRMWARE", on_change = Update)]
    pub firmware: Attr<String>,
    /// Turns Secure Boot on.
    #[arg(create_only, key = "FIRMWARE_SECURE", on_change = Update)]
    pub firmware_secure: Attr<bool>,
    /// The path of a boot loader on the host.
    #[arg(key = "BOOTLOADER", on_change = Update)]
    pub bootloader: Attr<String>,
    /// The path of a kernel on the host.
    #[arg(was_computed, conflicts_with(kernel_ds), key = "KERNEL", on_change = Update)]
    pub kernel: Attr<String>,
    /// A kernel image, such as `$FILE[IMAGE_ID=7]`.
    #[arg(create_only, key = "KERNEL_DS", on_change = Update)]
    pub kernel_ds: Attr<String>,
    /// The kernel's command line.
    #[arg(key = "KERNEL_CMD", on_change = Update)]
    pub kernel_cmd: Attr<String>,
    /// The path of an initial RAM disk on the host.
    #[arg(was_computed, conflicts_with(initrd_ds), key = "INITRD", on_change = Update)]
    pub initrd: Attr<String>,
    /// A RAM disk image, such as `$FILE[IMAGE_ID=8]`.
    #[arg(create_only, key = "INITRD_DS", on_change = Update)]
    pub initrd_ds: Attr<String>,
    /// The device of the root file system.
    #[arg(key = "ROOT", on_change = Update)]
    pub root: Attr<String>,
    /// The bus of `sd` disks: `scsi` or `sata`.
    #[arg(key = "SD_DISK_BUS", on_change = Update)]
    pub sd_disk_bus: Attr<String>,
    /// The machine's UUID.
    #[arg(server_default, key = "UUID", on_change = Update)]
    pub uuid: Attr<String>,
}

#[derive(Clone, Default, PartialEq, Model)]
pub struct Graphics {
    /// The protocol, such as `VNC` or `SPICE`.
    #[arg(required, ignore_case, key = "TYPE", on_change = Update)]
    pub r#type: Attr<String>,
    /// The host's address to listen on.
    #[arg(required, key = "LISTEN", on_change = Update)]
    pub listen: Attr<String>,
    /// The port to listen on.
    #[arg(create_only, server_default, check = checks::whole_number, key = "PORT", on_change = Update)]
    pub port: Attr<String>,
    /// The keyboard layout.
    #[arg(default = "en-us", key = "KEYMAP", on_change = Update)]
    pub keymap: Attr<String>,
    /// The console's password.
    #[arg(sensitive, conflicts_with(random_passwd), overridden = "A VNC password is cut to 8 characters, and a SPICE password to 59.", key = "PASSWD", on_change = Update)]
    pub passwd: Attr<String>,
    /// The console's password, kept out of the plan and the state.
    #[arg(write_only, conflicts_with(passwd, random_passwd), on_change = Update)]
    pub password_wo: Attr<String>,
    /// Change this number to send `password_wo` again.
    #[arg(at_least = 1, on_change = Update)]
    pub password_wo_version: Attr<i64>,
    /// Lets the server make up a password.
    #[arg(key = "RANDOM_PASSWD", on_change = Update)]
    pub random_passwd: Attr<bool>,
}

#[derive(Clone, Default, PartialEq, Model)]
pub struct CpuModel {
    /// The model, such as `host-passthrough`.
    #[arg(required, key = "MODEL", on_change = Update)]
    pub model: Attr<String>,
}

#[derive(Clone, Default, PartialEq, Model)]
pub struct Raw {
    /// The hypervisor that it is for.
    #[arg(required, ignore_case, one_of = HYPERVISORS, key = "TYPE", on_change = Update)]
    pub r#type: Attr<String>,
    /// The data: for KVM, libvirt XML.
    #[arg(required, key = "DATA", on_change = Update)]
    pub data: Attr<String>,
    /// Whether the server checks the data against libvirt's schema.
    #[arg(default = true, key = "VALIDATE", on_change = Update)]
    pub validate: Attr<bool>,
}

const HYPERVISORS: &[&str] = &["kvm", "lxc", "lxd", "vmware"];

impl Raw {
    fn is_writable(&self) -> bool {
        HYPERVISORS.contains(&self.r#type.text().to_lowercase().as_str())
    }
}

#[derive(Clone, Default, PartialEq, Model)]
pub struct VmGroup {
    /// The VM group.
    #[arg(required, key = "VMGROUP_ID", on_change = Update)]
    pub vmgroup_id: Attr<VmGroupId>,
    /// The name of a role in it.
    #[arg(required, key = "ROLE", on_change = Update)]
    pub role: Attr<String>,
}
