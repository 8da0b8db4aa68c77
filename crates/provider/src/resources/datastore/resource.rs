//! The calls that manage a datastore.

use opennebula_client::{DatastoreId, Object, Template, kind};
use opennebula_runtime::create;
use opennebula_runtime::text::listed;
use tfplugin::{Attr, Diagnostic, Diagnostics, Plan};

use super::Datastore;
use super::model::{Ceph, Drivers, TYPES};
use crate::arguments::clusters;
use crate::framework::{
    Context, Failure, Operation, Result, codec, edited, refuse_several, restore_default,
};
use crate::resources::pool_resource::PoolResource;

/// What the server shows for a driver that a type of datastore does not have.
const NO_DRIVER: &str = "-";

/// Tags that a stock server stores encrypted.
const ENCRYPTED: [&str; 3] = ["RESTIC_PASSWORD", "NETAPP_PASS", "PUREFA_API_TOKEN"];

impl PoolResource for Datastore {
    type Kind = kind::Datastore;

    const NAME: &'static str = "opennebula_datastore";
    /// What the blocks stand for, what the drivers dictate, and secrets.
    const RESERVED: &'static [&'static str] = &[
        "ALLOW_ORPHANS",
        "CEPH_CONF",
        "CEPH_HOST",
        "CEPH_KEY",
        "CEPH_SECRET",
        "CEPH_TRASH",
        "CEPH_USER",
        "CLONE_TARGET",
        "CLONE_TARGET_SHARED",
        "CLONE_TARGET_SSH",
        "DISK_TYPE",
        "DISK_TYPE_SHARED",
        "DISK_TYPE_SSH",
        "DS_LIVE_MIGRATE",
        "DS_MAD",
        "DS_MIGRATE",
        "DS_MIGRATE_SNAP",
        "LN_TARGET",
        "LN_TARGET_SHARED",
        "LN_TARGET_SSH",
        "PERSISTENT_SNAPSHOTS",
        "POOL_NAME",
        "RBD_FORMAT",
        "SHARED",
        "TM_MAD",
        "TM_MAD_SYSTEM",
        "TYPE",
        ENCRYPTED[0],
        ENCRYPTED[1],
        ENCRYPTED[2],
    ];

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    fn render(&self) -> Template {
        let mut template = codec::encode(self);
        for drivers in self.custom.items() {
            template.merge(codec::encode(drivers));
        }
        for ceph in self.ceph.items() {
            template.merge(codec::encode(ceph));
            let is_local = self.is("SYSTEM") && ceph.local_storage.is_true();
            template.set("TM_MAD", if is_local { "ssh" } else { "ceph" });
            template.set("DISK_TYPE", "RBD");
            if !self.is("SYSTEM") {
                template.set("DS_MAD", "ceph");
            }
        }
        if self.is("BACKUP") {
            template.remove("TM_MAD");
        }
        template
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        refuse_several(self, &["custom", "ceph"], diagnostics);
        if self.is("SYSTEM")
            && self
                .custom
                .items()
                .iter()
                .any(|drivers| drivers.datastore.is_set())
        {
            let detail = "A system datastore has only a `transfer` driver. Remove `datastore`.";
            diagnostics.push(Diagnostic::invalid("custom", detail));
        }
        if self.disabled.is_true() && self.r#type.is_set() && !self.is("SYSTEM") {
            diagnostics.push(Diagnostic::invalid(
                "disabled",
                "The server disables only a system datastore.",
            ));
        }
    }

    async fn plan(_: &Context, plan: &mut Plan<Self>) -> Result<()> {
        let (config, planned) = (&plan.config, &mut plan.planned);
        if plan.prior.is_some() {
            restore_default(&config.disabled, &mut planned.disabled, false);
        }
        // Without either, the server would let any path of the front-end be registered.
        if plan.prior.is_some()
            && config.safe_directories.is_unset()
            && config.restricted_directories.is_unset()
        {
            restore_default(
                &config.restricted_directories,
                &mut planned.restricted_directories,
                "/",
            );
            restore_default(
                &config.safe_directories,
                &mut planned.safe_directories,
                "/var/tmp",
            );
        }
        let Self {
            custom, ceph, tags, ..
        } = &plan.config;
        let has_drivers = !custom.items().is_empty()
            || !ceph.items().is_empty()
            || ["DS_MAD", "TM_MAD"]
                .iter()
                .any(|key| tags.encode().contains(key));
        let is_known = !custom.is_unknown() && !ceph.is_unknown() && !tags.tags.is_unknown();
        if plan.prior.is_none() && is_known && !has_drivers {
            return Err(Failure::new(
                "A datastore needs a `custom` or a `ceph` block.",
            ));
        }
        Ok(())
    }

    async fn allocate(
        &mut self,
        op: &Operation<'_>,
        mut template: Template,
    ) -> Result<DatastoreId> {
        // The server takes any other spelling for an image datastore.
        template.set("TYPE", format!("{}_DS", self.r#type.text().to_uppercase()));
        let cluster = clusters::first(&self.cluster_ids);
        Ok(
            create::once_marked(op, &template, || op.datastore_allocate(&template, cluster))
                .await?,
        )
    }

    async fn observe(
        &mut self,
        op: &Operation<'_>,
        datastore: &Object<kind::Datastore>,
    ) -> Result<()> {
        *self = codec::decode(self, &datastore.template);
        let name = datastore
            .parsed("TYPE")
            .and_then(|number: usize| TYPES.get(number));
        self.r#type = name.map(|name| name.to_lowercase()).into();
        self.disabled = is_disabled(datastore).into();
        self.cluster_ids = clusters::observe(op, datastore);
        self.observe_drivers(datastore, op.is_import());
        let tags = self.tags.encode();
        if ENCRYPTED.iter().any(|key| tags.contains(key)) {
            let clear = op.info_decrypted(datastore.id).await?;
            self.tags
                .observe(&clear.template, &op.cx.provider.default_tags, None);
        }
        Ok(())
    }

    async fn change(
        &mut self,
        op: &Operation<'_>,
        datastore: &Object<kind::Datastore>,
        prior: Option<&mut Self>,
    ) -> Result<()> {
        let was = prior.as_deref().map(|prior| &prior.disabled);
        if let Some(disables) = edited(was, &self.disabled, &is_disabled(datastore)) {
            op.datastore_enable(datastore.id, !disables).await?;
        }
        let before = prior
            .map(|prior| prior.cluster_ids.clone())
            .unwrap_or_default();
        let join = |cluster| op.cluster_add_datastore(cluster, datastore.id);
        let leave = |cluster| op.cluster_remove_datastore(cluster, datastore.id);
        clusters::change(op, datastore, [&before, &self.cluster_ids], join, leave).await
    }

    async fn delete(&self, op: &Operation<'_>, datastore: &Object<kind::Datastore>) -> Result<()> {
        let images = datastore.ids::<kind::Image>("IMAGES");
        if !images.is_empty() {
            let images = listed(images.iter().map(|id| format!("image {id}")));
            return Err(Failure::new(format!("It still holds {images}."))
                .advise("Delete its images, then try again."));
        }
        Ok(op.delete(datastore.id).await?)
    }
}

impl Datastore {
    fn is(&self, name: &str) -> bool {
        self.r#type.text().eq_ignore_ascii_case(name)
    }

    /// Fills the block that the configuration has. An import picks the one that fits.
    fn observe_drivers(&mut self, datastore: &Object<kind::Datastore>, is_import: bool) {
        let (storage, transfer) = (datastore.field("DS_MAD"), datastore.field("TM_MAD"));
        let is_local = self.is("SYSTEM")
            && transfer == Some("ssh")
            && datastore.template.get("DISK_TYPE") == Some("RBD");
        let is_ceph = is_local
            || (transfer == Some("ceph") && (self.is("SYSTEM") || storage == Some("ceph")));
        if is_ceph && (is_import || !self.ceph.items().is_empty()) {
            let mut ceph: Ceph = codec::decode(
                &self.ceph.items().first().cloned().unwrap_or_default(),
                &datastore.template,
            );
            if self.is("SYSTEM") {
                ceph.local_storage = is_local.into();
            }
            self.ceph = vec![ceph].into();
            return;
        }
        let transfer = match self.custom.items() {
            [configured] if self.is("BACKUP") => configured.transfer.clone(),
            _ => transfer.into(),
        };
        self.ceph = Attr::Unset;
        self.custom = vec![Drivers {
            datastore: storage.filter(|driver| *driver != NO_DRIVER).into(),
            transfer,
        }]
        .into();
    }
}

fn is_disabled(datastore: &Object<kind::Datastore>) -> bool {
    datastore.field("STATE") == Some("1")
}
