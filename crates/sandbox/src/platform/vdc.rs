//! Virtual data centres. A VDC grants nothing itself: each change adds or removes plain ACL rules.

use std::collections::BTreeSet;

use super::acl::{self, Rule, Rules};
use super::zone::Zone;
use super::{Cluster, Datastore, FIRST_FREE_ID, Group, Host};
use crate::cloud::{
    Call, Cloud, Failure, Id, Kind, Meta, Methods, Names, Object, Pool, Reply, Right, View, stored,
};
use crate::compute::Network;
use crate::template::Template;
use crate::xml::Xml;

/// In place of an ID: every object of the kind.
const ALL: Id = -10;
const MEMBER_KINDS: [Kind; 4] = [Kind::Cluster, Kind::Host, Kind::Datastore, Kind::Network];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Member {
    kind: Kind,
    zone: Id,
    id: Id,
}

impl Member {
    fn rules(self, group: Id) -> impl Iterator<Item = Rule> {
        let scope = match (self.id, self.kind) {
            (ALL, _) => acl::ALL,
            (id, Kind::Cluster) => acl::in_cluster(id),
            (id, _) => acl::one(id),
        };
        let grants = [
            (Kind::Host, Right::Manage),
            (Kind::Network, Right::Use),
            (Kind::Datastore, Right::Use),
        ];
        grants
            .into_iter()
            .filter(move |&(kind, _)| self.kind == kind || self.kind == Kind::Cluster)
            .map(move |(kind, right)| Rule {
                user: acl::in_group(group),
                resource: kind.bit() | scope,
                rights: right as u64,
                zone: acl::one(self.zone),
            })
    }

    fn refusal(self, problem: &str) -> Failure {
        Failure::internal(format!(
            "{} {} from Zone {} is {problem}",
            self.kind.label(),
            self.id,
            self.zone
        ))
    }
}

#[derive(Clone)]
pub struct Vdc {
    meta: Meta,
    groups: BTreeSet<Id>,
    members: BTreeSet<Member>,
}

stored!(Vdc, Kind::Vdc, platform.vdcs);

impl Vdc {
    fn new(name: &str, template: Template) -> Self {
        Self {
            meta: Meta::unowned(name, template),
            groups: BTreeSet::new(),
            members: BTreeSet::new(),
        }
    }

    fn members_of(&self, kind: Kind) -> impl Iterator<Item = Member> {
        self.members
            .iter()
            .copied()
            .filter(move |member| member.kind == kind)
    }

    fn rules_for_group(&self, group: Id) -> Vec<Rule> {
        MEMBER_KINDS
            .into_iter()
            .flat_map(|kind| self.members_of(kind))
            .flat_map(|member| member.rules(group))
            .collect()
    }

    fn rules_for_member(&self, member: Member) -> impl Iterator<Item = Rule> {
        self.groups
            .iter()
            .flat_map(move |&group| member.rules(group))
    }

    fn add_group(&mut self, rules: &mut Rules, group: Id) -> bool {
        let added = self.groups.insert(group);
        if added {
            self.rules_for_group(group)
                .into_iter()
                .for_each(|rule| _ = rules.add(rule));
        }
        added
    }

    fn remove_group(&mut self, rules: &mut Rules, group: Id) -> bool {
        let removed = self.groups.remove(&group);
        if removed {
            self.rules_for_group(group)
                .into_iter()
                .for_each(|rule| rules.remove(rule));
        }
        removed
    }

    fn add_member(&mut self, rules: &mut Rules, member: Member) -> bool {
        if !self.members.insert(member) {
            return false;
        }
        self.rules_for_member(member)
            .for_each(|rule| _ = rules.add(rule));
        let replaced = self
            .members_of(member.kind)
            .filter(|other| member.id == ALL && other.zone == member.zone && other.id != ALL);
        for other in replaced.collect::<Vec<_>>() {
            self.remove_member(rules, other);
        }
        true
    }

    fn remove_member(&mut self, rules: &mut Rules, member: Member) -> bool {
        let removed = self.members.remove(&member);
        if removed {
            self.rules_for_member(member)
                .for_each(|rule| rules.remove(rule));
        }
        removed
    }
}

impl Object for Vdc {
    const NAMES: Names = Names::Unique;

    fn write(&self, _: &View, xml: &mut Xml) {
        xml.text("ID", self.meta.id)
            .text("NAME", &self.meta.name)
            .ids("GROUPS", &self.groups);
        for kind in MEMBER_KINDS {
            let name = kind.element();
            xml.element(&format!("{name}S"), |xml| {
                for member in self.members_of(kind) {
                    xml.element(name, |xml| {
                        _ = xml
                            .text("ZONE_ID", member.zone)
                            .text(&format!("{name}_ID"), member.id)
                    });
                }
            });
        }
        self.meta.template.write(xml, "TEMPLATE");
    }
}

pub fn built_in(rules: &mut Rules) -> Pool<Vdc> {
    let description = "Every new group is added to this VDC. Use it to store default access rules for your groups. \
                       NOTE: You may need to remove a group from the default VDC before assigning it to other VDC.";
    let mut default = Vdc::new(
        "default",
        Template::from_iter([("DESCRIPTION", description)]),
    );
    default.add_group(rules, 1);
    default.add_member(
        rules,
        Member {
            kind: Kind::Cluster,
            zone: 0,
            id: ALL,
        },
    );
    Pool::new([default], FIRST_FREE_ID)
}

