//! Groups and their administrators.

use std::collections::BTreeSet;

use super::acl::{self, Rule};
use super::quota::{self, Holder, Limits};
use super::{ADMIN_NAME, FIRST_FREE_ID, User, for_admins, vdc};
use crate::cloud::{
    Call, Cloud, Failure, Id, Kind, Meta, Methods, Names, Object, Permissions, Pool, Reply, Right,
    Target, View, shared, stored,
};
use crate::template::{Template, Vector};
use crate::xml::Xml;

#[derive(Clone)]
pub struct Group {
    pub meta: Meta,
    pub(super) admins: BTreeSet<Id>,
    pub(super) limits: Limits,
}

stored!(Group, Kind::Group, platform.groups);

impl Group {
    fn new(name: &str) -> Self {
        Self {
            meta: Meta::unowned(name, Template::default()),
            admins: BTreeSet::new(),
            limits: Limits::default(),
        }
    }

    fn members<'a>(&'a self, cloud: &'a Cloud) -> impl Iterator<Item = Id> + 'a {
        cloud
            .platform
            .users
            .iter()
            .filter(|user| user.groups.contains(&self.meta.id))
            .map(|user| user.meta.id)
    }

    fn write_vlan_rules(&self, cloud: &Cloud, xml: &mut Xml) {
        if !cloud.is_v6() {
            xml.ids("VLAN_RULES", [self.meta.id]);
        }
    }
}

impl Object for Group {
    const RESTRICTED: &[&str] = User::RESTRICTED;
    const NAMES: Names = Names::Unique;

    fn write(&self, view: &View, xml: &mut Xml) {
        xml.text("ID", self.meta.id).text("NAME", &self.meta.name);
        self.meta.template.write(xml, "TEMPLATE");
        xml.ids("USERS", self.members(view.cloud))
            .ids("ADMINS", &self.admins);
        if !view.listing {
            quota::write(view.cloud, Holder::Group(self.meta.id), xml);
            self.write_vlan_rules(view.cloud, xml);
            quota::write_defaults(view.cloud, Kind::Group, xml);
        }
    }

    fn target(&self, _: &Cloud) -> Target {
        Target {
            gid: self.meta.id,
            permissions: Permissions(0o040),
            ..Target::of(self)
        }
    }
}

pub fn built_in() -> Pool<Group> {
    let mut users = Group::new("users");
    let views = [
        ("DEFAULT_VIEW", "cloud"),
        ("VIEWS", "cloud"),
        ("GROUP_ADMIN_DEFAULT_VIEW", "groupadmin"),
        ("GROUP_ADMIN_VIEWS", "groupadmin,cloud"),
    ];
    users
        .meta
        .template
        .set_vector("SUNSTONE", Vector::from_iter(views));
    Pool::new([Group::new(ADMIN_NAME), users], FIRST_FREE_ID)
}

pub fn register(methods: &mut Methods) {
    methods.verb::<Group>("allocate", allocate);
    methods.verb::<Group>("info", info);
    methods.verb::<Group>("update", for_admins::<Group>(shared::update::<Group>));
    methods.verb::<Group>("addadmin", add_admin);
    methods.verb::<Group>("deladmin", delete_admin);
    methods.verb::<Group>("delete", delete);
    methods.add("one.grouppool.info", |cloud, call| {
        Ok(
            quota::listing::<Group>(cloud, call, Holder::Group, |group, xml| {
                group.write_vlan_rules(cloud, xml)
            })
            .into(),
        )
    });
}

/// A new group may use everything in the default VDC, and create nothing.
fn allocate(cloud: &mut Cloud, call: &Call) -> Reply {
    let name = call.string(0)?;
    cloud.authorize_create(call.session, Kind::Group)?;
    if name.contains(' ') && !cloud.is_v6() {
        return Err(Failure::internal("Invalid NAME, char ' ' is not allowed"));
    }
    cloud
        .platform
        .groups
        .check_new_name(name, -1)
        .map_err(Failure::internal)?;
    let id = cloud.platform.groups.add(Group::new(name));
    vdc::admit(cloud, 0, id)?;
    Ok(id.into())
}

