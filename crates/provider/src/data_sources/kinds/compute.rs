//! Images, templates, VMs and their groups.

use opennebula_client::{ImageId, ImageType, Kind, Object, Template, Vector, VmTemplateId, kind};
use opennebula_runtime::filter::Candidate;
use opennebula_runtime::marker::{self, is_attachment};
use opennebula_runtime::text::is_yes;
use opennebula_runtime::vm::source::Reference;
use tfplugin::{Attr, Model, Presence, Value};

use crate::arguments::vm_spec::{Capacity, VmSections};
use crate::data_sources::kind::{Direction, Plural, from_pool};
use crate::data_sources::{Entry, LookupKind, Ownership};
use crate::framework::{Operation, Result};

const VM: &str = "opennebula_virtual_machine";
const CAPACITY: &[&str] = &["cpu", "vcpu", "memory"];
const NULLABLE: &[&str] = &[
    "cpu",
    "vcpu",
    "memory",
    "has_cpu",
    "has_vcpu",
    "has_memory",
    "sort_on",
    "order",
];

pub fn lookup_kinds() -> Vec<LookupKind> {
    let images = LookupKind {
        plural: Some(Plural {
            name: "opennebula_images",
            attribute: "images",
            sort_keys: &["id", "name", "size", "register_date"],
            order: None,
            amend: |_| {},
        }),
        ..LookupKind::pooled::<kind::Image>("opennebula_image", |op, freshness| {
            from_pool(op, freshness, image)
        })
    };
    let templates = LookupKind {
        plural: Some(Plural {
            name: "opennebula_templates",
            attribute: "templates",
            sort_keys: &["id", "name", "cpu", "vcpu", "memory", "register_date"],
            order: Some(Direction::Reversed),
            amend: lacking_capacity_as_official,
        }),
        nullable: NULLABLE,
        amend: Some(|op, template, state| Box::pin(resolve_names(op, template, state))),
        ..LookupKind::pooled::<kind::VmTemplate>("opennebula_template", |op, freshness| {
            from_pool(op, freshness, template)
        })
    };
    let vms = LookupKind {
        plural: Some(Plural {
            name: "opennebula_virtual_machines",
            attribute: "virtual_machines",
            sort_keys: &["id", "name", "cpu", "vcpu", "memory", "register_date"],
            order: Some(Direction::AsItReads),
            amend: |_| {},
        }),
        nullable: NULLABLE,
        tidy: tidy_vm,
        ..LookupKind::pooled::<kind::Vm>("opennebula_virtual_machine", |op, freshness| {
            from_pool(op, freshness, vm)
        })
    };
    let router_templates = LookupKind::pooled::<kind::VmTemplate>(
        "opennebula_virtual_router_instance_template",
        |op, freshness| {
            from_pool(op, freshness, |it: &Object<kind::VmTemplate>| {
                if is_for_routers(it) {
                    Some(Entry::of(it))
                } else {
                    None
                }
            })
        },
    );
    let router_instances = LookupKind::part(
        "opennebula_virtual_router_instance",
        "router instance",
        "opennebula_virtual_router",
        |op, freshness| {
            from_pool(op, freshness, |vm: &Object<kind::Vm>| {
                let router = vm.template.parsed("VROUTER_ID")?;
                let mut candidate = Candidate::of(vm);
                candidate.parent = Some(router);
                Some(candidate.into())
            })
        },
    );
    vec![
        images
            .with_data_source()
            .offering(&["state_name", "most_recent"])
            .with_facts::<ImageFacts>(),
        LookupKind::pooled::<kind::VmGroup>("opennebula_virtual_machine_group", |op, freshness| {
            from_pool(op, freshness, |group: &Object<kind::VmGroup>| {
                [Entry::of(group)]
            })
        })
        .with_data_source(),
        templates
            .with_data_source()
            .offering(CAPACITY)
            .offering(&["has_cpu", "has_vcpu", "has_memory", "most_recent"])
            .with_facts::<MachineFacts>(),
        vms.with_data_source()
            .offering(CAPACITY)
            .offering(&["cluster_id", "ip_address", "state_name", "most_recent"])
            .with_facts::<VmFacts>(),
        LookupKind {
            noun: "router template",
            ..router_templates
        },
        LookupKind {
            tidy: tidy_vm,
            ..router_instances
        },
        LookupKind::part(
            "opennebula_virtual_machine_disk",
            "attached disk",
            VM,
            |op, freshness| from_pool(op, freshness, |vm| attachments(vm, "DISK")),
        ),
        LookupKind::part(
            "opennebula_virtual_machine_nic",
            "attached NIC",
            VM,
            |op, freshness| from_pool(op, freshness, |vm| attachments(vm, "NIC")),
        ),
        LookupKind::part(
            "opennebula_virtual_machine_snapshot",
            "snapshot",
            VM,
            |op, freshness| from_pool(op, freshness, snapshots),
        ),
        LookupKind::part(
            "opennebula_virtual_machine_disk_snapshot",
            "disk snapshot",
            VM,
            |op, _| Box::pin(disk_snapshots(op)),
        ),
        LookupKind::part(
            "opennebula_scheduled_action",
            "scheduled action",
            VM,
            |op, freshness| from_pool(op, freshness, scheduled_actions),
        ),
    ]
}

