//! The resources, a folder each: `model.rs` declares the arguments, and `resource.rs` makes the calls.
//!
//! Each is a [`PoolResource`](pool_resource::PoolResource) or a [`SubResource`](sub_resource::SubResource).

pub mod acl;
pub mod address_range;
pub mod backup_job;
pub mod cluster;
pub mod datastore;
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
use virtual_machine::parts::{
    OnVm, {self},
};

/// A plugin with every resource. Each also needs a line in `data_sources/kinds`, which says how to list its objects.
pub fn plugin() -> tfplugin::Plugin {
    tfplugin::Plugin::new::<crate::framework::Provider>()
        .resource::<SubAdapter<acl::Acl>>()
        .resource::<address_range::AddressRange>()
        .resource::<PoolAdapter<backup_job::BackupJob>>()
        .resource::<PoolAdapter<cluster::Cluster>>()
        .resource::<PoolAdapter<datastore::Datastore>>()
        .resource::<PoolAdapter<hook::Hook>>()
        .resource::<PoolAdapter<host::Host>>()
        .resource::<PoolAdapter<group::Group>>()
        .resource::<SubAdapter<group_admins::GroupAdmins>>()
        .resource::<SubAdapter<quotas::GroupQuotas>>()
        .resource::<SubAdapter<quotas::UserQuotas>>()
        .resource::<PoolAdapter<user::User>>()
        .resource::<PoolAdapter<virtual_data_center::VirtualDataCenter>>()
        .resource::<SubAdapter<virtual_data_center_group::VirtualDataCenterGroup>>()
        .resource::<PoolAdapter<image::Image>>()
        .resource::<PoolAdapter<marketplace::Marketplace>>()
        .resource::<PoolAdapter<marketplace_appliance::Appliance>>()
        .resource::<PoolAdapter<virtual_machine_group::VmGroup>>()
        .resource::<PoolAdapter<marketplace_export::MarketplaceExport>>()
        .resource::<PoolAdapter<security_group::SecurityGroup>>()
        .resource::<PoolAdapter<service::Service>>()
        .resource::<PoolAdapter<service_template::ServiceTemplate>>()
        .resource::<PoolAdapter<template::VmTemplate>>()
        .resource::<PoolAdapter<virtual_machine::VirtualMachine>>()
        .resource::<PoolAdapter<virtual_network::Network>>()
        .resource::<OnVm<parts::DiskAttachment>>()
        .resource::<OnVm<parts::NicAttachment>>()
        .resource::<OnVm<parts::ScheduledAction>>()
        .resource::<OnVm<parts::Snapshot>>()
        .resource::<PoolAdapter<virtual_network_template::NetworkTemplate>>()
        .resource::<PoolAdapter<virtual_router::Router>>()
        .resource::<PoolAdapter<virtual_router::RouterInstance>>()
        .resource::<PoolAdapter<virtual_router::RouterTemplate>>()
        .resource::<virtual_router::RouterNic>()
}
