//! ACL rules. Each part is a bit mask: a selector, an ID in the low half, and for resources the kinds.

use std::fmt;

use crate::cloud::{Call, Cloud, Failure, Id, Kind, Methods, Reply, Right, Session, Target};
use crate::xml::Xml;

const ONE: u64 = 1 << 32;
const GROUP: u64 = 1 << 33;
const CLUSTER: u64 = 1 << 35;
const SELECTORS: u64 = 0xf << 32;
pub const ALL: u64 = 1 << 34;
pub const THIS_ZONE: u64 = ONE;

pub fn one(id: Id) -> u64 {
    ONE | u64::from(id.cast_unsigned())
}

pub fn in_group(id: Id) -> u64 {
    GROUP | u64::from(id.cast_unsigned())
}

pub fn in_cluster(id: Id) -> u64 {
    CLUSTER | u64::from(id.cast_unsigned())
}

pub fn kinds(kinds: &[Kind]) -> u64 {
    kinds.iter().fold(0, |bits, kind| bits | kind.bit())
}

fn id_in(part: u64) -> Id {
    (part as u32).cast_signed()
}

/// The selector and the ID, without the kinds.
fn scope(part: u64) -> u64 {
    part & (Kind::Vm.bit() - 1)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Rule {
    pub user: u64,
    pub resource: u64,
    pub rights: u64,
    pub zone: u64,
}

impl Rule {
    fn faults(&self) -> Vec<&'static str> {
        use Kind::{
            Acl, BackupJob, Cluster, Datastore, Group, Hook, Host, Network, User, Vdc, Zone,
        };
        let Self {
            user,
            resource,
            rights,
            zone,
        } = *self;
        let types = resource - scope(resource);
        let has = |part: u64, bits: u64| part & bits == bits;
        let checks = [
            (
                has(user, ONE | GROUP),
                "[user] INDIVIDUAL (#) and GROUP (@) bits are exclusive",
            ),
            (
                has(user, ONE | ALL),
                "[user] INDIVIDUAL (#) and ALL (*) bits are exclusive",
            ),
            (
                has(user, GROUP | ALL),
                "[user] GROUP (@) and ALL (*) bits are exclusive",
            ),
            (
                user & (ONE | GROUP | ALL) == 0,
                "[user] is missing one of the INDIVIDUAL, GROUP or ALL bits",
            ),
            (id_in(user) < 0, "[user] ID cannot be negative"),
            (
                has(user, ALL) && id_in(user) != 0,
                "when using the ALL bit, [user] ID must be 0",
            ),
            (
                (resource & SELECTORS).count_ones() > 1,
                "[resource] INDIVIDUAL (#), GROUP (@), CLUSTER (%) and ALL (*) bits are exclusive",
            ),
            (
                has(resource, CLUSTER)
                    && types & !kinds(&[Datastore, Host, Network, Hook, BackupJob]) != 0,
                "[resource] CLUSTER(%) selector can be applied only to DATASTORE, HOST and NET types",
            ),
            (
                has(resource, GROUP) && types & kinds(&[Host, Group, Cluster, Zone, Vdc]) != 0,
                "[resource] GROUP(@) selector cannot be applied to HOST, GROUP, CLUSTER, ZONE or VDC types",
            ),
            (
                resource & SELECTORS == 0,
                "[resource] is missing one of the INDIVIDUAL, GROUP, CLUSTER or ALL bits",
            ),
            (id_in(resource) < 0, "[resource] ID cannot be negative"),
            (
                has(resource, ALL) && id_in(resource) != 0,
                "when using the ALL bit, [resource] ID must be 0",
            ),
            (types == 0, "[resource] type is missing"),
            (
                types & (Hook.bit() | !kinds(Kind::ALL)) != 0,
                "wrong [resource] type",
            ),
            (rights == 0, "wrong [rights], it cannot be 0"),
            (rights > 0xf, "wrong [rights], it cannot be bigger than 0xF"),
            (has(zone, GROUP), "[zone] GROUP (@) bit is not supported"),
            (
                has(zone, ONE | ALL),
                "[zone] INDIVIDUAL (#) and ALL (*) bits are exclusive",
            ),
            (
                zone & (ONE | GROUP | ALL) == 0,
                "[zone] is missing one of the INDIVIDUAL or ALL bits",
            ),
            (id_in(zone) < 0, "[zone] ID cannot be negative"),
            (
                has(zone, ALL) && id_in(zone) != 0,
                "when using the ALL bit, [zone] ID must be 0",
            ),
            (
                has(zone, ALL)
                    && has(resource, ONE)
                    && types & !kinds(&[User, Group, Zone, Acl, Vdc]) != 0,
                "[resource] INDIVIDUAL(#) selector cannot be applied to ALL zones, except for USER, GROUP and ZONE types",
            ),
        ];
        checks
            .into_iter()
            .filter_map(|(wrong, fault)| if wrong { Some(fault) } else { None })
            .collect()
    }

    fn grants(&self, session: &Session, right: Right, target: &Target) -> bool {
        let scope = scope(self.resource);
        let for_user = self.user == ALL
            || self.user == one(session.uid)
            || session
                .groups
                .iter()
                .any(|&group| self.user == in_group(group));
        let widely = scope == ALL
            || target
                .clusters
                .iter()
                .any(|&cluster| scope == in_cluster(cluster));
        let for_target =
            scope == one(target.id) || scope == in_group(target.gid) || widely && target.wide_rules;
        for_user
            && for_target
            && self.resource & target.kind.bit() != 0
            && self.rights & right as u64 != 0
            && [ALL, THIS_ZONE].contains(&self.zone)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let selector = |part: u64, allowed: u64| {
            let signs = [(GROUP, '@'), (ONE, '#'), (CLUSTER, '%')];
            match signs.into_iter().find(|(bit, _)| part & allowed & bit != 0) {
                Some((_, sign)) => format!("{sign}{}", id_in(part)),
                None if part & ALL != 0 => "*".into(),
                None => "??".into(),
            }
        };
        let named = Kind::ALL.iter().filter(|kind| {
            !matches!(kind, Kind::Acl | Kind::Hook) && self.resource & kind.bit() != 0
        });
        let rights = [Right::Use, Right::Manage, Right::Admin, Right::Create]
            .into_iter()
            .filter(|&right| self.rights & right as u64 != 0);
        write!(
            f,
            "{} {}/{} {} {}",
            selector(self.user, ONE | GROUP),
            named.map(|kind| kind.label()).collect::<Vec<_>>().join("+"),
            selector(self.resource, SELECTORS),
            rights.map(Right::label).collect::<Vec<_>>().join("+"),
            selector(self.zone, ONE),
        )
    }
}

