//! Makes a VM as the official provider's 1.5.0 does, and writes the state that it would.

use opennebula_client::kind::Vm;
use opennebula_client::{Id, Object, Template, Vector};
use serde_json::{Value, json};

use super::config::{Block, Config, Kind};
use super::devices::{Device, Tracker};
use crate::rig::Cloud;

pub fn create(cloud: &Cloud, config: &Config) -> Value {
    let arguments = &config.arguments;
    let name = arguments["name"].as_str().unwrap();
    let mut template = Template::new().with("NAME", name);
    for key in ["cpu", "memory"] {
        template.set(key, &arguments[key]);
    }
    template.push(Vector::new("CONTEXT").with("NETWORK", "YES"));
    (config.blocks.iter()).for_each(|block| template.push(vector(block)));
    let client = &cloud.client;
    let id = match arguments.get("template_id").and_then(Value::as_u64) {
        Some(id) => {
            let id = Id::new(id as u32);
            cloud.call(client.template_instantiate(id, name, false, &template, false))
        }
        None => cloud.call(client.vm_allocate(&template, false)),
    };
    cloud.wait_until(id, Object::is_running);
    state(config, &cloud.object(id))
}

fn vector(block: &Block) -> Vector {
    let mut vector = Vector::new(block.kind.name());
    for (key, value) in block.json().as_object().unwrap() {
        let key = key.strip_prefix("volatile_").unwrap_or(key);
        vector.set(key, value.to_string().trim_matches(['"', '[', ']']));
    }
    vector
}

fn state(config: &Config, vm: &Object<Vm>) -> Value {
    let mut state = json!({
        "id": vm.id.to_string(), "state": 3, "lcmstate": 3, "permissions": "600",
        "uid": 0, "uname": "oneadmin", "gid": 0, "gname": "oneadmin",
        "template_id": -1, "vcpu": -1, "timeout": 20, "on_disk_change": "swap", "pending": false,
        "description": "", "sched_requirements": "", "sched_ds_requirements": "",
        "default_tags": {}, "tags_all": {}, "template_tags": {}, "template_section_names": {},
        "cpumodel": [], "graphics": [], "os": [], "raw": [], "template_section": [], "vmgroup": [],
    });
    (state.as_object_mut().unwrap()).extend(config.arguments.clone());
    if let Some(nic) = vm.nics().next() {
        for key in ["ip", "ip6", "ip6_global", "ip6_link", "ip6_ula"] {
            state[key] = nic.get(key).unwrap_or_default().into();
        }
    }
    let mut tracker = Tracker::default();
    tracker.observe(vm, &[]);
    for kind in Kind::ALL {
        let devices = tracker.devices.iter().filter(|device| device.kind == kind);
        let (own, inherited): (Vec<_>, Vec<_>) = match config.of(kind).next() {
            Some(_) => (devices.map(|d| block(config, d)).collect(), Vec::new()),
            None => (Vec::new(), devices.map(|d| outputs(d, false)).collect()),
        };
        state[kind.name()] = own.into();
        state[format!("template_{}", kind.name())] = inherited.into();
    }
    state
}

/// A device borrows the choice of arguments from the first block that it does not contradict,
/// whatever that block's image or network.
fn block(config: &Config, device: &Device) -> Value {
    let kind = device.kind;
    let has_groups = |block: &Block| {
        let list = |groups: Option<Value>| groups.and_then(|groups| groups.as_array().cloned());
        let held = list(device.setting("security_groups")).unwrap_or_default();
        let wanted = list(block.get("security_groups").cloned()).unwrap_or_default();
        wanted.iter().all(|group| held.contains(group))
    };
    let fits = |block: &&Block| {
        let mut keys = block.settings.keys();
        let is_source_right = match kind {
            Kind::Disk => block.source.is_some() || device.source().is_none(),
            Kind::Nic => true,
            Kind::Alias => block.source == device.source(),
        };
        is_source_right
            && has_groups(block)
            && keys.all(|&key| key == "security_groups" || device.obeys(block, key))
    };
    let model = config.of(kind).find(fits).unwrap();
    let mut block = outputs(device, true);
    let texts = match kind {
        Kind::Disk => "cache dev_prefix discard driver io target volatile_format volatile_type",
        Kind::Nic => {
            "dns gateway ip ip6 ip6_global ip6_link ip6_ula mac method model name \
             physical_device sched_rank sched_requirements virtio_queues"
        }
        Kind::Alias => "dns gateway ip ip6 ip6_global ip6_link ip6_ula mac name network",
    };
    texts.split(' ').for_each(|key| block[key] = "".into());
    match kind {
        Kind::Disk => block["size"] = 0.into(),
        _ => block["security_groups"] = json!([]),
    }
    if kind == Kind::Nic {
        block["network_mode_auto"] = false.into();
    }
    for key in model.settings.keys() {
        block[key] = device.setting(key).unwrap();
    }
    if device.source().is_none() {
        block["volatile_type"] = "fs".into();
        block["dev_prefix"] = if model.source.is_none() { "vd" } else { "" }.into();
    }
    block
}

fn outputs(device: &Device, is_of_block: bool) -> Value {
    let (kind, vector) = (device.kind, &device.vector);
    let text = |key: &str| json!(vector.get(key).unwrap_or_default());
    let source = device.source().map_or(-1, i64::from);
    let mut outputs = json!({ kind.id_key(): device.id(), kind.source_key(): source });
    let mut add = |key: &str, value: Value| outputs[format!("computed_{key}")] = value;
    let texts = match kind {
        Kind::Disk => "cache dev_prefix discard driver io target",
        Kind::Nic => "alias_ids model virtio_queues",
        Kind::Alias => "network parent",
    };
    texts.split(' ').for_each(|key| add(key, text(key)));
    if kind == Kind::Disk {
        add("size", device.size().into());
        add("volatile_format", text("FORMAT"));
        return outputs;
    }
    let texts = "dns gateway ip ip6 ip6_global ip6_link ip6_ula mac method name";
    texts.split(' ').for_each(|key| add(key, text(key)));
    let groups = device.setting("security_groups");
    let unset = if is_of_block { json!([]) } else { json!([0]) };
    add("security_groups", groups.unwrap_or(unset));
    if kind == Kind::Nic {
        add("physical_device", text("PHYDEV"));
        outputs["network"] = text("NETWORK");
    } else {
        for key in ["alias_id", "network_id", "parent_id"] {
            add(key, vector.parsed::<u32>(key).into());
        }
    }
    outputs
}
