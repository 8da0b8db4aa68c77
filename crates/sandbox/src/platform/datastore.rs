//! Datastores. Much of a datastore's template is dictated by its drivers.

use std::collections::BTreeSet;

use super::{FIRST_FREE_ID, cluster, config};
use crate::cloud::{
    Call, Cloud, Failure, Id, Kind, Meta, Methods, Names, Object, Pool, Reply, Right, Session,
    Target, View, shared, stored,
};
use crate::template::Template;
use crate::xml::Xml;
use crate::{DriverAction, Version};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DatastoreType {
    Image = 0,
    System = 1,
    File = 2,
    Backup = 3,
}

impl DatastoreType {
    const NAMES: [(Self, &str); 4] = [
        (Self::Image, "IMAGE_DS"),
        (Self::System, "SYSTEM_DS"),
        (Self::File, "FILE_DS"),
        (Self::Backup, "BACKUP_DS"),
    ];

    /// Any unknown name means an image datastore.
    fn from_name(name: &str) -> Self {
        Self::NAMES
            .iter()
            .find(|(_, known)| known.eq_ignore_ascii_case(name))
            .map_or(Self::Image, |&(kind, _)| kind)
    }

    fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }
}

/// The disk types that a datastore can have, their codes, and whether a system datastore can too.
const DISK_TYPES: [(&str, i32, bool); 7] = [
    ("FILE", 0, true),
    ("BLOCK", 2, true),
    ("RBD", 3, true),
    ("GLUSTER", 5, false),
    ("SHEEPDOG", 7, false),
    ("ISCSI", 9, false),
    ("FILESYSTEM", 10, true),
];

#[derive(Clone)]
pub struct Datastore {
    pub meta: Meta,
    pub kind: DatastoreType,
    pub clusters: BTreeSet<Id>,
    pub enabled: bool,
    pub disk_type: i32,
    ds_mad: String,
    tm_mad: String,
    monitored: bool,
}

stored!(Datastore, Kind::Datastore, platform.datastores);

impl Datastore {
    fn new(
        mut meta: Meta,
        cluster: Id,
        config: &Template,
        version: Version,
    ) -> Result<Self, String> {
        meta.permissions.0 |= 0o040;
        let template = &mut meta.template;
        template.remove("BASE_PATH");
        if template.text("SAFE_DIRS").is_empty() && template.text("RESTRICTED_DIRS").is_empty() {
            template.merge(Template::from_iter([
                ("SAFE_DIRS", "/var/tmp"),
                ("RESTRICTED_DIRS", "/"),
            ]));
        }
        let kind = DatastoreType::from_name(template.text("TYPE"));
        let ds_mad = match (kind, template.text("DS_MAD")) {
            (DatastoreType::System, "") => "-".into(),
            (DatastoreType::System, _) => {
                return Err("SYSTEM datastores cannot have DS_MAD defined.".into());
            }
            (_, "") => return Err("No DS_MAD in template.".into()),
            (_, driver) => driver.into(),
        };
        let mut datastore = Self {
            meta,
            kind,
            clusters: [cluster].into(),
            enabled: true,
            disk_type: 0,
            ds_mad,
            tm_mad: "-".into(),
            monitored: false,
        };
        datastore.check_storage_driver(config)?;
        datastore.adopt_transfer_driver(config, version)?;
        datastore.adopt_disk_type()?;
        datastore.meta.template.encrypt(Self::ENCRYPTED);
        Ok(datastore)
    }

    fn update(
        &mut self,
        template: Template,
        config: &Template,
        version: Version,
    ) -> Result<(), String> {
        if self.meta.id != 0
            && self.kind != DatastoreType::Backup
            && !template.text("TYPE").is_empty()
        {
            self.kind = DatastoreType::from_name(template.text("TYPE"));
        }
        self.meta.template = template;
        self.meta.template.set("TYPE", self.kind.name());
        if !self.meta.template.text("DISK_TYPE").is_empty() {
            self.adopt_disk_type()?;
        }
        // The driver's attributes are written again only if the update names the driver.
        if !self.meta.template.text("TM_MAD").is_empty() {
            self.adopt_transfer_driver(config, version)?;
        }
        self.meta.template.set("TM_MAD", &self.tm_mad);
        let named = self
            .meta
            .template
            .take("DS_MAD")
            .filter(|driver| !driver.is_empty());
        if self.kind == DatastoreType::System {
            self.ds_mad = "-".into();
        } else {
            self.ds_mad = named.unwrap_or(self.ds_mad.clone());
            self.meta.template.set("DS_MAD", &self.ds_mad);
        }
        self.check_storage_driver(config)
    }