#[derive(Clone, Default)]
pub struct Rules {
    rules: Vec<(Id, Rule)>,
    next_id: Id,
}

impl Rules {
    pub fn stock() -> Self {
        use Kind::{
            Appliance, BackupJob, Document, Image, Marketplace, SecurityGroup, Template, Vm,
            VmGroup, Zone,
        };
        let mut rules = Self::default();
        let mut allow = |user, types: &[Kind], right: Right| {
            rules.add(Rule {
                user,
                resource: kinds(types) | ALL,
                rights: right as u64,
                zone: ALL,
            })
        };
        allow(
            in_group(1),
            &[
                Vm,
                Image,
                Template,
                Document,
                SecurityGroup,
                VmGroup,
                BackupJob,
            ],
            Right::Create,
        );
        allow(ALL, &[Zone], Right::Use);
        allow(ALL, &[Marketplace, Appliance], Right::Use);
        rules
    }

    /// The new rule's ID, or nothing if an equal rule exists.
    pub fn add(&mut self, rule: Rule) -> Option<Id> {
        if self.rules.iter().any(|(_, other)| *other == rule) {
            return None;
        }
        let id = self.next_id;
        self.next_id += 1;
        self.rules.push((id, rule));
        Some(id)
    }

    /// Rules have no owner: this removes an equal rule whoever made it.
    pub fn remove(&mut self, rule: Rule) {
        self.rules.retain(|(_, other)| *other != rule);
    }

