//! What a configuration is to say, as data. The key of each resource is part of its address.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::machines::resource;

pub const NETWORKS: usize = 2;

#[derive(Clone, Default)]
pub struct Estate {
    /// The value of a default tag.
    pub release: u32,
    /// A number that is unknown at plan whenever it changes.
    pub late: u32,
    pub networks: [Network; NETWORKS],
    pub groups: BTreeMap<u32, Group>,
    pub images: BTreeMap<u32, Image>,
    pub vms: BTreeMap<u32, Vm>,
    pub last_key: u32,
}

#[derive(Clone, Default)]
pub struct Network {
    pub device: u32,
    pub gateway: u32,
    pub growth: u32,
    pub is_locked: bool,
}

#[derive(Clone)]
pub struct Group {
    pub name: u32,
    /// None for the late number.
    pub port: Option<u32>,
}

#[derive(Clone)]
pub struct Image {
    pub name: u32,
    pub is_persistent: bool,
}

#[derive(Clone)]
pub struct Vm {
    pub name: u32,
    /// None for the late number.
    pub memory: Option<u32>,
    pub stage: Option<u32>,
    pub state: &'static str,
    pub is_locked: bool,
    pub disks: BTreeMap<u32, Disk>,
    pub nics: BTreeMap<u32, Nic>,
}

#[derive(Clone)]
pub struct Disk {
    pub image: Option<u32>,
    /// Of a volatile disk.
    pub size: u32,
    pub is_attachment: bool,
}

#[derive(Clone)]
pub struct Nic {
    pub network: usize,
    /// The last byte of a fixed address.
    pub host: Option<u32>,
    pub group: Option<u32>,
    pub is_attachment: bool,
}

/// The target of the disk with this key, which tells it from the others.
pub fn target(key: u32) -> String {
    let letter = |number: u32| char::from(b'a' + (number % 26) as u8);
    format!("vd{}{}", letter(key / 26), letter(key))
}

fn or_late(number: Option<u32>) -> String {
    number.map_or("terraform_data.late.output".into(), |it| it.to_string())
}

fn lock(is_locked: bool) -> &'static str {
    if is_locked {
        "lock = \"MANAGE\""
    } else {
        "lock = \"UNLOCK\""
    }
}

impl Estate {
    pub fn unlocked(&self) -> Self {
        let mut estate = self.clone();
        estate
            .networks
            .iter_mut()
            .for_each(|it| it.is_locked = false);
        estate.vms.values_mut().for_each(|it| it.is_locked = false);
        estate
    }

    pub fn config(&self) -> String {
        let named = |kind: &str, key: String, name: u32, lines: String| {
            resource(kind, &key, &lines).replace(&format!("acc-{key}\""), &format!("acc-n{name}\""))
        };
        let mut text = format!(
            "provider \"opennebula\" {{\ndefault_tags {{\ntags = {{ release = {} }}\n}}\n}}\nresource \"terraform_data\" \"late\" {{ input = {} }}\n",
            self.release, self.late
        );
        for (key, it) in self.networks.iter().enumerate() {
            let lines = format!(
                "physical_device = \"eth{}\"; gateway = \"10.{key}.0.{}\"; {}",
                it.device,
                250 + it.gateway,
                lock(it.is_locked)
            );
            text += &resource("virtual_network", &format!("net{key}"), &lines);
            let _ = writeln!(
                text,
                "resource \"opennebula_virtual_network_address_range\" \"net{key}\" {{\nvirtual_network_id = opennebula_virtual_network.net{key}.id\nip4 = \"10.{key}.0.1\"\nsize = {}\n}}",
                200 + it.growth
            );
        }
        for (key, it) in &self.groups {
            let rule = format!(
                r#"rule {{ protocol = "TCP"; rule_type = "INBOUND"; range = {} }}"#,
                or_late(it.port)
            );
            text += &named("security_group", format!("g{key}"), it.name, rule);
        }
        for (key, it) in &self.images {
            let lines = format!(
                r#"datastore_id = 1; type = "DATABLOCK"; size = 8; persistent = {}"#,
                it.is_persistent
            );
            text += &named("image", format!("i{key}"), it.name, lines);
        }
        for (key, vm) in &self.vms {
            let mut lines = format!(
                "cpu = 0.01; memory = {}; context = {{ STAGE = {} }}; desired_state = {:?}; hard_shutdown = true; {}; ",
                or_late(vm.memory),
                or_late(vm.stage),
                vm.state,
                lock(vm.is_locked)
            );
            let disks = vm
                .disks
                .iter()
                .map(|(key, it)| ("disk", key, it.lines(*key), it.is_attachment));
            let nics = vm
                .nics
                .iter()
                .map(|(key, it)| ("nic", key, it.lines(*key), it.is_attachment));
            for (kind, part, body, is_attachment) in disks.chain(nics) {
                let _ = match is_attachment {
                    true => writeln!(
                        text,
                        "resource \"opennebula_virtual_machine_{kind}\" \"p{part}\" {{\nvirtual_machine_id = opennebula_virtual_machine.v{key}.id\n{body}\n}}"
                    ),
                    false => writeln!(lines, "{kind} {{\n{body}\n}}"),
                };
            }
            text += &named("virtual_machine", format!("v{key}"), vm.name, lines);
        }
        text
    }
}

impl Disk {
    fn lines(&self, key: u32) -> String {
        let source = match self.image {
            Some(image) => format!("image_id = opennebula_image.i{image}.id"),
            None => format!("volatile_type = \"fs\"\nsize = {}", self.size),
        };
        format!("{source}\ntarget = {:?}", target(key))
    }
}

impl Nic {
    pub fn address(&self) -> Option<String> {
        Some(format!("10.{}.0.{}", self.network, self.host?))
    }

    fn lines(&self, key: u32) -> String {
        let mut lines = format!(
            "name = \"n{key}\"\nnetwork_id = opennebula_virtual_network_address_range.net{}.virtual_network_id",
            self.network
        );
        lines.extend(self.address().map(|ip| format!("\nip = {ip:?}")));
        lines.extend(
            self.group
                .map(|key| format!("\nsecurity_groups = [opennebula_security_group.g{key}.id]")),
        );
        lines
    }
}