#[derive(Clone, Default, Model)]
struct ImageFacts {
    /// Its size in MB.
    #[output]
    size: Attr<i64>,
    /// When it was made, in seconds since 1970.
    #[output]
    register_date: Attr<i64>,
}

fn image(image: &Object<kind::Image>) -> [Entry; 1] {
    let entry = Entry::from(Candidate::image(image));
    let facts = ImageFacts {
        size: image.parsed("SIZE").into(),
        register_date: entry.created.into(),
    };
    let is_backup = image.image_type() == ImageType::Backup;
    [entry
        .with_facts(&facts)
        .ownership_if(is_backup, Ownership::Foreign)]
}

#[derive(Clone, Default, Model)]
struct MachineFacts {
    #[flatten]
    capacity: Capacity,
    /// When it was made, in seconds since 1970.
    #[output]
    register_date: Attr<i64>,
}

#[derive(Clone, Default, Model)]
struct VmFacts {
    #[flatten]
    machine: MachineFacts,
    /// The IDs of the images that hold its backups, oldest first.
    #[output]
    backup_ids: Attr<Vec<ImageId>>,
}

fn machine_facts(candidate: &Candidate) -> MachineFacts {
    MachineFacts {
        capacity: Capacity {
            cpu: candidate.cpu.into(),
            vcpu: candidate.vcpu.into(),
            memory: candidate.memory.into(),
        },
        register_date: candidate.created.into(),
    }
}

/// The official list has -1 for what a template does not set.
fn lacking_capacity_as_official(template: &mut Value) {
    for name in CAPACITY {
        if template
            .get(name)
            .as_number()
            .is_some_and(|it| it.as_f64() == 0.0)
        {
            template.set(name, (-1).into());
        }
    }
}

fn is_for_routers(template: &Object<kind::VmTemplate>) -> bool {
    template.template.get("VROUTER").is_some_and(is_yes)
}

fn template(template: &Object<kind::VmTemplate>) -> [Entry; 1] {
    let candidate = Candidate::vm_template(template);
    let facts = machine_facts(&candidate);
    [Entry::from(candidate)
        .with_facts(&facts)
        .ownership_if(is_for_routers(template), Ownership::Foreign)]
}

fn vm(vm: &Object<kind::Vm>) -> [Entry; 1] {
    let is_taken = vm.template.contains("VROUTER_ID") || vm.user_template().contains("SERVICE_ID");
    let candidate = Candidate::vm(vm);
    let facts = VmFacts {
        machine: machine_facts(&candidate),
        backup_ids: vm.ids("BACKUPS/BACKUP_IDS").into(),
    };
    [Entry::from(candidate)
        .with_facts(&facts)
        .ownership_if(is_taken, Ownership::Foreign)]
}

fn parts(vm: &Object<kind::Vm>, word: &str, ids: impl Iterator<Item = u32>) -> Vec<Entry> {
    let part = |id| Candidate::of(vm).part(format!("{}:{id}", vm.id), &format!("{word} {id}"));
    ids.map(part).map(Entry::from).collect()
}

/// The devices that are resources of their own. All others are their VM's blocks.
fn attachments(vm: &Object<kind::Vm>, name: &str) -> Vec<Entry> {
    let devices = vm
        .template
        .vectors(name)
        .filter(|device| is_attachment(&vm.template, device));
    let entry = |device: &Vector| {
        let id: u32 = device.parsed(&format!("{name}_ID"))?;
        let word = name.to_lowercase();
        let mut part = Candidate::of(vm).part(format!("{}:{id}", vm.id), &format!("{word} {id}"));
        part.marker = device.get(marker::KEY).map(str::to_owned);
        Some(part.into())
    };
    devices.filter_map(entry).collect()
}

