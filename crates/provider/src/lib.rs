//! OpenNebula's resources and lookups for Terraform.
//!
//! Each kind of object has a folder with the same files: `model.rs` declares its arguments and
//! `resource.rs` makes its calls. What they all do alike is in `shared`.

mod acl;
mod address_range;
mod backup_job;
mod cloud;
mod cluster;
mod datastore;
mod failure;
mod functions;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod group;
mod group_admins;
mod guest;
mod hook;
mod host;
mod image;
mod inventory;
mod login_token;
mod lookup;
mod marketplace;
mod marketplace_appliance;
mod marketplace_export;
mod quotas;
mod security_group;
mod service;
mod service_template;
mod settings;
mod shared;
mod template;
mod user;
mod virtual_data_center;
mod virtual_data_center_group;
mod virtual_machine;
mod virtual_machine_group;
mod virtual_network;
mod virtual_network_template;
mod virtual_router;

pub use inventory::{Export, Exported, Found, Inventory, LeftOut, Match, ObjectKind};
pub use settings::client_from_environment;
use shared::{Plain, Standard};
use virtual_machine::parts::{self, OnVm};

/// The provider, with every resource and lookup registered.
pub fn plugin() -> tfplugin::Plugin {
    use virtual_machine::actions;

    lookup::register(resources())
        .action::<actions::BackUp>()
        .action::<actions::PowerOff>()
        .action::<actions::Reboot>()
        .action::<actions::Resume>()
        .action::<actions::TakeSnapshot>()
        .action::<service::ScaleRole>()
        .ephemeral_resource::<login_token::LoginToken>()
        .function::<functions::Decode>()
        .function::<functions::Encode>()
}

/// Each also needs a line in `lookup/kinds`, which says how to list its objects.
fn resources() -> tfplugin::Plugin {
    tfplugin::Plugin::new::<cloud::Cloud>()
        .resource::<Plain<acl::Acl>>()
        .resource::<address_range::AddressRange>()
        .resource::<Standard<backup_job::BackupJob>>()
        .resource::<Standard<cluster::Cluster>>()
        .resource::<Standard<datastore::Datastore>>()
        .resource::<Standard<hook::Hook>>()
        .resource::<Standard<host::Host>>()
        .resource::<Standard<group::Group>>()
        .resource::<Plain<group_admins::GroupAdmins>>()
        .resource::<Plain<quotas::GroupQuotas>>()
        .resource::<Plain<quotas::UserQuotas>>()
        .resource::<Standard<user::User>>()
        .resource::<Standard<virtual_data_center::VirtualDataCenter>>()
        .resource::<Plain<virtual_data_center_group::VirtualDataCenterGroup>>()
        .resource::<Standard<image::Image>>()
        .resource::<Standard<marketplace::Marketplace>>()
        .resource::<Standard<marketplace_appliance::Appliance>>()
        .resource::<Standard<virtual_machine_group::VmGroup>>()
        .resource::<Standard<marketplace_export::Export>>()
        .resource::<Standard<security_group::SecurityGroup>>()
        .resource::<Standard<service::Service>>()
        .resource::<Standard<service_template::ServiceTemplate>>()
        .resource::<Standard<template::VmTemplate>>()
        .resource::<Standard<virtual_machine::VirtualMachine>>()
        .resource::<Standard<virtual_network::Network>>()
        .resource::<OnVm<parts::DiskAttachment>>()
        .resource::<OnVm<parts::NicAttachment>>()
        .resource::<OnVm<parts::ScheduledAction>>()
        .resource::<OnVm<parts::Snapshot>>()
        .resource::<Standard<virtual_network_template::NetworkTemplate>>()
        .resource::<Standard<virtual_router::Router>>()
        .resource::<Standard<virtual_router::RouterInstance>>()
        .resource::<Standard<virtual_router::RouterTemplate>>()
        .resource::<virtual_router::RouterNic>()
}
