//! Where a value names another object: as an ID, by name, or by an ID inside text.

use std::any::TypeId;
use std::ops::Range;
use std::sync::LazyLock;

use opennebula_client::{Id, kind};
use regex::Regex;
use tfplugin::{Member, Number, Value};

/// Another object, by the type of its IDs.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Target {
    Id(TypeId, i64),
    Name(TypeId, String),
    /// An address range, by its network's ID and its own.
    Range(i64, i64),
}

static FILE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(?i)\$FILE\[\s*IMAGE_ID\s*=\s*"?(\d+)"#).ok());
/// The default answer to a service template's question for a network.
static NETWORK_QUESTION: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^[MO]\|network\|.*\|(id|reserve_from|template_id):(\d+)").ok());

fn of<K: 'static>() -> TypeId {
    TypeId::of::<Id<K>>()
}

/// What a whole value of `member` names, in a resource with this configuration.
pub fn in_value(member: &Member, value: &Value, config: &Value) -> Option<Target> {
    let named = match member.name {
        "owner" | "uname" | "image_owner" => of::<kind::User>(),
        "group" | "gname" => of::<kind::Group>(),
        "image" => of::<kind::Image>(),
        "network" | "network_name" => of::<kind::Network>(),
        "reservation_ar_id" | "ar_id" => {
            let [network, range] =
                [config.get("reservation_vnet"), value].map(|it| it.as_number()?.as_i64());
            return Some(Target::Range(network?, range?));
        }
        _ => {
            let id = value.as_number().and_then(Number::as_i64);
            let id = id.or_else(|| value.as_str()?.parse().ok())?;
            let ty = match (member.name, config.get("type").as_str().unwrap_or_default()) {
                ("origin_id", "IMAGE") => of::<kind::Image>(),
                ("origin_id", "VMTEMPLATE") => of::<kind::VmTemplate>(),
                ("origin_id", _) => of::<kind::ServiceTemplate>(),
                _ => id_type(member)?,
            };
            return Some(Target::Id(ty, id));
        }
    };
    Some(Target::Name(named, value.as_str()?.to_owned()))
}

/// What a member refers to. A few hold IDs as text, or beside a number that means "all".
fn id_type(member: &Member) -> Option<TypeId> {
    member.id_type.or_else(|| {
        Some(match member.name {
            "cluster_ids" => of::<kind::Cluster>(),
            "compatible_system_datastore" | "datastore_ids" => of::<kind::Datastore>(),
            "host_ids" => of::<kind::Host>(),
            "network_id" | "vnet_ids" => of::<kind::Network>(),
            _ => return None,
        })
    })
}

/// What the value under `key` in a service template's JSON names.
pub fn in_json(key: &str, id: i64) -> Option<Target> {
    let ty = match key {
        "vm_template" | "template_id" => of::<kind::VmTemplate>(),
        "reserve_from" => of::<kind::Network>(),
        _ => return None,
    };
    Some(Target::Id(ty, id))
}

/// The IDs inside the text of the argument `name` of `resource`, each with its place.
pub fn in_text(resource: &str, name: &str, text: &str) -> Vec<(Range<usize>, Target)> {
    let mut found = Vec::new();
    if resource == "opennebula_acl" {
        found.extend(in_rule(name, text));
    }
    let files = FILE.iter().flat_map(|pattern| pattern.captures_iter(text));
    found.extend(files.filter_map(|it| Some((it.get(1)?.range(), of::<kind::Image>()))));
    if let Some(question) = NETWORK_QUESTION.as_ref().and_then(|it| it.captures(text)) {
        let ty = match &question[1] {
            "template_id" => of::<kind::NetworkTemplate>(),
            _ => of::<kind::Network>(),
        };
        found.extend(question.get(2).map(|id| (id.range(), ty)));
    }
    found.sort_by_key(|(place, _)| place.start);
    let target = |(place, ty): (Range<usize>, _)| {
        let id = text[place.clone()].parse().ok()?;
        Some((place, Target::Id(ty, id)))
    };
    found.into_iter().filter_map(target).collect()
}

/// The ID at the end of a rule's `user` or `resource`, such as `@7` or `IMAGE/#7`.
fn in_rule(name: &str, text: &str) -> Option<(Range<usize>, TypeId)> {
    let at = text.rfind(['#', '@', '%'])?;
    let ty = match (name, &text[..=at]) {
        ("zone", _) => return None,
        (_, start) if start.ends_with('@') => of::<kind::Group>(),
        (_, start) if start.ends_with('%') => of::<kind::Cluster>(),
        ("user", _) | (_, "USER/#") => of::<kind::User>(),
        (_, "BACKUPJOB/#") => of::<kind::BackupJob>(),
        (_, "CLUSTER/#") => of::<kind::Cluster>(),
        (_, "DATASTORE/#") => of::<kind::Datastore>(),
        (_, "DOCUMENT/#") => of::<kind::ServiceTemplate>(),
        (_, "GROUP/#") => of::<kind::Group>(),
        (_, "HOST/#") => of::<kind::Host>(),
        (_, "IMAGE/#") => of::<kind::Image>(),
        (_, "MARKETPLACE/#") => of::<kind::Marketplace>(),
        (_, "MARKETPLACEAPP/#") => of::<kind::Appliance>(),
        (_, "NET/#") => of::<kind::Network>(),
        (_, "SECGROUP/#") => of::<kind::SecurityGroup>(),
        (_, "TEMPLATE/#") => of::<kind::VmTemplate>(),
        (_, "VDC/#") => of::<kind::Vdc>(),
        (_, "VM/#") => of::<kind::Vm>(),
        (_, "VMGROUP/#") => of::<kind::VmGroup>(),
        (_, "VNTEMPLATE/#") => of::<kind::NetworkTemplate>(),
        (_, "VROUTER/#") => of::<kind::Router>(),
        _ => return None,
    };
    Some((at + 1..text.len(), ty))
}

/// Whether every cloud has an object of this ID, or the number stands for none or all.
pub fn is_everywhere(ty: TypeId, id: i64) -> bool {
    let first_free = match ty {
        _ if [
            of::<kind::Cluster>(),
            of::<kind::SecurityGroup>(),
            of::<kind::Vdc>(),
        ]
        .contains(&ty) =>
        {
            1
        }
        _ if [of::<kind::Group>(), of::<kind::User>()].contains(&ty) => 2,
        _ if ty == of::<kind::Datastore>() => 3,
        _ if ty == of::<kind::Marketplace>() => 100,
        _ => i64::from(ty == of::<kind::Zone>()),
    };
    id < first_free
}
