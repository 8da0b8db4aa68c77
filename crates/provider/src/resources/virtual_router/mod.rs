//! Virtual routers, their NICs, and the VMs and template that they run on.

mod instance;
mod model;
mod nic;
mod resource;
mod template;

pub use instance::RouterInstance;
pub use model::Router;
pub use nic::RouterNic;
pub use template::RouterTemplate;

/// A router as the server has it.
type RouterObject = opennebula_client::Object<opennebula_client::kind::Router>;

fn vms_of(router: &RouterObject) -> Vec<opennebula_client::VmId> {
    router.ids("VMS")
}
