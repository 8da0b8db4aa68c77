//! OpenNebula's resources and data sources for Terraform.
//!
//! Each module uses only those before it: `framework`, `arguments`, `resources`, `data_sources`, `inventory`.

mod arguments;
mod data_sources;
mod framework;
mod functions;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod inventory;
mod resources;

pub use framework::settings::client_from_environment;
pub use inventory::{
    Audit, Export, Exported, Found, Inventory, LeftOut, Managed, Match, ObjectKind, Stray,
};

/// The provider, with every resource and data source registered.
pub fn plugin() -> tfplugin::Plugin {
    use resources::virtual_machine::actions;

    data_sources::register(resources::plugin())
        .action::<actions::BackUp>()
        .action::<actions::Exec>()
        .action::<actions::PowerOff>()
        .action::<actions::Reboot>()
        .action::<actions::Restore>()
        .action::<actions::Resume>()
        .action::<actions::Revert>()
        .action::<actions::TakeSnapshot>()
        .action::<resources::host::Drain>()
        .action::<resources::service::ScaleRole>()
        .ephemeral_resource::<resources::login_token::LoginToken>()
        .function::<functions::Decode>()
        .function::<functions::Encode>()
}
