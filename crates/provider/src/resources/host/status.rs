//! The names of a host's `status`.

use opennebula_client::{HostStatus, Object, kind};
use opennebula_runtime::host;

pub fn parse(name: &str) -> Option<HostStatus> {
    match name {
        "enabled" => Some(HostStatus::Enabled),
        "disabled" => Some(HostStatus::Disabled),
        "offline" => Some(HostStatus::Offline),
        _ => None,
    }
}

pub fn name_of(host: &Object<kind::Host>) -> &'static str {
    match host::status(host) {
        HostStatus::Enabled => "enabled",
        HostStatus::Disabled => "disabled",
        HostStatus::Offline => "offline",
    }
}
