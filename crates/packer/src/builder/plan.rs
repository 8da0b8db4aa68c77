//! The builder's arguments, checked as far as that can be done without a cloud.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::Duration;

use anyhow::Result;
use opennebula_client::{
    DatastoreId, Permissions, Template, Vector, check_key, check_name, check_value,
};
use opennebula_runtime::marker;

use super::config::{self, Config};
use crate::cloud::Connection;
use crate::lookup::{Criteria, Lookup};
use crate::protocol::{Problems, given};
use crate::ssh;

pub const NO_ISO: &str = "Installing from an ISO is not supported. Do that with Packer's `qemu` builder, upload its result, and start from that image";

/// The attributes that have an argument of their own.
const ARGUMENTS: [(&str, &str); 7] = [
    ("NAME", "vm_name"),
    ("CPU", "cpu"),
    ("VCPU", "vcpu"),
    ("MEMORY", "memory"),
    ("DISK", "disk"),
    ("NIC", "network"),
    ("CONTEXT", "context"),
];

pub struct Plan {
    pub connection: Connection,
    pub machine: Machine,
    pub ssh: Option<ssh::Settings>,
    /// None if nothing is saved.
    pub output: Option<Output>,
    pub save_timeout: Duration,
}

pub struct Machine {
    pub image: Option<Lookup>,
    pub template: Option<Lookup>,
    pub name: Option<String>,
    pub capacity: Template,
    pub disk_size: u32,
    pub disks: Vec<Disk>,
    pub nics: Vec<(Lookup, Vector)>,
    pub context: Template,
    pub attributes: Template,
    pub wait_for: Goal,
    pub boot_timeout: Duration,
    pub shutdown_command: Option<String>,
    pub shutdown_timeout: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Running,
    Ready,
    Poweroff,
}

pub struct Disk {
    pub image: Option<Lookup>,
    pub size: u32,
    pub image_name: Option<String>,
    pub is_kept: bool,
}

pub struct Output {
    pub image_name: String,
    pub template_name: Option<String>,
    pub datastore: Option<DatastoreId>,
    /// The tags and the description.
    pub attributes: Template,
    pub group: Option<String>,
    pub permissions: Option<Permissions>,
}

impl Plan {
    pub fn of(config: Config) -> Result<Self> {
        let mut problems = Problems::default();
        refuse(&config.unsupported, &mut problems)?;
        config.connection.check(&mut problems);
        let machine = machine(&config.machine, &mut problems);
        let ssh = config.ssh.check(&mut problems);
        if ssh.is_some() && machine.wait_for == Goal::Poweroff {
            problems.add("wait_for", "\"poweroff\" needs `communicator = \"none\"`");
        }
        if ssh.is_none() && machine.shutdown_command.is_some() {
            problems.add("shutdown_command", "it needs the communicator \"ssh\"");
        }
        let output = output(&config.output, &mut problems);
        let mut names = BTreeSet::from_iter(output.as_ref().map(|it| &it.image_name));
        for (index, disk) in machine.disks.iter().enumerate() {
            if disk.image_name.as_ref().is_some_and(|it| !names.insert(it)) {
                let path = format!("disk[{index}].image_name");
                problems.add(&path, "another disk is saved under that name");
            }
        }
        let hour = Duration::from_secs(3600);
        let save_timeout = problems.limit("save_timeout", &config.output.save_timeout, hour);
        problems.or(Self {
            connection: config.connection,
            machine,
            ssh,
            output,
            save_timeout,
        })
    }
}

fn refuse(unsupported: &config::Unsupported, problems: &mut Problems) -> Result<()> {
    let arguments = serde_json::to_value(unsupported)?;
    let given = (arguments.as_object().into_iter().flatten()).filter(|(_, it)| !it.is_null());
    let (winrm, iso): (Vec<_>, _) =
        (given.map(|(name, _)| name.as_str())).partition(|name| name.starts_with("winrm"));
    for (names, reason) in [(iso, NO_ISO), (winrm, ssh::NO_WINRM)] {
        if !names.is_empty() {
            problems.add(&names.join(", "), reason);
        }
    }
    Ok(())
}

fn machine(config: &config::Machine, problems: &mut Problems) -> Machine {
    if config.source_image.is_none() && config.source_template.is_none() {
        problems.add(
            "source_image",
            "this block or `source_template` is required",
        );
    }
    if config.cpu < 0.0 {
        problems.add("cpu", "it must be more than 0");
    }
    let amounts = [
        ("CPU", config.cpu),
        ("VCPU", config.vcpu.into()),
        ("MEMORY", config.memory.into()),
    ];
    let goals = [
        ("running", Goal::Running),
        ("ready", Goal::Ready),
        ("poweroff", Goal::Poweroff),
    ];
    let boot = Duration::from_secs(20 * 60);
    let shutdown = Duration::from_secs(given(&config.shutdown_command).map_or(170, |_| 300));
    Machine {
        image: lookup("source_image", &config.source_image, problems),
        template: lookup("source_template", &config.source_template, problems),
        name: name("vm_name", &config.vm_name, problems),
        capacity: Template::from_iter(amounts.into_iter().filter(|(_, it)| *it > 0.0)),
        disk_size: config.disk_size,
        disks: Vec::from_iter((0..).zip(&config.disk).map(|(n, it)| disk(n, it, problems))),
        nics: Vec::from_iter(
            (0..)
                .zip(&config.network)
                .map(|(n, it)| nic(n, it, problems)),
        ),
        context: pairs("context", &config.context, problems),
        attributes: (problems.parse("vm_attributes", given(&config.vm_attributes), attributes))
            .unwrap_or_default(),
        wait_for: (problems.choice("wait_for", &config.wait_for, &goals)).unwrap_or(Goal::Running),
        boot_timeout: problems.limit("boot_timeout", &config.boot_timeout, boot),
        shutdown_command: given(&config.shutdown_command).map(str::to_owned),
        shutdown_timeout: problems.limit("shutdown_timeout", &config.shutdown_timeout, shutdown),
    }
}