pub fn register(methods: &mut Methods) {
    methods.unowned::<Vdc>();
    methods.verb::<Vdc>("allocate", allocate);
    methods.verb::<Vdc>("delete", delete);
    methods.verb::<Vdc>("addgroup", add_group);
    methods.verb::<Vdc>("delgroup", remove_group);
    for kind in MEMBER_KINDS {
        let noun = kind.element().to_lowercase();
        methods.verb::<Vdc>(&format!("add{noun}"), move |cloud, call| {
            add_member(cloud, call, kind)
        });
        methods.verb::<Vdc>(&format!("del{noun}"), move |cloud, call| {
            remove_member(cloud, call, kind)
        });
    }
}

fn with_rules(cloud: &mut Cloud, id: Id) -> Result<(&mut Vdc, &mut Rules), Failure> {
    let platform = &mut cloud.platform;
    Ok((
        platform
            .vdcs
            .get_mut(id)
            .ok_or_else(|| Failure::missing(Kind::Vdc, id))?,
        &mut platform.rules,
    ))
}

pub fn admit(cloud: &mut Cloud, id: Id, group: Id) -> Result<(), Failure> {
    let (vdc, rules) = with_rules(cloud, id)?;
    if !vdc.add_group(rules, group) {
        return Err(Failure::internal(format!(
            "Group {group} is already assigned to the VDC {id}"
        )));
    }
    Ok(())
}

pub fn forget(cloud: &mut Cloud, kind: Kind, id: Id) {
    let platform = &mut cloud.platform;
    for vdc in platform.vdcs.iter_mut() {
        if kind == Kind::Group {
            vdc.remove_group(&mut platform.rules, id);
        } else {
            vdc.remove_member(&mut platform.rules, Member { kind, zone: 0, id });
        }
    }
}

fn allocate(cloud: &mut Cloud, call: &Call) -> Reply {
    let mut template = cloud.parse(call.string(0)?)?;
    cloud.authorize_create(call.session, Kind::Vdc)?;
    let name = template.take("NAME").unwrap_or_default();
    let pool = &mut cloud.platform.vdcs;
    pool.check_new_name(&name, -1)
        .map_err(|reason| Failure::internal(reason.replace("VDC", "Vdc")))?;
    Ok(pool.add(Vdc::new(&name, template)).into())
}

fn delete(cloud: &mut Cloud, call: &Call) -> Reply {
    let vdc = cloud.get::<Vdc>(call.int(0)?)?;
    let granted: Vec<_> = vdc
        .groups
        .iter()
        .flat_map(|&group| vdc.rules_for_group(group))
        .collect();
    let id = super::delete::<Vdc>(cloud, call, Right::Admin, |_, vdc| {
        if vdc.meta.id < FIRST_FREE_ID {
            Some("System VDCs (ID < 100) cannot be deleted.".into())
        } else {
            None
        }
    })?;
    granted
        .into_iter()
        .for_each(|rule| cloud.platform.rules.remove(rule));
    Ok(id)
}

fn add_group(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, group) = (call.int(0)?, call.int(1)?);
    cloud.authorize::<Vdc>(call.session, Right::Admin, id)?;
    cloud.authorize::<Group>(call.session, Right::Admin, group)?;
    admit(cloud, id, group)?;
    Ok(id.into())
}

fn remove_group(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, group) = (call.int(0)?, call.int(1)?);
    cloud.authorize::<Vdc>(call.session, Right::Admin, id)?;
    let (vdc, rules) = with_rules(cloud, id)?;
    if !vdc.remove_group(rules, group) {
        return Err(Failure::internal(format!(
            "Group {group} is not assigned to the VDC {id}"
        )));
    }
    Ok(id.into())
}

fn add_member(cloud: &mut Cloud, call: &Call, kind: Kind) -> Reply {
    let (id, member) = (
        call.int(0)?,
        Member {
            kind,
            zone: call.int(1)?,
            id: call.int(2)?,
        },
    );
    cloud.authorize::<Vdc>(call.session, Right::Admin, id)?;
    cloud.authorize::<Zone>(call.session, Right::Admin, member.zone)?;
    match kind {
        _ if member.id == ALL => {}
        Kind::Cluster => _ = cloud.authorize::<Cluster>(call.session, Right::Admin, member.id)?,
        Kind::Host => _ = cloud.authorize::<Host>(call.session, Right::Admin, member.id)?,
        Kind::Datastore => {
            _ = cloud.authorize::<Datastore>(call.session, Right::Admin, member.id)?
        }
        _ => _ = cloud.authorize::<Network>(call.session, Right::Admin, member.id)?,
    }
    let (vdc, rules) = with_rules(cloud, id)?;
    if !vdc.add_member(rules, member) {
        return Err(member.refusal("already assigned to the VDC"));
    }
    Ok(id.into())
}

fn remove_member(cloud: &mut Cloud, call: &Call, kind: Kind) -> Reply {
    let (id, member) = (
        call.int(0)?,
        Member {
            kind,
            zone: call.int(1)?,
            id: call.int(2)?,
        },
    );
    cloud.authorize::<Vdc>(call.session, Right::Admin, id)?;
    let (vdc, rules) = with_rules(cloud, id)?;
    if !vdc.remove_member(rules, member) {
        return Err(member.refusal("not assigned to the VDC "));
    }
    Ok(id.into())
}
