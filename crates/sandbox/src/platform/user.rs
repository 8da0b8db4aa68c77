//! Users and the groups that they are in.

use std::collections::BTreeSet;

use super::login::{self, Credentials};
use super::quota::{self, Holder, Limits};
use super::{ADMIN_NAME, ADMIN_PASSWORD, Group, group};
use crate::cloud::{
    Call, Cloud, Failure, Id, Kind, Meta, Methods, Names, Object, Permissions, Pool, Reply, Right,
    Target, View, shared, stored,
};
use crate::template::Template;
use crate::xml::Xml;

#[derive(Clone)]
pub struct User {
    /// Its `gid` is the primary group.
    pub meta: Meta,
    /// Includes the primary group.
    pub groups: BTreeSet<Id>,
    pub(super) credentials: Credentials,
    pub(super) enabled: bool,
    pub(super) limits: Limits,
}

stored!(User, Kind::User, platform.users);

impl User {
    fn new(name: &str, credentials: Credentials, primary: Id, others: &[Id]) -> Self {
        let template = Template::from_iter([("TOKEN_PASSWORD", login::random_secret())]);
        Self {
            meta: Meta {
                gid: primary,
                ..Meta::unowned(name, template)
            },
            groups: others.iter().copied().chain([primary]).collect(),
            credentials,
            enabled: true,
            limits: Limits::default(),
        }
    }
}

impl Object for User {
    const RESTRICTED: &[&str] = &[
        "VM_USE_OPERATIONS",
        "VM_MANAGE_OPERATIONS",
        "VM_ADMIN_OPERATIONS",
    ];
    const ENCRYPTED: &[&str] = &["SSH_PRIVATE_KEY", "SSH_PASSPHRASE"];
    const NAMES: Names = Names::Unique;

    fn write(&self, view: &View, xml: &mut Xml) {
        let group = view
            .cloud
            .platform
            .groups
            .get(self.meta.gid)
            .map_or("", |group| &group.meta.name);
        xml.text("ID", self.meta.id)
            .text("GID", self.meta.gid)
            .ids("GROUPS", &self.groups);
        xml.text("GNAME", group).text("NAME", &self.meta.name);
        xml.cdata("PASSWORD", &self.credentials.password)
            .cdata("AUTH_DRIVER", &self.credentials.driver);
        xml.text("ENABLED", u8::from(self.enabled));
        self.credentials.write_tokens(xml);
        view.write_template::<Self>(xml, "TEMPLATE", &self.meta.template);
        if !view.listing {
            quota::write(view.cloud, Holder::User(self.meta.id), xml);
            quota::write_defaults(view.cloud, Kind::User, xml);
        }
    }

    fn target(&self, _: &Cloud) -> Target {
        Target {
            uid: self.meta.id,
            permissions: Permissions(0o600),
            ..Target::of(self)
        }
    }
}

pub fn built_in() -> Pool<User> {
    let admin = User::new(ADMIN_NAME, Credentials::new("core", ADMIN_PASSWORD), 0, &[]);
    let server = User::new(
        "serveradmin",
        Credentials::new("server_cipher", &login::random_secret()),
        0,
        &[],
    );
    Pool::new([admin, server], 2)
}

pub fn register(methods: &mut Methods) {
    methods.verb::<User>("allocate", allocate);
    methods.verb::<User>("info", info);
    methods.verb::<User>("update", shared::update::<User>);
    methods.verb::<User>("enable", enable);
    methods.verb::<User>("chgrp", change_group);
    methods.verb::<User>("addgroup", add_group);
    methods.verb::<User>("delgroup", leave_group);
    methods.verb::<User>("delete", delete);
    methods.add("one.userpool.info", |cloud, call| {
        Ok(quota::listing::<User>(cloud, call, Holder::User, |_, _| ()).into())
    });
}

fn check_name(name: &str) -> Result<(), String> {
    match name
        .chars()
        .find(|&c| c == ' ' || c == ':' || ('\t'..='\r').contains(&c))
    {
        Some(bad) => Err(format!("Invalid NAME, char '{bad}' is not allowed")),
        // Unlike other names, a user's may be a mail address or a certificate's subject.
        None => crate::cloud::check_name(&"x".repeat(name.len())),
    }
}

