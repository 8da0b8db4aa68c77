//! Tenancy and infrastructure: what VMs are owned by and run on.

use std::collections::BTreeSet;

use crate::Version;
use crate::cloud::{
    Cloud, Failure, Id, Kind, Meta, Methods, Names, Object, Permissions, Pool, Right, Session,
    Target, View, stored,
};
use crate::template::Template;
use crate::xml::Xml;

pub const ADMIN_NAME: &str = "oneadmin";
pub const ADMIN_PASSWORD: &str = "opennebula";

pub struct Platform {
    pub users: Pool<User>,
    pub groups: Pool<Group>,
    pub clusters: Pool<Cluster>,
    pub hosts: Pool<Host>,
    pub datastores: Pool<Datastore>,
}

pub struct User {
    pub meta: Meta,
    pub password: String,
    pub groups: BTreeSet<Id>,
}

pub struct Group {
    pub meta: Meta,
}

pub struct Cluster {
    pub meta: Meta,
}

pub struct Host {
    pub meta: Meta,
    pub cluster: Id,
    pub vm_mad: String,
    /// 2 is monitored, 4 disabled and 8 offline.
    pub state: i32,
}

impl Host {
    /// What VMs may use in all: hundredths of a CPU, and KiB of memory.
    pub fn capacity(&self, _cloud: &Cloud) -> (i64, i64) {
        (400_000, 4_294_967_296)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DatastoreType {
    Image = 0,
    System = 1,
    File = 2,
}

pub struct Datastore {
    pub meta: Meta,
    pub kind: DatastoreType,
    pub clusters: BTreeSet<Id>,
    pub enabled: bool,
}

stored!(User, Kind::User, platform.users);
stored!(Group, Kind::Group, platform.groups);
stored!(Cluster, Kind::Cluster, platform.clusters);
stored!(Host, Kind::Host, platform.hosts);
stored!(Datastore, Kind::Datastore, platform.datastores);

macro_rules! named_only {
    ($($type:ty),*) => {$(
        impl Object for $type {
            const NAMES: Names = Names::Unique;

            fn write(&self, _: &View, xml: &mut Xml) {
                xml.text("ID", self.meta.id).text("NAME", &self.meta.name);
                self.meta.template.write(xml, "TEMPLATE");
            }
        }
    )*};
}
named_only!(User, Group, Cluster, Host, Datastore);

impl Platform {
    pub fn new(_version: Version) -> Self {
        let plain = |name: &str| Meta::unowned(name, Template::default());
        let admin = |name: &str, password: &str| User {
            meta: Meta {
                gid: 0,
                ..plain(name)
            },
            password: password.into(),
            groups: [0].into(),
        };
        let datastore = |name: &str, kind, own: &[(&str, &str)]| {
            let common = [
                ("ALLOW_ORPHANS", "NO"),
                ("PERSISTENT_SNAPSHOTS", "YES"),
                ("TM_MAD", "dummy"),
            ];
            let meta = Meta::owned(
                &Session::oneadmin(),
                name,
                common.iter().chain(own).copied().collect(),
            );
            Datastore {
                meta: Meta {
                    permissions: Permissions(0o640),
                    ..meta
                },
                kind,
                clusters: [0].into(),
                enabled: true,
            }
        };
        let images = [
            ("DISK_TYPE", "FILE"),
            ("CLONE_TARGET", "SYSTEM"),
            ("DS_MAD", "dummy"),
            ("LN_TARGET", "NONE"),
        ];
        Self {
            users: Pool::new(
                [
                    admin(ADMIN_NAME, ADMIN_PASSWORD),
                    admin("serveradmin", &fastrand::u128(..).to_string()),
                ],
                2,
            ),
            groups: Pool::new(
                [ADMIN_NAME, "users"].map(|name| Group { meta: plain(name) }),
                100,
            ),
            clusters: Pool::new(
                [Cluster {
                    meta: plain("default"),
                }],
                100,
            ),
            hosts: Pool::new(
                [Host {
                    meta: plain("dummy"),
                    cluster: 0,
                    vm_mad: "dummy".into(),
                    state: 2,
                }],
                1,
            ),
            datastores: Pool::new(
                [
                    datastore("system", DatastoreType::System, &images[..1]),
                    datastore("default", DatastoreType::Image, &images),
                    datastore("files", DatastoreType::File, &images[1..]),
                ],
                100,
            ),
        }
    }
}

pub fn register(methods: &mut Methods) {
    methods.unowned::<User>();
    methods.unowned::<Group>();
    methods.unowned::<Cluster>();
    methods.unowned::<Host>();
    methods.unowned::<Datastore>();
    methods.verb::<User>("allocate", |cloud, call| {
        let (name, password, groups) = (call.string(0)?, call.string(1)?, call.ints(3)?);
        cloud.authorize_create(call.session, Kind::User)?;
        cloud
            .platform
            .users
            .check_new_name(name, -1)
            .map_err(Failure::internal)?;
        let gid = groups.first().copied().unwrap_or(1);
        let meta = Meta {
            gid,
            ..Meta::unowned(name, Template::default())
        };
        let groups = groups.into_iter().chain([gid]).collect();
        Ok(cloud
            .platform
            .users
            .add(User {
                meta,
                password: password.into(),
                groups,
            })
            .into())
    });
}

/// The session for `name:password`.
pub fn authenticate(cloud: &Cloud, credentials: &str) -> Option<Session> {
    let (name, password) = credentials.split_once(':')?;
    let user = cloud
        .platform
        .users
        .named(name, -1)
        .filter(|user| user.password == password)?;
    session_of(cloud, user.meta.id)
}

/// The session in which the server acts for a user, as when it schedules that user's VM.
pub fn session_of(cloud: &Cloud, uid: Id) -> Option<Session> {
    let user = cloud.platform.users.get(uid)?;
    Some(Session {
        uid,
        gid: user.meta.gid,
        uname: user.meta.name.clone(),
        gname: cloud.platform.groups.get(user.meta.gid)?.meta.name.clone(),
        groups: user.groups.clone(),
        umask: 0o177,
    })
}

/// Whether an ACL rule gives the right. Administrators, permission bits and locks are settled before.
pub fn acl_grants(_cloud: &Cloud, session: &Session, right: Right, target: &Target) -> bool {
    use Kind::{
        BackupJob, Datastore, Document, Host, Image, Network, SecurityGroup, Template, Vm, VmGroup,
    };
    session.groups.contains(&1)
        && target.wide_rules
        && matches!(
            (right, target.kind),
            (
                Right::Create,
                Vm | Image | Template | Document | SecurityGroup | VmGroup | BackupJob
            ) | (Right::Manage, Host)
                | (Right::Use, Network | Datastore)
        )
}