    fn check_storage_driver(&mut self, config: &Template) -> Result<(), String> {
        if self.kind == DatastoreType::System {
            return Ok(());
        }
        let driver = config::driver(config, "DS_MAD_CONF", &self.ds_mad)
            .ok_or_else(|| undefined("DS_MAD", &self.ds_mad))?;
        if let Some(check) = driver.get("DATASTORE_CAPACITY_CHECK") {
            self.meta.template.set("DATASTORE_CAPACITY_CHECK", check);
        }
        match config::missing_attribute(driver, &self.meta.template) {
            Some(name) => Err(format!(
                "Datastore template is missing the \"{name}\" attribute or it's empty."
            )),
            None => Ok(()),
        }
    }

    fn adopt_transfer_driver(&mut self, config: &Template, version: Version) -> Result<(), String> {
        let template = &mut self.meta.template;
        self.tm_mad = match template.text("TM_MAD") {
            _ if self.kind == DatastoreType::Backup => return Ok(()),
            "" => return Err("No TM_MAD in template.".into()),
            driver => driver.into(),
        };
        let driver = config::driver(config, "TM_MAD_CONF", &self.tm_mad)
            .ok_or_else(|| undefined("TM_MAD", &self.tm_mad))?;
        let is_system = self.kind == DatastoreType::System;
        let stale: &[&str] = if is_system {
            &["LN_TARGET", "CLONE_TARGET"]
        } else {
            &["SHARED"]
        };
        stale.iter().for_each(|key| _ = template.remove(key));
        for (key, value) in [("ALLOW_ORPHANS", "NO"), ("PERSISTENT_SNAPSHOTS", "YES")]
            .into_iter()
            .chain(driver.iter())
        {
            let applies = match key {
                "NAME" => false,
                "PERSISTENT_SNAPSHOTS" | "DS_LIVE_MIGRATE" | "DS_MIGRATE_SNAP"
                    if version < Version::V7_4 =>
                {
                    false
                }
                "ALLOW_ORPHANS" | "PERSISTENT_SNAPSHOTS" => true,
                _ => is_system == (key == "SHARED" || key.starts_with("DS_")),
            };
            if applies {
                template.set(key, value);
            }
        }
        Ok(())
    }

    fn adopt_disk_type(&mut self) -> Result<(), String> {
        let name = self
            .meta
            .template
            .take("DISK_TYPE")
            .filter(|name| !name.is_empty())
            .unwrap_or("FILE".into())
            .to_uppercase();
        self.disk_type = match (
            self.kind,
            DISK_TYPES.iter().find(|(known, ..)| *known == name),
        ) {
            (DatastoreType::File | DatastoreType::Backup, _) => 0,
            (_, None) => return Err("Unknown DISK_TYPE in template.".into()),
            (DatastoreType::System, Some((.., false))) => {
                return Err("Invalid DISK_TYPE for a System Datastore.".into());
            }
            (_, Some(&(_, code, _))) => {
                self.meta.template.set("DISK_TYPE", name);
                code
            }
        };
        Ok(())
    }

    fn images<'a>(&'a self, cloud: &'a Cloud) -> impl Iterator<Item = Id> + 'a {
        cloud
            .compute
            .images
            .iter()
            .filter(|image| image.datastore == self.meta.id)
            .map(|image| image.meta.id)
    }

    /// Whether `size` MB more fit, which nothing does before the first monitoring.
    pub fn has_room(&self, size: i64) -> bool {
        let [_, free, _] = self.space();
        let check = self.meta.template.text("DATASTORE_CAPACITY_CHECK");
        size <= free.cast_signed() || check.eq_ignore_ascii_case("no")
    }

    /// Total, free and used space in MB, which no image changes.
    fn space(&self) -> [u64; 3] {
        match self.kind {
            _ if !self.monitored => [0; 3],
            // Unshared space is on the hosts.
            DatastoreType::System if self.meta.template.text("SHARED") == "NO" => [0; 3],
            DatastoreType::System => [4_796_800, 3_333_260, 1_429_920],
            _ => [20_480_000, 20_480_000, 9720],
        }
    }
}

fn undefined(key: &str, driver: &str) -> String {
    format!("{key} named \"{driver}\" is not defined in oned.conf")
}