fn allocate(cloud: &mut Cloud, call: &Call) -> Reply {
    let (name, password, driver) = (call.string(0)?, call.string(1)?, call.string(2)?);
    let groups = if call.has(3) {
        call.ints(3)?
    } else {
        Vec::new()
    };
    groups
        .iter()
        .try_for_each(|&group| cloud.get::<Group>(group).map(drop))?;
    cloud.authorize_create(call.session, Kind::User)?;
    for &group in groups.iter().filter(|&&group| group != call.session.gid) {
        cloud.authorize::<Group>(call.session, Right::Manage, group)?;
    }
    let driver = if driver.is_empty() { "core" } else { driver };
    let refuse = |reason| Failure::internal(format!("{reason}."));
    if login::setting(cloud, driver, "PASSWORD_REQUIRED") != "NO" {
        login::check_password(password).map_err(refuse)?;
    }
    check_name(name).map_err(refuse)?;
    if let Some(other) = cloud.platform.users.named(name, -1) {
        return Err(refuse(format!(
            "NAME is already taken by USER {}",
            other.meta.id
        )));
    }
    let primary = groups.first().copied().unwrap_or(if call.session.gid == 0 {
        1
    } else {
        call.session.gid
    });
    Ok(cloud
        .platform
        .users
        .add(User::new(
            name,
            Credentials::new(driver, password),
            primary,
            &groups,
        ))
        .into())
}

fn info(cloud: &mut Cloud, call: &Call) -> Reply {
    let id = Some(call.int(0)?)
        .filter(|&id| id != -1)
        .unwrap_or(call.session.uid);
    let user = cloud.authorize::<User>(call.session, Right::Use, id)?;
    Ok(shared::document(cloud, call, user, call.flag(1)?).into())
}

fn enable(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, enabled) = (call.int(0)?, call.bool(1)?);
    cloud.authorize::<User>(call.session, Right::Admin, id)?;
    if id == 0 {
        return Err(Failure::action("Cannot enable/disable oneadmin user"));
    }
    let user = cloud.get_mut::<User>(id)?;
    user.enabled = enabled;
    if !enabled {
        user.credentials.revoke_tokens();
    }
    Ok(id.into())
}

/// The reason why a user's groups cannot be changed by hand, if the driver owns them.
fn managed_groups(cloud: &Cloud, user: &User) -> Option<String> {
    let driver = &user.credentials.driver;
    if login::setting(cloud, driver, "DRIVER_MANAGED_GROUPS") == "YES" {
        Some(format!(
            "Groups cannot be manually managed for auth driver {driver}"
        ))
    } else {
        None
    }
}

/// The old primary group is left only if the new one was not a secondary group before.
fn change_group(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, group) = (call.int(0)?, call.int(1)?);
    if group < 0 {
        return Err(Failure::api("Wrong group ID"));
    }
    let user = cloud.get::<User>(id)?;
    if let Some(reason) = managed_groups(cloud, user)
        && !user.groups.contains(&group)
    {
        return Err(Failure::api(reason));
    }
    cloud.get::<Group>(group)?;
    if id == 0 {
        return Err(Failure::internal(
            "user [0] oneadmin cannot be moved outside of the group [0] oneadmin",
        ));
    }
    cloud.authorize::<User>(call.session, Right::Manage, id)?;
    cloud.authorize::<Group>(call.session, Right::Use, group)?;
    let user = cloud.get_mut::<User>(id)?;
    let old = std::mem::replace(&mut user.meta.gid, group);
    if user.groups.insert(group) {
        user.groups.remove(&old);
        group::dismiss_admin(cloud, old, id);
    }
    Ok(id.into())
}

fn membership<'a>(cloud: &'a mut Cloud, call: &Call) -> Result<(&'a mut User, Id), Failure> {
    let (id, group) = (call.int(0)?, call.int(1)?);
    if let Some(reason) = managed_groups(cloud, cloud.get::<User>(id)?) {
        return Err(Failure::action(reason));
    }
    cloud.get::<Group>(group)?;
    cloud.authorize::<User>(call.session, Right::Manage, id)?;
    cloud.authorize::<Group>(call.session, Right::Manage, group)?;
    Ok((cloud.get_mut(id)?, group))
}

fn add_group(cloud: &mut Cloud, call: &Call) -> Reply {
    let (user, group) = membership(cloud, call)?;
    if !user.groups.insert(group) {
        return Err(Failure::action("User is already in this group"));
    }
    Ok(user.meta.id.into())
}

fn leave_group(cloud: &mut Cloud, call: &Call) -> Reply {
    let (user, group) = membership(cloud, call)?;
    if user.meta.gid == group {
        return Err(Failure::action("Cannot remove user from the primary group"));
    }
    if !user.groups.remove(&group) {
        return Err(Failure::action("User is not part of this group"));
    }
    let id = user.meta.id;
    group::dismiss_admin(cloud, group, id);
    Ok(id.into())
}

/// What the user owns stays behind.
fn delete(cloud: &mut Cloud, call: &Call) -> Reply {
    let id = call.int(0)?;
    super::delete::<User>(cloud, call, Right::Admin, |_, _| {
        if id == 0 {
            Some("oneadmin cannot be deleted.".into())
        } else {
            None
        }
    })?;
    for group in cloud.platform.groups.iter_mut() {
        group.admins.remove(&id);
    }
    Ok(id.into())
}