fn disk(index: usize, config: &config::Disk, problems: &mut Problems) -> Disk {
    let path = |argument| format!("disk[{index}].{argument}");
    if config.source_image.is_none() && config.size.is_none() {
        problems.add(&path("size"), "it is required without a `source_image`");
    }
    Disk {
        image: lookup(&path("source_image"), &config.source_image, problems),
        size: config.size.unwrap_or_default(),
        image_name: name(&path("image_name"), &config.image_name, problems),
        is_kept: !config.skip_create_image,
    }
}

fn nic(index: usize, config: &config::Network, problems: &mut Problems) -> (Lookup, Vector) {
    let (path, mut nic) = (format!("network[{index}]"), Vector::new("NIC"));
    match problems.parse(&format!("{path}.ip"), given(&config.ip), str::parse) {
        Some(IpAddr::V4(address)) => nic.set("IP", address),
        Some(IpAddr::V6(address)) => nic.set("IP6", address),
        None => {}
    }
    nic.extend(
        value(&format!("{path}.model"), given(&config.model), problems).map(|it| ("MODEL", it)),
    );
    if !config.security_groups.is_empty() {
        let ids = Vec::from_iter(config.security_groups.iter().map(u32::to_string));
        nic.set("SECURITY_GROUPS", ids.join(","));
    }
    (config.criteria.check(&path, problems), nic)
}

fn output(config: &config::Output, problems: &mut Problems) -> Option<Output> {
    if given(&config.image_name).is_none() && !config.skip_create_image {
        problems.add(
            "image_name",
            "it is required, unless `skip_create_image` is set",
        );
    }
    let mut attributes = pairs("tags", &config.tags, problems);
    if let Some(text) = value("description", given(&config.description), problems) {
        attributes.set("DESCRIPTION", text);
    }
    let reserved = ARGUMENTS.iter().map(|(key, _)| *key).chain([marker::KEY]);
    for key in reserved.filter(|key| attributes.contains(key)) {
        problems.add(
            "tags",
            format!("{key} has a meaning of its own in OpenNebula, so choose another key"),
        );
    }
    let output = Output {
        image_name: name("image_name", &config.image_name, problems).unwrap_or_default(),
        template_name: name("template_name", &config.template_name, problems),
        datastore: config.datastore_id.map(Into::into),
        attributes,
        group: given(&config.group).map(str::to_owned),
        permissions: problems.parse("permissions", given(&config.permissions), str::parse),
    };
    if config.skip_create_image {
        None
    } else {
        Some(output)
    }
}

fn lookup(path: &str, block: &Option<Criteria>, problems: &mut Problems) -> Option<Lookup> {
    Some(block.as_ref()?.check(path, problems))
}

fn name(path: &str, text: &Option<String>, problems: &mut Problems) -> Option<String> {
    problems.parse(path, given(text), |text| match check_name(text) {
        Ok(()) if text.trim() != text => Err("a name cannot start or end with a blank".to_owned()),
        Ok(()) => Ok(text.to_owned()),
        Err(why) if text.contains("{{") => Err(format!(
            "{why}. For what `{{{{timestamp}}}}` cannot say, use HCL's functions, such as formatdate()"
        )),
        Err(why) => Err(why),
    })
}

fn value<'a>(path: &str, text: Option<&'a str>, problems: &mut Problems) -> Option<&'a str> {
    problems.parse(path, text, |text| check_value(text).map(|()| text))
}

fn pairs(path: &str, map: &BTreeMap<String, String>, problems: &mut Problems) -> Template {
    let mut template = Template::new();
    for (key, text) in map {
        problems.parse(path, key.as_str(), check_key);
        if template.contains(key) {
            problems.add(
                path,
                format!("{key:?} is there twice, since OpenNebula's keys have no case"),
            );
        }
        let text = value(&format!("{path}.{key}"), Some(text), problems);
        template.set(key, text.unwrap_or_default());
    }
    template
}

fn attributes(text: &str) -> Result<Template, String> {
    let template = Template::from_text(text).map_err(|error| error.to_string())?;
    template.to_xml().map_err(|error| error.to_string())?;
    match ARGUMENTS.iter().find(|(key, _)| template.contains(key)) {
        Some((key, argument)) => Err(format!("use `{argument}` for {key}")),
        None => Ok(template),
    }
}
