//! Quotas. Limits are stored; usage is counted afresh from what a user or a group owns.

mod demand;
mod limits;
mod usage;

pub use demand::{admit_image, admit_to_cluster, admit_vm};
pub use limits::Limits;

use limits::{DEFAULT, Subject, UNLIMITED};
use usage::Usage;

use super::{Group, User};
use crate::cloud::{Call, Cloud, Failure, Id, Kind, Meta, Methods, Object, Reply, Right, View};
use crate::template::{Template, Vector};
use crate::xml::Xml;

#[derive(Clone, Default)]
pub struct Defaults {
    users: Limits,
    groups: Limits,
}

#[derive(Clone, Copy)]
pub enum Holder {
    User(Id),
    Group(Id),
}

impl Holder {
    fn parts(self) -> (Kind, Id) {
        match self {
            Self::User(id) => (Kind::User, id),
            Self::Group(id) => (Kind::Group, id),
        }
    }

    /// oneadmin and its group have no quotas, and their usage is not counted.
    fn is_exempt(self) -> bool {
        self.parts().1 == 0
    }

    fn owns(self, meta: &Meta) -> bool {
        match self {
            Self::User(id) => meta.uid == id,
            Self::Group(id) => meta.gid == id,
        }
    }

    fn limits(self, cloud: &Cloud) -> Option<&Limits> {
        match self {
            Self::User(id) => cloud.platform.users.get(id).map(|user| &user.limits),
            Self::Group(id) => cloud.platform.groups.get(id).map(|group| &group.limits),
        }
    }
}

fn defaults(cloud: &Cloud, kind: Kind) -> &Limits {
    let defaults = &cloud.platform.default_quotas;
    if kind == Kind::User {
        &defaults.users
    } else {
        &defaults.groups
    }
}

/// Refuses a demand that would take the user `uid` or the group `gid` over a limit. -1 stands for neither.
fn check(cloud: &Cloud, caller: Id, uid: Id, gid: Id, demand: &Usage) -> Result<(), Failure> {
    for holder in [Holder::User(uid), Holder::Group(gid)]
        .into_iter()
        .filter(|holder| !holder.is_exempt())
    {
        let Some(own) = holder.limits(cloud) else {
            continue;
        };
        let (kind, id) = holder.parts();
        let defaults = defaults(cloud, kind);
        if own.subjects().chain(defaults.subjects()).next().is_none() {
            continue;
        }
        let used = Usage::of(cloud, holder);
        let per_cluster = own.subjects().filter(|subject| subject.is_per_cluster());
        for subject in per_cluster.chain(demand.subjects()) {
            for metric in subject.metrics(cloud) {
                let limit = own
                    .get(subject, metric)
                    .filter(|&limit| limit != DEFAULT)
                    .or(defaults.get(subject, metric))
                    .unwrap_or(UNLIMITED);
                let wanted = demand.get(subject, metric);
                if limit != UNLIMITED && wanted > 0.0 && used.get(subject, metric) + wanted > limit
                {
                    let which = subject
                        .identity()
                        .map(|(_, id)| format!(" with ID: {id}"))
                        .unwrap_or_default();
                    let reason = format!(
                        "{} [{id}] limit of {limit} reached for {metric} quota in {}{which}",
                        kind.noun(),
                        subject.section()
                    );
                    return Err(Failure::forbidden(caller, reason));
                }
            }
        }
    }
    Ok(())
}

fn amount(value: f32) -> String {
    let text = format!("{value:.2}");
    text.strip_suffix(".00").unwrap_or(&text).into()
}

fn write_sections(cloud: &Cloud, limits: &Limits, used: &Usage, xml: &mut Xml) {
    // Usage makes an entry appear by itself.
    // That for all VMs is taken to be older than any limit per cluster.
    let (all_vms, unlimited): (Vec<_>, Vec<_>) = used
        .subjects()
        .filter(|subject| limits.subjects().all(|other| other != *subject))
        .partition(|subject| **subject == Subject::ALL_VMS);
    let subjects = [all_vms, limits.subjects().collect(), unlimited].concat();
    for section in ["DATASTORE", "NETWORK", "VM", "IMAGE"] {
        xml.element(&format!("{section}_QUOTA"), |xml| {
            for subject in subjects
                .iter()
                .filter(|subject| subject.section() == section)
            {
                let mut entry = Vector::from_iter(subject.identity());
                for metric in subject.metrics(cloud) {
                    entry.set(
                        metric,
                        amount(limits.get(subject, metric).unwrap_or(DEFAULT)),
                    );
                    entry.set(&format!("{metric}_USED"), amount(used.get(subject, metric)));
                }
                entry.write(xml, section);
            }
        });
    }
}

