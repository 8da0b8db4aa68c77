//! The resources, a folder each: `model.rs` declares the arguments, and `resource.rs` makes the calls.
//!
//! Each is a [`PoolResource`](pool_resource::PoolResource) or a [`SubResource`](sub_resource::SubResource).

pub mod acl;
pub mod address_range;
pub mod backup_job;
pub mod backup_restore;
pub mod cluster;
pub mod datastore;
#[cfg(test)]
mod declaration_tests;
pub mod group;
pub mod group_admins;
pub mod hook;
pub mod host;
pub mod image;
pub mod login_token;
pub mod marketplace;
pub mod marketplace_appliance;
pub mod marketplace_export;
mod pool_resource;
pub mod quotas;
pub mod security_group;
pub mod service;
pub mod service_template;
mod sub_resource;
pub mod template;
pub mod user;
pub mod virtual_data_center;
pub mod virtual_data_center_group;
pub mod virtual_machine;
pub mod virtual_machine_group;
pub mod virtual_network;
pub mod virtual_network_template;
pub mod virtual_router;

use pool_resource::PoolAdapter;
use sub_resource::SubAdapter;
use tfplugin::{Plugin, Resource, Surveyor, Value};
use virtual_machine::parts;

use crate::framework::{Operation, Provider, Result};

trait Exportable {
    /// What the object with the `id` in `config` has and a new one from `config` would lack, a sentence each.
    async fn unwritten(op: &Operation<'_>, config: &Value) -> Result<Vec<String>>;
}

macro_rules! register {
    ($($resource:ty,)*) => {
        /// A plugin with every resource.
        pub fn plugin() -> Plugin {
            Plugin::new::<Provider>()$(.resource::<$resource>())*
        }

        /// What reads the objects of one resource, with no plugin.
        pub fn surveyor(name: &str) -> Option<Surveyor> {
            $(if name == <$resource>::NAME {
                return Some(Surveyor::of::<$resource>());
            })*
            None
        }

        /// [`Exportable::unwritten`] of one resource.
        pub async fn unwritten(op: &Operation<'_>, name: &str, config: &Value) -> Result<Vec<String>> {
            $(if name == <$resource>::NAME {
                return Box::pin(<$resource>::unwritten(op, config)).await;
            })*
            Ok(Vec::new())
        }
    };
}

// `data_sources/kinds` says how the objects of each are listed.
register! {
    SubAdapter<acl::Acl>,
    SubAdapter<address_range::AddressRange>,
    PoolAdapter<backup_job::BackupJob>,
    SubAdapter<backup_restore::BackupRestore>,
    PoolAdapter<cluster::Cluster>,
    PoolAdapter<datastore::Datastore>,
    PoolAdapter<group::Group>,
    SubAdapter<group_admins::GroupAdmins>,
    PoolAdapter<hook::Hook>,
    PoolAdapter<host::Host>,
    PoolAdapter<image::Image>,
    PoolAdapter<marketplace::Marketplace>,
    PoolAdapter<marketplace_appliance::Appliance>,
    PoolAdapter<marketplace_export::MarketplaceExport>,
    SubAdapter<parts::DiskAttachment>,
    SubAdapter<parts::DiskSnapshot>,
    SubAdapter<parts::NicAttachment>,
    SubAdapter<parts::ScheduledAction>,
    SubAdapter<parts::Snapshot>,
    SubAdapter<quotas::DefaultQuotas>,
    SubAdapter<quotas::GroupQuotas>,
    SubAdapter<quotas::UserQuotas>,
    PoolAdapter<security_group::SecurityGroup>,
    PoolAdapter<service::Service>,
    PoolAdapter<service_template::ServiceTemplate>,
    PoolAdapter<template::VmTemplate>,
    PoolAdapter<user::User>,
    PoolAdapter<virtual_data_center::VirtualDataCenter>,
    SubAdapter<virtual_data_center_group::VirtualDataCenterGroup>,
    PoolAdapter<virtual_machine::VirtualMachine>,
    SubAdapter<virtual_machine::VmRollback>,
    PoolAdapter<virtual_machine_group::VmGroup>,
    PoolAdapter<virtual_network::Network>,
    PoolAdapter<virtual_network_template::NetworkTemplate>,
    PoolAdapter<virtual_router::Router>,
    PoolAdapter<virtual_router::RouterInstance>,
    SubAdapter<virtual_router::RouterNic>,
    PoolAdapter<virtual_router::RouterTemplate>,
}
