//! Tenancy and infrastructure: what VMs are owned by and run on.

mod acl;
mod appliance;
mod backup_job;
mod cluster;
mod config;
mod datastore;
mod document;
mod group;
mod hardware;
mod hook;
mod host;
mod login;
mod marketplace;
mod network_template;
pub mod quota;
mod router;
mod user;
mod vdc;
mod zone;

pub use zone::add_zone;

pub use acl::acl_grants;
pub use appliance::export_appliance;
pub use backup_job::{backup_ended, job_of as backup_job_of};
pub use cluster::Cluster;
pub use datastore::{Datastore, DatastoreType};
pub use group::Group;
pub use host::Host;
pub use login::{authenticate, session_of};
pub use user::User;

use crate::Version;
use crate::cloud::{Call, Cloud, Failure, Id, Kind, Methods, Object, Pool, Reply, Right};
use crate::template::Template;

pub const ADMIN_NAME: &str = "oneadmin";
pub const ADMIN_PASSWORD: &str = "opennebula";

/// Groups, clusters, VDCs, datastores and marketplaces keep the IDs below this for the server's own.
const FIRST_FREE_ID: Id = 100;

#[derive(Clone)]
pub struct Platform {
    pub users: Pool<User>,
    pub groups: Pool<Group>,
    pub clusters: Pool<Cluster>,
    pub hosts: Pool<Host>,
    pub datastores: Pool<Datastore>,
    pub config: Template,
    rules: acl::Rules,
    default_quotas: quota::Defaults,
    vdcs: Pool<vdc::Vdc>,
    zones: Pool<zone::Zone>,
    documents: Pool<document::Document>,
    hooks: Pool<hook::Hook>,
    marketplaces: Pool<marketplace::Marketplace>,
    appliances: Pool<appliance::Appliance>,
    routers: Pool<router::Router>,
    network_templates: Pool<network_template::NetworkTemplate>,
    backup_jobs: Pool<backup_job::BackupJob>,
}

impl Platform {
    pub fn new(version: Version) -> Self {
        let config = config::stock(version);
        let mut rules = acl::Rules::stock();
        Self {
            users: user::built_in(),
            groups: group::built_in(),
            clusters: cluster::built_in(),
            hosts: host::built_in(version),
            datastores: datastore::built_in(&config, version),
            default_quotas: quota::Defaults::default(),
            vdcs: vdc::built_in(&mut rules),
            zones: zone::built_in(version),
            documents: Pool::default(),
            hooks: Pool::default(),
            marketplaces: marketplace::built_in(),
            appliances: Pool::default(),
            routers: Pool::default(),
            network_templates: Pool::default(),
            backup_jobs: Pool::default(),
            config,
            rules,
        }
    }
}

pub fn register(methods: &mut Methods) {
    acl::register(methods);
    appliance::register(methods);
    backup_job::register(methods);
    cluster::register(methods);
    config::register(methods);
    datastore::register(methods);
    document::register(methods);
    group::register(methods);
    hook::register(methods);
    host::register(methods);
    login::register(methods);
    marketplace::register(methods);
    network_template::register(methods);
    router::register(methods);
    user::register(methods);
    vdc::register(methods);
    zone::register(methods);
    // Last, as it puts its checks in front of the other methods.
    quota::register(methods);
}

/// Takes a deleted object out of the ACL rules and the VDCs that name it.
pub fn forget(cloud: &mut Cloud, kind: Kind, id: Id) {
    vdc::forget(cloud, kind, id);
    cloud.platform.rules.forget(kind, id);
}

/// Deletes the object that a call names, unless `objection` gives a reason to keep it.
fn delete<T: Object>(
    cloud: &mut Cloud,
    call: &Call,
    right: Right,
    objection: impl FnOnce(&Cloud, &T) -> Option<String>,
) -> Reply {
    let id = call.int(0)?;
    if let Some(reason) = objection(cloud, cloud.authorize::<T>(call.session, right, id)?) {
        return Err(Failure::action(format!(
            "Cannot delete {}. {reason}",
            T::KIND.noun()
        )));
    }
    T::pool_mut(cloud).remove(id);
    forget(cloud, T::KIND, id);
    Ok(id.into())
}

/// Makes a shared method ask for ADMIN, for kinds on which MANAGE is not enough.
fn for_admins<T: Object>(
    handler: fn(&mut Cloud, &Call) -> Reply,
) -> impl Fn(&mut Cloud, &Call) -> Reply {
    move |cloud, call| {
        cloud.authorize::<T>(call.session, Right::Admin, call.int(0)?)?;
        handler(cloud, call)
    }
}