impl Object for Datastore {
    const ENCRYPTED: &[&str] = &["RESTIC_PASSWORD", "NETAPP_PASS", "PUREFA_API_TOKEN"];
    const NAMES: Names = Names::Unique;

    fn write(&self, view: &View, xml: &mut Xml) {
        let (location, [total, free, used]) = (
            view.cloud.platform.config.text("DATASTORE_LOCATION"),
            self.space(),
        );
        self.meta.write_head(xml);
        xml.cdata("DS_MAD", &self.ds_mad)
            .cdata("TM_MAD", &self.tm_mad)
            .cdata("BASE_PATH", format_args!("{location}/{}", self.meta.id));
        xml.text("TYPE", self.kind as i32)
            .text("DISK_TYPE", self.disk_type)
            .text("STATE", u8::from(!self.enabled))
            .ids("CLUSTERS", &self.clusters);
        xml.text("TOTAL_MB", total)
            .text("FREE_MB", free)
            .text("USED_MB", used)
            .ids("IMAGES", self.images(view.cloud));
        view.write_template::<Self>(xml, "TEMPLATE", &self.meta.template);
    }

    fn target(&self, _: &Cloud) -> Target {
        Target::of(self).in_clusters(self.clusters.iter().copied())
    }

    fn set_template(
        cloud: &mut Cloud,
        _: &Session,
        id: Id,
        template: Template,
    ) -> Result<(), Failure> {
        let mut datastore = cloud.get::<Self>(id)?.clone();
        let updated = datastore.update(template, &cloud.platform.config, cloud.options.version);
        updated.map_err(Failure::update)?;
        *cloud.get_mut(id)? = datastore;
        Ok(())
    }
}

pub fn built_in(config: &Template, version: Version) -> Pool<Datastore> {
    let kinds = [
        ("system", DatastoreType::System),
        ("default", DatastoreType::Image),
        ("files", DatastoreType::File),
    ];
    let datastores = kinds.into_iter().filter_map(|(name, kind)| {
        let mut template = Template::from_iter([("TYPE", kind.name()), ("TM_MAD", "dummy")]);
        if kind != DatastoreType::System {
            template.set("DS_MAD", "dummy");
        }
        let datastore = Datastore::new(
            Meta::owned(&Session::oneadmin(), name, template),
            0,
            config,
            version,
        )
        .ok()?;
        Some(Datastore {
            monitored: true,
            ..datastore
        })
    });
    Pool::new(datastores, FIRST_FREE_ID)
}

pub fn register(methods: &mut Methods) {
    methods.unowned::<Datastore>();
    methods.verb::<Datastore>("chmod", shared::chmod::<Datastore>);
    methods.verb::<Datastore>("chown", shared::chown::<Datastore>);
    methods.verb::<Datastore>("allocate", allocate);
    methods.verb::<Datastore>("enable", enable);
    methods.verb::<Datastore>("delete", |cloud, call| {
        super::delete::<Datastore>(cloud, call, Right::Admin, |cloud, datastore| {
            let id = datastore.meta.id;
            datastore
                .images(cloud)
                .next()
                .map(|_| format!("Datastore {id} is not empty."))
        })
    });
}

fn allocate(cloud: &mut Cloud, call: &Call) -> Reply {
    let mut template = cloud.parse(call.string(0)?)?;
    let cluster =
        cluster::for_new_member(cloud, call.session, Kind::Datastore, call.int_or(1, -1)?)?;
    let name = template.take("NAME").unwrap_or_default();
    cloud
        .platform
        .datastores
        .check_new_name(&name, -1)
        .map_err(Failure::internal)?;
    let datastore = Datastore::new(
        Meta::owned(call.session, name, template),
        cluster,
        &cloud.platform.config,
        cloud.options.version,
    );
    let id = cloud
        .platform
        .datastores
        .add(datastore.map_err(Failure::internal)?);
    cloud.drive(DriverAction::MonitorDatastore, move |cloud, works| {
        if let Some(datastore) = cloud.platform.datastores.get_mut(id) {
            datastore.monitored = works;
        }
    });
    Ok(id.into())
}

fn enable(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, enabled) = (call.int(0)?, call.bool(1)?);
    if cloud
        .authorize::<Datastore>(call.session, Right::Manage, id)?
        .kind
        != DatastoreType::System
    {
        return Err(Failure::internal(
            "Only SYSTEM_DS can be disabled or enabled",
        ));
    }
    cloud.get_mut::<Datastore>(id)?.enabled = enabled;
    Ok(id.into())
}