fn snapshots(vm: &Object<kind::Vm>) -> Vec<Entry> {
    parts(
        vm,
        "snapshot",
        vm.template
            .vectors("SNAPSHOT")
            .filter_map(|snapshot| snapshot.parsed("SNAPSHOT_ID")),
    )
}

/// Only a VM's own description is sure to have them.
async fn disk_snapshots(op: &Operation<'_>) -> Result<Vec<Entry>> {
    let has_any = |disk: &Vector| disk.parsed::<u64>("DISK_SNAPSHOT_TOTAL_SIZE") > Some(0);
    let mut entries = Vec::new();
    for listed in op
        .pool::<kind::Vm>()
        .await?
        .iter()
        .filter(|vm| vm.disks().any(has_any))
    {
        let Some(vm) = op.find(listed.id).await? else {
            continue;
        };
        for tree in vm.xml().all("SNAPSHOTS") {
            let disk = tree.field("DISK_ID").unwrap_or_default();
            for id in tree.all("SNAPSHOT").filter_map(|it| it.field("ID")) {
                let name = format!("disk {disk} snapshot {id}");
                entries.push(
                    Candidate::of(&vm)
                        .part(format!("{}:{disk}:{id}", vm.id), &name)
                        .into(),
                );
            }
        }
    }
    Ok(entries)
}

fn scheduled_actions(vm: &Object<kind::Vm>) -> Vec<Entry> {
    parts(
        vm,
        "action",
        vm.ids::<()>("SCHED_ACTIONS").into_iter().map(u32::from),
    )
}

/// Gives the ID of each image and network that the template's devices only name.
async fn resolve_names(op: &Operation<'_>, entry: &Entry, state: &mut Value) -> Result<()> {
    // The facts have these, and null where an import has 0.
    CAPACITY
        .iter()
        .for_each(|name| state.set(name, Value::Null));
    let Some(Object { template, .. }) = op.pooled(VmTemplateId::new(entry.id)).await else {
        return Ok(());
    };
    resolve::<kind::Image>(op, &template, state, "disk", "IMAGE").await?;
    resolve::<kind::Network>(op, &template, state, "nic", "NETWORK").await?;
    resolve::<kind::Network>(op, &template, state, "nic_alias", "NETWORK").await
}

async fn resolve<K: Kind>(
    op: &Operation<'_>,
    template: &Template,
    state: &mut Value,
    name: &str,
    reference: &str,
) -> Result<()> {
    let mut blocks = state.get(name).items().to_vec();
    for (block, device) in blocks
        .iter_mut()
        .zip(template.vectors(&name.to_uppercase()))
    {
        if let Some(named @ Reference::Name { .. }) = Reference::of(device)
            && let Some(id) = named.find::<K>(op).await?
        {
            block.set(
                &format!("{}_id", reference.to_lowercase()),
                i64::from(id.get()).into(),
            );
        }
    }
    state.set(name, Value::List(blocks));
    Ok(())
}

/// A copy of the configuration must not share a UUID, a port, a MAC or a host that the server picked.
fn tidy_vm(state: &mut Value) {
    for name in ["host_id", "system_datastore_id"] {
        state.set(name, Value::Null);
    }
    let has_aliases = !state.get("nic_alias").items().is_empty();
    let is_chosen_for_device = |block: &Value, name: &str| match name {
        "driver" | "dev_prefix" | "ip6_global" | "ip6_ula" | "ip6_link" | "physical_device"
        | "network" => true,
        "mac" => block.get("ip").as_str().is_some_and(|ip| !ip.is_empty()),
        "name" => !has_aliases && *block.get(name) == format!("NIC{}", block.get("nic_id")).into(),
        _ => false,
    };
    let sections = VmSections::schema()
        .members
        .iter()
        .filter(|member| member.is_block);
    for list in sections
        .map(|member| member.name)
        .chain(["disk", "nic", "nic_alias"])
    {
        let is_chosen = |block: &Value, name: &str| match VmSections::schema().member(list) {
            Some(section) => section
                .block_schema()
                .and_then(|it| it.member(name))
                .is_some_and(|it| it.presence == Presence::ServerDefault),
            None => is_chosen_for_device(block, name),
        };
        let tidied = |block: &Value| {
            let kept = block.entries().filter(|(name, _)| !is_chosen(block, name));
            Value::Map(
                kept.map(|(name, value)| (name.clone(), value.clone()))
                    .collect(),
            )
        };
        state.set(
            list,
            Value::List(state.get(list).items().iter().map(tidied).collect()),
        );
    }
}
