//! The builder's arguments, as they are written. The comments are their reference.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cloud::Connection;
use crate::lookup::Criteria;
use crate::ssh;

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    #[serde(flatten)]
    pub connection: Connection,
    #[serde(flatten)]
    pub machine: Machine,
    #[serde(flatten)]
    pub output: Output,
    #[serde(flatten)]
    pub ssh: ssh::Config,
    #[serde(flatten)]
    pub unsupported: Unsupported,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Machine {
    /// The image to start from. A persistent one is copied first.
    pub source_image: Option<Criteria>,
    /// The VM template to start from. With `source_image` too, that takes the place of its first disk.
    pub source_template: Option<Criteria>,
    /// The VM's name. The default is `packer-` and a random part.
    pub vm_name: Option<String>,
    /// Its share of the host's CPUs. The default is the template's, or 1.
    pub cpu: f64,
    /// Its number of virtual CPUs. The default is the template's, or 2.
    pub vcpu: u32,
    /// Its memory in MB. The default is the template's, or 2048.
    pub memory: u32,
    /// The size in MB to grow its first disk to.
    pub disk_size: u32,
    /// A further disk.
    pub disk: Vec<Disk>,
    /// A NIC, on the network that the block's filter finds. These replace the template's. A VM that would
    /// have none goes on the only network that the user can see, if there is just one.
    pub network: Vec<Network>,
    /// Context variables, over the template's. The server expands `$NAME` in them, so give a script as
    /// `START_SCRIPT_BASE64`.
    pub context: BTreeMap<String, String>,
    /// Any other attributes, in OpenNebula's syntax, such as `OS = [ FIRMWARE = "UEFI" ]`. The new template
    /// gets them too.
    pub vm_attributes: Option<String>,
    /// What to wait for before provisioning: `"running"`, which is the default, `"ready"` for the guest's
    /// report through OneGate, or `"poweroff"` for a guest that sets itself up and shuts down.
    pub wait_for: Option<String>,
    /// How long that may take. The default is `"20m"`.
    pub boot_timeout: Option<String>,
    /// A command that shuts the guest down. The default is to press its power button, which is quicker:
    /// OpenNebula can take over a minute to notice a guest that went off by itself.
    pub shutdown_command: Option<String>,
    /// How long shutting down may take. The default is `"2m50s"`, since after 3 minutes a stock host cuts
    /// the power and reports success. With `shutdown_command` it is `"5m"`.
    pub shutdown_timeout: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Disk {
    /// The image that it starts as. Without one, it is empty.
    pub source_image: Option<Criteria>,
    /// Its size in MB. Required for an empty disk.
    pub size: Option<u32>,
    /// The name of the image that it is saved as. The default is the build's `image_name`, `-disk-` and its
    /// place among the VM's disks, from 0.
    pub image_name: Option<String>,
    /// Uses the disk during the build only.
    pub skip_create_image: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Network {
    #[serde(flatten)]
    pub criteria: Criteria,
    /// The address to lease. The default is a free one.
    pub ip: Option<String>,
    /// The NIC's model, such as `virtio`.
    pub model: Option<String>,
    /// The IDs of security groups, beside the network's own.
    pub security_groups: Vec<u32>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Output {
    /// The name of the image that the first disk is saved as. Required, unless `skip_create_image` is set.
    pub image_name: Option<String>,
    /// Also makes a VM template of this name, with the new images as its disks. It is a copy of
    /// `source_template`, or else has the VM's size and networks. It gets nothing of `context`.
    pub template_name: Option<String>,
    /// The datastore for the images. The default is that of each disk's source.
    pub datastore_id: Option<u32>,
    /// Free text for the images and the template.
    pub description: Option<String>,
    /// Their attributes, by which filters find them.
    pub tags: BTreeMap<String, String>,
    /// The name of their group.
    pub group: Option<String>,
    /// What their owner, their group and others may do, as three digits such as `"640"`.
    pub permissions: Option<String>,
    /// Runs the provisioners, and saves nothing.
    pub skip_create_image: bool,
    /// How long copying or saving one disk may take. The default is `"1h"`.
    pub save_timeout: Option<String>,
}

/// What other builders take. Left out of the spec, Packer would refuse it without saying why.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Unsupported {
    pub iso_url: Option<String>,
    pub iso_urls: Option<Vec<String>>,
    pub iso_checksum: Option<String>,
    pub boot_command: Option<Vec<String>>,
    pub boot_wait: Option<String>,
    pub http_directory: Option<String>,
    pub winrm_username: Option<String>,
    pub winrm_password: Option<String>,
    pub winrm_port: Option<u32>,
    pub winrm_timeout: Option<String>,
    pub winrm_use_ssl: Option<bool>,
    pub winrm_insecure: Option<bool>,
}