pub(super) fn write(cloud: &Cloud, holder: Holder, xml: &mut Xml) {
    let used = if holder.is_exempt() {
        Usage::default()
    } else {
        Usage::of(cloud, holder)
    };
    write_sections(
        cloud,
        holder.limits(cloud).unwrap_or(&Limits::default()),
        &used,
        xml,
    );
}

fn defaults_element(kind: Kind) -> String {
    format!("DEFAULT_{}_QUOTAS", kind.label())
}

pub(super) fn write_defaults(cloud: &Cloud, kind: Kind, xml: &mut Xml) {
    xml.element(&defaults_element(kind), |xml| {
        write_sections(cloud, defaults(cloud, kind), &Usage::default(), xml)
    });
}

/// The pool of users or groups, in which quotas follow each object as its siblings.
pub(super) fn listing<T: Object>(
    cloud: &Cloud,
    call: &Call,
    holder: fn(Id) -> Holder,
    more: impl Fn(&T, &mut Xml),
) -> String {
    let view = View {
        cloud,
        session: call.session,
        listing: true,
        decrypt: false,
    };
    Xml::document(&format!("{}_POOL", T::KIND.element()), |xml| {
        for object in T::pool(cloud)
            .iter()
            .rev()
            .filter(|object| cloud.is_visible(call.session, *object))
        {
            let id = object.meta().id;
            xml.element(T::KIND.element(), |xml| object.write(&view, xml));
            xml.element("QUOTAS", |xml| write(cloud, holder(id), xml.text("ID", id)));
            more(object, xml);
        }
        write_defaults(cloud, T::KIND, xml);
    })
}

pub(super) fn register(methods: &mut Methods) {
    demand::guard_methods(methods);
    methods.verb::<User>("quota", |cloud, call| {
        set::<User>(cloud, call, "UID", |user| &mut user.limits)
    });
    methods.verb::<Group>("quota", |cloud, call| {
        set::<Group>(cloud, call, "GID", |group| &mut group.limits)
    });
    for kind in [Kind::User, Kind::Group] {
        methods.add(
            format!("one.{}quota.info", kind.prefix()),
            move |cloud, _| show_defaults(cloud, kind),
        );
        methods.add(
            format!("one.{}quota.update", kind.prefix()),
            move |cloud, call| set_defaults(cloud, call, kind),
        );
    }
}

fn parse(cloud: &Cloud, source: &str) -> Result<Template, Failure> {
    cloud
        .parse(source)
        .map_err(|failure| Failure::action(failure.text()))
}

fn set<T: Object>(
    cloud: &mut Cloud,
    call: &Call,
    id_key: &str,
    limits_of: fn(&mut T) -> &mut Limits,
) -> Reply {
    let (id, source) = (call.int(0)?, call.string(1)?);
    cloud.authorize::<T>(call.session, Right::Admin, id)?;
    if id == 0 {
        return Err(Failure::action(format!(
            "Cannot set quotas for oneadmin {}",
            T::KIND.noun()
        )));
    }
    let mut template = parse(cloud, source)?;
    if !cloud.is_v6() {
        // The holder shows up in the text of a refusal.
        template
            .vectors_mut("VM")
            .for_each(|entry| _ = entry.set(id_key, id));
    }
    let mut limits = limits_of(cloud.get_mut(id)?).clone();
    limits
        .apply(cloud, &template, DEFAULT)
        .map_err(Failure::action)?;
    *limits_of(cloud.get_mut(id)?) = limits;
    Ok(id.into())
}

fn show_defaults(cloud: &Cloud, kind: Kind) -> Reply {
    Ok(Xml::document(&defaults_element(kind), |xml| {
        write_sections(cloud, defaults(cloud, kind), &Usage::default(), xml)
    })
    .into())
}

fn set_defaults(cloud: &mut Cloud, call: &Call, kind: Kind) -> Reply {
    let source = call.string(0)?;
    if call.session.gid != 0 {
        return Err(Failure::forbidden(
            call.session.uid,
            "The default quotas can only be updated by users in the oneadmin group",
        ));
    }
    let mut limits = defaults(cloud, kind).clone();
    limits
        .apply(cloud, &parse(cloud, source)?, UNLIMITED)
        .map_err(Failure::action)?;
    let defaults = &mut cloud.platform.default_quotas;
    *if kind == Kind::User {
        &mut defaults.users
    } else {
        &mut defaults.groups
    } = limits;
    show_defaults(cloud, kind)
}