fn info(cloud: &mut Cloud, call: &Call) -> Reply {
    let id = Some(call.int(0)?)
        .filter(|&id| id != -1)
        .unwrap_or(call.session.gid);
    let group = cloud.authorize::<Group>(call.session, Right::Use, id)?;
    Ok(shared::document(cloud, call, group, call.flag(1)?).into())
}

fn admin_rules(group: Id, user: Id) -> [Rule; 4] {
    use Kind::{BackupJob, Document, Image, Network, Router, SecurityGroup, Template, Vm, VmGroup};
    let owned = acl::kinds(&[
        Vm,
        Network,
        Image,
        Template,
        Document,
        SecurityGroup,
        Router,
        VmGroup,
        BackupJob,
    ]);
    let grants: [(u64, &[Right]); 4] = [
        (
            Kind::User.bit() | acl::in_group(group),
            &[Right::Use, Right::Manage, Right::Admin, Right::Create],
        ),
        (owned | acl::in_group(group), &[Right::Use, Right::Manage]),
        (Router.bit() | acl::ALL, &[Right::Create]),
        (Kind::Group.bit() | acl::one(group), &[Right::Manage]),
    ];
    grants.map(|(resource, rights)| Rule {
        user: acl::one(user),
        resource,
        rights: rights.iter().map(|&right| right as u64).sum(),
        zone: acl::ALL,
    })
}

fn group_and_user(cloud: &Cloud, call: &Call) -> Result<(Id, Id), Failure> {
    let (group, user) = (call.int(0)?, call.int(1)?);
    cloud.get::<Group>(group)?;
    cloud.get::<User>(user)?;
    cloud.authorize::<Group>(call.session, Right::Admin, group)?;
    cloud.authorize::<User>(call.session, Right::Admin, user)?;
    Ok((group, user))
}

fn cannot_edit(group: Id, user: Id, relation: &str) -> Failure {
    Failure::internal(format!(
        "Cannot edit group. User {user} is {relation} of Group {group}."
    ))
}

fn add_admin(cloud: &mut Cloud, call: &Call) -> Reply {
    let (group, user) = group_and_user(cloud, call)?;
    if !cloud.get::<User>(user)?.groups.contains(&group) {
        return Err(cannot_edit(group, user, "not part"));
    }
    if !cloud.get_mut::<Group>(group)?.admins.insert(user) {
        return Err(cannot_edit(group, user, "already an administrator"));
    }
    for rule in admin_rules(group, user) {
        cloud.platform.rules.add(rule);
    }
    Ok(group.into())
}

fn delete_admin(cloud: &mut Cloud, call: &Call) -> Reply {
    let (group, user) = group_and_user(cloud, call)?;
    if !dismiss_admin(cloud, group, user) {
        return Err(cannot_edit(group, user, "not an administrator"));
    }
    Ok(group.into())
}

/// Whether the user was an administrator of the group.
pub fn dismiss_admin(cloud: &mut Cloud, group: Id, user: Id) -> bool {
    let was_admin = cloud
        .platform
        .groups
        .get_mut(group)
        .is_some_and(|group| group.admins.remove(&user));
    if was_admin {
        for rule in admin_rules(group, user) {
            cloud.platform.rules.remove(rule);
        }
    }
    was_admin
}

fn delete(cloud: &mut Cloud, call: &Call) -> Reply {
    super::delete::<Group>(cloud, call, Right::Admin, |cloud, group| {
        match group.meta.id {
            ..FIRST_FREE_ID => Some("System Groups (ID < 100) cannot be deleted.".into()),
            id => group
                .members(cloud)
                .next()
                .map(|_| format!("Group {id} is not empty.")),
        }
    })
}
