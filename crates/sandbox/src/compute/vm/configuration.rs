//! The sections that `updateconf` edits: OS, FEATURES, GRAPHICS and the like.

use super::{State, Vm, context, method};
use crate::DriverAction;
use crate::cloud::{Call, Cloud, Failure, Id, Methods, Object, Reply, Right};
use crate::compute::yes_no;
use crate::template::{Attribute, Template, Vector};
use crate::xml::Element;

/// The keys of each section that can change. Others are kept as they are, or ignored if sent.
#[rustfmt::skip]
const SECTIONS: &[(&str, &[&str])] = &[
    ("CPU_MODEL", &["FEATURES", "MODEL"]),
    ("FEATURES", &["ACPI", "APIC", "GIC", "GUEST_AGENT", "HYPERV", "IOTHREADS", "LOCALTIME", "MIGRATE_AUTO_CONVERGE",
        "MIGRATE_COMPRESSED", "PAE", "RAS", "VIRTIO_BLK_QUEUES", "VIRTIO_SCSI_QUEUES"]),
    ("GRAPHICS", &["COMMAND", "KEYMAP", "LISTEN", "PASSWD", "TYPE"]),
    ("INPUT", &["BUS", "TYPE"]),
    ("OS", &["ARCH", "BOOT", "BOOTLOADER", "FIRMWARE", "FIRMWARE_FORMAT", "INITRD", "KERNEL", "KERNEL_CMD", "MACHINE",
        "ROOT", "SD_DISK_BUS", "UUID"]),
    ("RAW", &["DATA", "DATA_VMX", "TYPE", "VALIDATE"]),
    ("VIDEO", &["ATS", "IOMMU", "RESOLUTION", "TYPE", "VRAM"]),
];

const FLAGS: &[&str] = &[
    "ACPI",
    "APIC",
    "GUEST_AGENT",
    "HYPERV",
    "LOCALTIME",
    "MIGRATE_COMPRESSED",
    "PAE",
    "RAS",
];
pub const FIRST_VNC_PORT: Id = 5900;

pub fn register(methods: &mut Methods) {
    method(methods, "updateconf", Right::Manage, update);
}

pub fn adopt(cloud: &Cloud, vm: &mut Vm) -> Result<(), String> {
    let mut os = match vm.meta.template.remove("OS").as_slice() {
        [] => Vector::default(),
        [Attribute::Vector(os)] => os.clone(),
        [Attribute::Single(_)] => return Err("Internal error parsing OS attribute.".into()),
        _ => return Err("Only one OS attribute can be defined.".into()),
    };
    os.set_default("UUID", uuid());
    if !cloud.is_v6() {
        os.set_default("MACHINE", "q35");
    }
    // oned adds these paths at deployment, for the system datastore that it chose.
    for key in ["KERNEL", "INITRD"] {
        if os.filled(&format!("{key}_DS")).is_some() {
            let (id, file) = (vm.meta.id, key.to_lowercase());
            os.set(key, format!("/var/lib/one//datastores/0/{id}/{file}"));
        }
    }
    vm.template.set_vector("OS", os);
    check_raw(&vm.template)?;
    Ok(normalise(cloud, &mut vm.template)?)
}

fn uuid() -> String {
    let hex = |length| (0..length).map(|_| fastrand::digit(16)).collect::<String>();
    format!("{}-{}-4{}-8{}-{}", hex(8), hex(4), hex(3), hex(3), hex(12))
}

/// The server checks the data against libvirt's schema; the sandbox, that it is made of known elements.
fn check_raw(template: &Template) -> Result<(), &'static str> {
    #[rustfmt::skip]
    const ELEMENTS: &[&str] = &[
        "blkiotune", "clock", "cpu", "cputune", "description", "devices", "features", "idmap", "iothreadids", "iothreads",
        "keywrap", "launchSecurity", "maxMemory", "memoryBacking", "memtune", "metadata", "numatune", "on_crash",
        "on_lockfailure", "on_poweroff", "on_reboot", "os", "perf", "pm", "resource", "seclabel", "sysinfo", "title", "vcpu",
    ];
    let Some(raw) = template
        .vector("RAW")
        .filter(|raw| raw.get("VALIDATE").is_none() || raw.is_yes("VALIDATE"))
    else {
        return Ok(());
    };
    let known =
        |element: &Element| ELEMENTS.contains(&element.name.as_str()) || element.name.contains(':');
    let valid = Element::parse(&format!("<domain>{}</domain>", raw.text("DATA")))
        .is_ok_and(|domain| domain.elements().all(known));
    if valid || !raw.text("TYPE").eq_ignore_ascii_case("kvm") {
        Ok(())
    } else {
        Err("Invalid RAW section: cannot validate DATA with domain.rng schema")
    }
}

fn normalise(cloud: &Cloud, template: &mut Template) -> Result<(), &'static str> {
    if let Some(features) = template.vector_mut("FEATURES")
        && !cloud.is_v6()
    {
        let flags = FLAGS
            .iter()
            .filter(|key| features.filled(key).is_some())
            .map(|&key| (key, yes_no(features.is_yes(key))));
        features.merge(flags.collect());
    }
    if let Some(graphics) = template.vector_mut("GRAPHICS") {
        if graphics.filled("PORT").is_some() && graphics.number::<u16>("PORT").is_none() {
            return Err("Wrong PORT number in GRAPHICS attribute");
        }
        if graphics.is_yes("RANDOM_PASSWD") {
            graphics.set_default(
                "PASSWD",
                (0..64).map(|_| fastrand::digit(16)).collect::<String>(),
            );
        }
        let longest = match graphics.text("TYPE").to_ascii_lowercase().as_str() {
            "vnc" => 8,
            "spice" => 59,
            _ => usize::MAX,
        };
        if let Some(password) = graphics.remove("PASSWD") {
            graphics.set("PASSWD", password.chars().take(longest).collect::<String>());
        }
    }
    if let Some(video) = template.vector_mut("VIDEO") {
        let kind = video
            .filled("TYPE")
            .ok_or("Video TYPE is required")?
            .to_ascii_lowercase();
        if !["none", "vga", "cirrus", "virtio"].contains(&kind.as_str()) {
            return Err("Invalid video TYPE, should be either: none, vga, cirrus, or virtio");
        }
        video.set("TYPE", kind);
    }
    Ok(())
}

