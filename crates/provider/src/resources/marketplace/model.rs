//! The arguments of a marketplace.

use std::collections::BTreeSet;

use opennebula_client::check_name;
use tfplugin::{Attr, Model};

use crate::arguments::{Access, CustomSections, Identity, Tags};
use crate::framework::checks;

/// A catalogue of appliances. Give it one of the blocks that say where they are kept.
#[derive(Clone, Default, Model)]
pub struct Marketplace {
    #[flatten]
    pub identity: Identity,
    /// Its name.
    #[arg(required, check = check_name, on_change = Update)]
    pub name: Attr<String>,
    /// Free text.
    #[arg(key = "DESCRIPTION", on_change = Update)]
    pub description: Attr<String>,
    /// Switches it off. The server then deletes its appliances, and enabling it does not bring
    /// back those that you published.
    #[arg(default = false, on_change = Update)]
    pub disabled: Attr<bool>,
    /// Keeps appliances on a web server.
    #[block(set, conflicts_with(s3, one, lxc, turnkey, dockerhub), on_change = Update)]
    pub http: Attr<Vec<Http>>,
    /// Keeps appliances in an S3 bucket. A new marketplace needs the access key, `bucket` and
    /// `region`; an imported one keeps those that are left out.
    #[block(set, conflicts_with(one, lxc, turnkey, dockerhub), on_change = Update)]
    pub s3: Attr<Vec<S3>>,
    /// Lists OpenNebula's public appliances.
    #[block(set, conflicts_with(lxc, turnkey, dockerhub), on_change = Update)]
    pub one: Attr<Vec<One>>,
    /// Lists the images of the Linux Containers project.
    #[block(set, conflicts_with(turnkey, dockerhub), on_change = Update)]
    pub lxc: Attr<Vec<Lxc>>,
    /// Lists TurnKey Linux's images. Only for a marketplace that exists: OpenNebula 6.10 and later
    /// cannot make one.
    #[block(set, conflicts_with(dockerhub), on_change = Replace)]
    pub turnkey: Attr<Vec<Containers>>,
    /// Lists Docker Hub's images. Only for a marketplace that exists, likewise.
    #[arg(on_change = Replace)]
    pub dockerhub: Attr<bool>,
    #[flatten]
    pub access: Access,
    #[flatten]
    pub tags: Tags,
    #[flatten]
    pub sections: CustomSections,
}

#[derive(Clone, Default, Model)]
pub struct Http {
    /// The address that the web server offers `path` at.
    #[arg(required, key = "BASE_URL", on_change = Update)]
    pub endpoint_url: Attr<String>,
    /// The directory that appliances are written to.
    #[arg(required, key = "PUBLIC_DIR", on_change = Update)]
    pub path: Attr<String>,
    /// The hosts that have that directory. Unset, the front-end has it.
    #[arg(check = checks::word, key = "BRIDGE_LIST", on_change = Update)]
    pub storage_bridge_list: Attr<BTreeSet<String>>,
}

#[derive(Clone, Default, Model)]
pub struct S3 {
    /// The kind of service. Unset, it is `minio` with an `endpoint_url`, and `aws` without.
    #[arg(server_default, one_of = &["aws", "minio", "ceph"], on_change = Update)]
    pub r#type: Attr<String>,
    /// The address of a service other than AWS.
    #[arg(key = "ENDPOINT", on_change = Update)]
    pub endpoint_url: Attr<String>,
    /// The ID of the access key.
    #[arg(needed, key = "ACCESS_KEY_ID", on_change = Update)]
    pub access_key_id: Attr<String>,
    /// The access key's secret.
    #[arg(sensitive, needed, key = "SECRET_ACCESS_KEY", on_change = Update)]
    pub secret_access_key: Attr<String>,
    /// The bucket.
    #[arg(needed, key = "BUCKET", on_change = Update)]
    pub bucket: Attr<String>,
    /// The bucket's region.
    #[arg(needed, key = "REGION", on_change = Update)]
    pub region: Attr<String>,
    /// The most that it may hold, in MB.
    #[arg(default = 1_048_576, sticky, key = "TOTAL_MB", on_change = Update)]
    pub total_size: Attr<i64>,
    /// The size of each part of an upload, in MB.
    #[arg(default = 100, sticky, key = "READ_LENGTH", on_change = Update)]
    pub read_block_length: Attr<i64>,
}

#[derive(Clone, Default, Model)]
pub struct One {
    /// The address of a mirror.
    #[arg(key = "ENDPOINT", on_change = Update)]
    pub endpoint_url: Attr<String>,
}

/// How a container image becomes a disk.
#[derive(Clone, Default, Model)]
pub struct Containers {
    /// The address of a mirror.
    #[arg(key = "ENDPOINT", on_change = Update)]
    pub endpoint_url: Attr<String>,
    /// The size of each root disk, in MB.
    #[arg(key = "IMAGE_SIZE_MB", on_change = Update)]
    pub roofs_image_size: Attr<i64>,
    /// The file system on it.
    #[arg(key = "FILESYSTEM", on_change = Update)]
    pub filesystem: Attr<String>,
    /// Its format, such as `qcow2`.
    #[arg(key = "FORMAT", on_change = Update)]
    pub image_block_file_format: Attr<String>,
    /// Lists only the images that support contextualization.
    #[arg(key = "SKIP_UNTESTED", on_change = Update)]
    pub skip_untested: Attr<bool>,
}

#[derive(Clone, Default, Model)]
pub struct Lxc {
    #[flatten]
    pub containers: Containers,
    /// The CPU in each appliance's template.
    #[arg(key = "CPU", on_change = Update)]
    pub cpu: Attr<i64>,
    /// The virtual CPUs in it.
    #[arg(key = "VCPU", on_change = Update)]
    pub vcpu: Attr<i64>,
    /// The memory in it, in MB.
    #[arg(key = "MEMORY", on_change = Update)]
    pub memory: Attr<i64>,
    /// Whether the containers are privileged.
    #[arg(key = "PRIVILEGED", on_change = Update)]
    pub privileged: Attr<bool>,
}
