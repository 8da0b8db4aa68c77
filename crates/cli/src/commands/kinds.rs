//! The short names that OpenNebula's own commands give to kinds of object.

use opennebula_provider::ObjectKind;

pub fn short_names(kind: ObjectKind) -> &'static [&'static str] {
    match kind.name() {
        "backup_job" => &["backupjob"],
        "datastore" => &["ds"],
        "marketplace" => &["market"],
        "marketplace_appliance" => &["marketapp"],
        "security_group" => &["secgroup"],
        "service" => &["flow"],
        "service_template" => &["flow-template"],
        "virtual_data_center" => &["vdc"],
        "virtual_machine" => &["vm"],
        "virtual_machine_group" => &["vmgroup"],
        "virtual_network" => &["vnet"],
        "virtual_network_address_range" => &["ar"],
        "virtual_network_template" => &["vntemplate"],
        "virtual_router" => &["vrouter"],
        _ => &[],
    }
}
