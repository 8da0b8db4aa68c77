//! The private parsers, for the fuzz targets.

use crate::{Kind, LockLevel, Object, Permissions, Version, environment, kind, rpc, xml};

/// Reads a reply, or the XML in one, in every way that a call might.
pub fn reply(bytes: &[u8]) {
    let body = String::from_utf8_lossy(bytes);
    let value = rpc::response("one.vm.info", &body).unwrap_or_else(|error| {
        _ = (error.to_string(), error.is_not_found());
        body.into_owned()
    });
    _ = value.parse::<Version>();
    _ = (value.parse::<Permissions>(), value.parse::<LockLevel>());
    for member in xml::members(&value, "VM").unwrap_or_default() {
        assert!(member.starts_with("<VM") && member.ends_with('>'));
    }
    let Ok(root) = xml::Element::parse(&value) else {
        return;
    };
    match root.name() {
        "VM" => object::<kind::Vm>(&value, |vm| {
            _ = (vm.state_name(), vm.is_stable(), vm.is_failure());
            _ = (vm.scheduler_message(), vm.last_history());
            _ = (vm.attached_disks(), vm.ips(), vm.snapshots());
        }),
        "VNET" => object::<kind::Network>(&value, |network| {
            _ = (network.state(), network.parent(), network.ranges());
        }),
        "IMAGE" => object::<kind::Image>(&value, |image| {
            _ = (image.state(), image.image_type(), image.size(), image.vms());
        }),
        "VDC" => object::<kind::Vdc>(&value, |vdc| _ = vdc.grants()),
        _ => object::<kind::Service>(&value, |service| _ = service.status()),
    }
}

fn object<K: Kind>(xml: &str, read: impl FnOnce(&Object<K>)) {
    if let Ok(object) = Object::<K>::from_xml(xml) {
        _ = (object.to_string(), object.error(), object.is_gone());
        _ = object.editable().to_xml();
        read(&object);
    }
}

/// Reads a file such as `one_auth`.
pub fn settings_file(bytes: &[u8]) {
    if let Ok(line) = environment::first_line_in(bytes.to_vec()) {
        assert!(!line.contains('\n') && line == line.trim());
    }
}