/// Numbers the devices that OS/BOOT names, in their ORDER keys.
pub fn set_boot_order(template: &mut Template) -> Result<(), String> {
    for kind in ["DISK", "NIC"] {
        template
            .vectors_mut(kind)
            .for_each(|device| _ = device.remove("ORDER"));
    }
    let boot = template
        .vector("OS")
        .map_or("", |os| os.text("BOOT"))
        .to_owned();
    for (index, entry) in boot
        .to_ascii_uppercase()
        .split(',')
        .filter(|entry| !entry.is_empty())
        .enumerate()
    {
        let (kind, id) = (["DISK", "NIC"].into_iter())
            .find_map(|kind| Some((kind, entry.strip_prefix(kind)?.parse::<u32>().ok()?)))
            .ok_or_else(|| format!("Wrong OS/BOOT value: \"{boot}\" should be a comma-separated list of disk# or nic#"))?;
        let key = format!("{kind}_ID");
        let device = template
            .vectors_mut(kind)
            .find(|device| device.number(&key) == Some(id));
        device
            .ok_or_else(|| format!("Wrong OS/BOOT value. Device with {key} {id} not found"))?
            .set("ORDER", index + 1);
    }
    Ok(())
}

fn accepts_update(state: State) -> bool {
    use State::*;
    matches!(
        state,
        Pending
            | Hold
            | Poweroff
            | Undeployed
            | Cloning
            | CloningFailure
            | Running
            | Prolog
            | PrologFailure
            | PrologUndeploy
            | PrologUndeployFailure
            | BootFailure
            | BootUndeployFailure
            | Shutdown
            | ShutdownPoweroff
            | ShutdownUndeploy
            | Epilog
            | EpilogFailure
            | EpilogUndeploy
            | EpilogUndeployFailure
            | CleanupDelete
            | CleanupResubmit
            | HotplugSaveasPoweroff
            | HotplugPrologPoweroff
            | HotplugEpilogPoweroff
            | PrologMigratePoweroff
            | DiskSnapshotPoweroff
            | DiskSnapshotRevertPoweroff
            | DiskSnapshotDeletePoweroff
    )
}

fn update(cloud: &mut Cloud, vm: &mut Vm, call: &Call) -> Reply {
    let (sent, merges) = (cloud.parse(call.string(1)?)?, call.merges(2)?);
    if let Some(name) = restricted_change(vm, call, &sent) {
        return Err(Failure::forbidden(
            call.session.uid,
            format!("Template includes a restricted attribute {name}"),
        ));
    }
    if !accepts_update(vm.state) {
        return Err(Failure::internal(format!(
            "configuration cannot be updated in state {}",
            vm.state
        )));
    }
    let template = updated(cloud, vm, &sent, merges).map_err(Failure::internal)?;
    if !template.is_storable() {
        return Ok(vm.id().into());
    }
    if let Some(config) = sent.vector("BACKUP_CONFIG") {
        vm.configure_backups(config, merges);
    }
    let context_changed = template.vector("CONTEXT") != vm.template.vector("CONTEXT");
    vm.template = template;
    if let Some(graphics) = vm.template.vector_mut("GRAPHICS")
        && vm.host.is_some()
    {
        graphics.set_default("PORT", FIRST_VNC_PORT);
    }
    if context_changed && vm.state == State::Running {
        // A failure does not undo the change.
        vm.detour(
            cloud,
            State::Hotplug,
            DriverAction::UpdateConf,
            |_, _, _| (),
        );
    }
    Ok(vm.id().into())
}

/// In either mode, a section that is sent must repeat its restricted keys. One that is not, passes.
fn restricted_change(vm: &Vm, call: &Call, sent: &Template) -> Option<&'static str> {
    let mut judged = vm.template.clone();
    for (name, keys) in SECTIONS {
        let section: Vector = (sent.vector(name).into_iter().flat_map(Vector::iter))
            .filter(|(key, value)| keys.contains(key) && !value.is_empty())
            .collect();
        if !section.is_empty() {
            judged.set_vector(name, section);
        }
    }
    if let Some(context) = sent.vector("CONTEXT") {
        judged.set_vector("CONTEXT", context.clone());
    }
    (call.session).restricted_change::<Vm>(&vm.template, &mut judged)
}

fn updated(cloud: &Cloud, vm: &Vm, sent: &Template, merges: bool) -> Result<Template, String> {
    check_raw(sent)?;
    let mut template = vm.template.clone();
    for (name, keys) in SECTIONS {
        match (template.vector_mut(name), sent.vector(name)) {
            (Some(section), Some(new)) => {
                section.retain(|key| merges || !keys.contains(&key));
                section.merge(new.only(keys));
            }
            (None, Some(new)) => template.set_vector(name, new.only(keys)),
            (_, None) if merges => {}
            (_, None) => _ = template.remove(name),
        }
    }
    set_boot_order(&mut template)?;
    if let Some(new) = sent.vector("CONTEXT") {
        template.set_vector("CONTEXT", context::updated(cloud, vm, new, merges)?);
    }
    normalise(cloud, &mut template)?;
    template.encrypt(Vm::ENCRYPTED);
    Ok(template)
}
