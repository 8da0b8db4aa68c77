//! What every object has: a name, an owner, permissions, perhaps a lock, and a template.

use super::{Id, Right, Session};
use crate::template::Template;
use crate::xml::Xml;

/// The nine permission bits, written in octal as in `chmod`: use, manage and admin for owner, group and others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Permissions(pub u16);

impl Permissions {
    const NAMES: [&str; 9] = [
        "OWNER_U", "OWNER_M", "OWNER_A", "GROUP_U", "GROUP_M", "GROUP_A", "OTHER_U", "OTHER_M",
        "OTHER_A",
    ];

    /// A bit by its place in [`Self::NAMES`], which is also the order of the parameters of chmod.
    pub fn get(self, place: usize) -> bool {
        self.0 & (0o400 >> place) != 0
    }

    pub fn set(&mut self, place: usize, on: bool) {
        self.0 = self.0 & !(0o400 >> place) | if on { 0o400 >> place } else { 0 };
    }

    pub fn grant(self, right: Right, is_owner: bool, is_member: bool) -> bool {
        let offset = match right {
            Right::Use => 0,
            Right::Manage => 1,
            Right::Admin => 2,
            Right::Create => return false,
        };
        is_owner && self.get(offset) || is_member && self.get(3 + offset) || self.get(6 + offset)
    }

    pub fn write(self, xml: &mut Xml) {
        xml.element("PERMISSIONS", |xml| {
            for (place, name) in Self::NAMES.iter().enumerate() {
                xml.text(name, u8::from(self.get(place)));
            }
        });
    }
}

#[derive(Clone, Debug)]
pub struct Lock {
    /// 1 blocks use, 2 management and 3 administration, each with all that is above it.
    pub level: i32,
    pub owner: Id,
    pub time: u64,
    pub request_id: i32,
}

#[derive(Clone, Debug, Default)]
pub struct Meta {
    /// Given by the pool.
    pub id: Id,
    pub name: String,
    pub uid: Id,
    pub gid: Id,
    pub uname: String,
    pub gname: String,
    pub permissions: Permissions,
    pub lock: Option<Lock>,
    /// What `update` writes: TEMPLATE, or for a VM its USER_TEMPLATE.
    pub template: Template,
}

impl Meta {
    /// For an object that a user creates.
    pub fn owned(session: &Session, name: impl Into<String>, template: Template) -> Self {
        let base = if session.is_admin() { 0o777 } else { 0o666 };
        Self {
            id: -1,
            name: name.into(),
            uid: session.uid,
            gid: session.gid,
            uname: session.uname.clone(),
            gname: session.gname.clone(),
            permissions: Permissions(base & !session.umask),
            lock: None,
            template,
        }
    }

    /// For a kind that has no owner, such as a host.
    pub fn unowned(name: impl Into<String>, template: Template) -> Self {
        Self {
            id: -1,
            name: name.into(),
            uid: -1,
            gid: -1,
            template,
            ..Self::default()
        }
    }

    /// Writes ID, UID, GID, UNAME, GNAME and NAME.
    pub fn write_identity(&self, xml: &mut Xml) {
        xml.text("ID", self.id)
            .text("UID", self.uid)
            .text("GID", self.gid);
        xml.text("UNAME", &self.uname)
            .text("GNAME", &self.gname)
            .text("NAME", &self.name);
    }

    pub fn write_lock(&self, xml: &mut Xml) {
        if let Some(lock) = &self.lock {
            xml.element("LOCK", |xml| {
                xml.text("LOCKED", lock.level).text("OWNER", lock.owner);
                xml.text("TIME", lock.time).text("REQ_ID", lock.request_id);
            });
        }
    }

    /// Writes the identity, LOCK and PERMISSIONS, with which most kinds begin.
    pub fn write_head(&self, xml: &mut Xml) {
        self.write_identity(xml);
        self.write_lock(xml);
        self.permissions.write(xml);
    }
}

pub fn check_name(name: &str) -> Result<(), String> {
    if name.is_empty() {
        Err("Invalid NAME, it cannot be empty".into())
    } else if let Some(bad) = name
        .chars()
        .find(|&c| "\"#$&'/:;<>\\{|}".contains(c) || ('\t'..='\r').contains(&c))
    {
        Err(format!("Invalid NAME, char '{bad}' is not allowed"))
    } else if name.len() > 128 {
        Err("Invalid NAME, max length is 128 chars".into())
    } else {
        Ok(())
    }
}
