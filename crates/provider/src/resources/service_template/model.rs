use opennebula_client::check_name;
use tfplugin::{Attr, Model};

use super::{ServiceAccess, form};
use crate::arguments::Identity;

/// A OneFlow template: the roles and networks that services are started from.
#[derive(Clone, Default, Model)]
pub struct ServiceTemplate {
    #[flatten]
    pub identity: Identity,
    /// Its name. Unset, it starts as the `name` in `template`.
    #[arg(server_default, stays, check = check_name, on_change = Update)]
    pub name: Attr<String>,
    /// Its definition in JSON, bare or inside `{"TEMPLATE": {"BODY": …}}`, in the form of OpenNebula
    /// 6 or 7. It is compared by meaning. A change does not reach services that already run.
    #[arg(required, check = form::check_template, same = form::same_template, on_change = Update)]
    pub template: Attr<String>,
    #[flatten]
    pub access: ServiceAccess,
}
