//! Owners, permissions and locks.

use std::{fmt, str::FromStr};

use crate::{Element, Error, GroupId, UserId};

/// The user and group that an object belongs to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    /// The user's ID.
    pub uid: UserId,
    /// The group's ID.
    pub gid: GroupId,
    /// The user's name.
    pub uname: String,
    /// The group's name.
    pub gname: String,
}

impl Owner {
    pub(crate) fn of(object: &Element) -> Option<Self> {
        Some(Self {
            uid: object.parsed("UID")?,
            gid: object.parsed("GID")?,
            uname: object.field("UNAME").unwrap_or_default().to_owned(),
            gname: object.field("GNAME").unwrap_or_default().to_owned(),
        })
    }
}

/// Use (4), manage (2) and admin (1) rights for the owner, the group and others: `640`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Permissions(u16);

impl Permissions {
    const FIELDS: [&str; 9] = [
        "OWNER_U", "OWNER_M", "OWNER_A", "GROUP_U", "GROUP_M", "GROUP_A", "OTHER_U", "OTHER_M",
        "OTHER_A",
    ];

    pub(super) fn of(permissions: &Element) -> Self {
        let bit = |field| u16::from(permissions.field(field) == Some("1"));
        Self(
            Self::FIELDS
                .into_iter()
                .fold(0, |bits, field| bits << 1 | bit(field)),
        )
    }

    /// Each right as 0 or 1, in the order that `chmod` takes them.
    pub(crate) fn bits(self) -> [i32; 9] {
        std::array::from_fn(|place| i32::from(self.0 >> (8 - place) & 1))
    }
}

impl fmt::Display for Permissions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:03o}", self.0)
    }
}

impl fmt::Debug for Permissions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Permissions {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match u16::from_str_radix(text, 8) {
            Ok(bits) if text.len() == 3 && !text.starts_with('+') => Ok(Self(bits)),
            _ => Err(Error::Invalid(format!(
                "permissions are three digits from 0 to 7, such as \"640\", not {text:?}"
            ))),
        }
    }
}

/// The least demanding kind of operation that a lock blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LockLevel {
    /// Blocks use, management and administration.
    Use = 1,
    /// Blocks management and administration.
    Manage = 2,
    /// Blocks administration.
    Admin = 3,
    /// The same as [`Use`](Self::Use), which is how it reads back.
    All = 4,
}

impl LockLevel {
    const LEVELS: [Self; 4] = [Self::Use, Self::Manage, Self::Admin, Self::All];

    /// The server's name for it: `USE`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Use => "USE",
            Self::Manage => "MANAGE",
            Self::Admin => "ADMIN",
            Self::All => "ALL",
        }
    }

    /// The server's number for it.
    pub fn number(self) -> i32 {
        self as i32
    }

    fn find(wanted: impl Fn(Self) -> bool) -> Option<Self> {
        Self::LEVELS.into_iter().find(|level| wanted(*level))
    }

    pub(super) fn from_number(number: i32) -> Option<Self> {
        Self::find(|level| level.number() == number)
    }
}

impl fmt::Display for LockLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for LockLevel {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::find(|level| level.name().eq_ignore_ascii_case(text)).ok_or_else(|| {
            Error::Invalid(format!(
                "a lock level is USE, MANAGE, ADMIN or ALL, not {text:?}"
            ))
        })
    }
}