    pub fn forget(&mut self, kind: Kind, id: Id) {
        self.rules.retain(|(_, rule)| {
            let names_it = match kind {
                Kind::User => rule.user == one(id),
                Kind::Group => rule.user == in_group(id) || scope(rule.resource) == in_group(id),
                Kind::Cluster => scope(rule.resource) == in_cluster(id),
                _ => false,
            };
            !names_it && rule.resource != kind.bit() | one(id)
        });
    }
}

/// Whether an ACL rule gives the right. Administrators, permission bits and locks are settled before.
pub fn acl_grants(cloud: &Cloud, session: &Session, right: Right, target: &Target) -> bool {
    cloud
        .platform
        .rules
        .rules
        .iter()
        .any(|(_, rule)| rule.grants(session, right, target))
}

pub fn register(methods: &mut Methods) {
    methods.add("one.acl.addrule", add_rule);
    methods.add("one.acl.delrule", delete_rule);
    methods.add("one.acl.info", list);
}

/// Reads the hexadecimal digits that a part starts with.
fn mask(text: &str) -> u64 {
    let text = text.trim_start().to_ascii_lowercase();
    let digits = text
        .trim_start_matches("0x")
        .split(|c: char| !c.is_ascii_hexdigit())
        .next();
    digits
        .and_then(|digits| u64::from_str_radix(digits, 16).ok())
        .unwrap_or(0)
}

fn add_rule(cloud: &mut Cloud, call: &Call) -> Reply {
    let part = |index| call.string(index).map(mask);
    let rule = Rule {
        user: part(0)?,
        resource: part(1)?,
        rights: part(2)?,
        zone: if call.has(3) { part(3)? } else { THIS_ZONE },
    };
    cloud.check(call.session, Right::Manage, &Target::kind(Kind::Acl))?;
    let faults = rule.faults();
    if !faults.is_empty() {
        return Err(Failure::internal(format!(
            "Rule {rule} is malformed: {}",
            faults.join("; ")
        )));
    }
    let id = cloud.platform.rules.add(rule);
    Ok(id
        .ok_or_else(|| Failure::internal(format!("Rule {rule} already exists")))?
        .into())
}

fn delete_rule(cloud: &mut Cloud, call: &Call) -> Reply {
    let id = call.int(0)?;
    cloud.check(call.session, Right::Manage, &Target::kind(Kind::Acl))?;
    let rules = &mut cloud.platform.rules.rules;
    let position = rules.iter().position(|(other, _)| *other == id);
    rules.remove(position.ok_or_else(|| Failure::internal(format!("Rule {id} does not exist")))?);
    Ok(id.into())
}

fn list(cloud: &mut Cloud, call: &Call) -> Reply {
    cloud.check(call.session, Right::Manage, &Target::kind(Kind::Acl))?;
    let mut rules = cloud.platform.rules.rules.clone();
    rules.sort_by_key(|(_, rule)| rule.user);
    let pool = Xml::document("ACL_POOL", |xml| {
        for (id, rule) in rules {
            xml.element("ACL", |xml| {
                xml.text("ID", id);
                for (name, part) in [
                    ("USER", rule.user),
                    ("RESOURCE", rule.resource),
                    ("RIGHTS", rule.rights),
                    ("ZONE", rule.zone),
                ] {
                    xml.text(name, format_args!("{part:x}"));
                }
                xml.text("STRING", rule);
            });
        }
    });
    Ok(pool.into())
}
