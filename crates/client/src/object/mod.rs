//! Objects as the server describes them: what all kinds share, and typed views of the rest.

/// Declares an enum for numbers that the server sends, to which a newer server may add.
macro_rules! numbered {
    ($(#[$doc:meta])* $type:ident { $($variant:ident = $number:literal $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $type {
            $(#[doc = concat!("`", $name, "`, number ", $number, ".")] $variant,)*
            /// A number that this client does not know.
            Other(i32),
        }

        impl $type {
            /// The value that the server means by `number`.
            pub fn from_number(number: i32) -> Self {
                match number {
                    $($number => Self::$variant,)*
                    other => Self::Other(other),
                }
            }

            /// The value with this name, in any case.
            pub fn from_name(name: &str) -> Option<Self> {
                match name.to_ascii_uppercase().as_str() {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// The server's number for it.
            pub fn number(self) -> i32 {
                match self {
                    $(Self::$variant => $number,)*
                    Self::Other(number) => number,
                }
            }

            /// The server's name for it, or `OTHER`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                    Self::Other(_) => "OTHER",
                }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self {
                    Self::Other(number) => write!(f, "number {number}"),
                    known => f.write_str(known.name()),
                }
            }
        }
    };
}

mod access;
mod device;
mod host;
mod image;
mod network;
mod security_group;
mod service;
mod vdc;
mod vm;
mod vm_state;
mod vm_summary;

use std::{fmt, str::FromStr, sync::Arc};

pub use access::{LockLevel, Owner, Permissions};
pub use device::{Disk, DiskId, DiskSnapshot, DiskSnapshotId, Nic, NicId, Snapshot, SnapshotId};
pub use host::{HostCapacity, HostState};
pub use image::{ImageState, ImageType};
pub use network::{AddressRange, Holder, Lease, NetworkState};
pub use service::{RoleState, ServiceNetwork, ServiceRole, ServiceState, ServiceStatus};
pub use vm::History;
pub use vm_state::{LcmState, VmState};
pub use vm_summary::VmSummary;

use crate::{Element, Error, Id, Kind, Result, Template, kind};

/// What the server writes into a template for a moment, and must never be written back.
const TRANSIENT: [&str; 1] = ["VNET_UPDATE"];

/// An object of kind `K`, as it was when it was read.
#[derive(Clone)]
pub struct Object<K> {
    /// Its ID.
    pub id: Id<K>,
    /// Its name, which need not be unique.
    pub name: String,
    /// Who owns it, for kinds that have owners.
    pub owner: Option<Owner>,
    /// Who may use, manage and administer it, for kinds that have owners.
    pub permissions: Option<Permissions>,
    /// Its lock, if it is locked.
    pub lock: Option<LockLevel>,
    /// Its `TEMPLATE`.
    pub template: Template,
    user_template: Template,
    xml: Arc<Element>,
}

impl<K: Kind> Object<K> {
    /// Parses what the kind's `info` call answers.
    pub fn from_xml(xml: &str) -> Result<Self> {
        let bad = |reason| Error::bad_reply(&kind::method::<K>("info"), reason);
        let xml = Element::parse(xml).map_err(bad)?;
        if K::DOCUMENT_TYPE.is_some_and(|ours| xml.parsed("TYPE") != Some(ours)) {
            let id = xml.field("ID").unwrap_or_default();
            return Err(Error::Invalid(format!(
                "document {id} is not a {}",
                K::NOUN
            )));
        }
        let id = match xml.parsed("ID") {
            Some(id) if xml.name() == K::ELEMENT => id,
            _ => return Err(bad(format!("it describes no {}", K::NOUN))),
        };
        let template = |name| xml.child(name).map(Template::from).unwrap_or_default();
        Ok(Self {
            id,
            name: xml.field("NAME").unwrap_or_default().to_owned(),
            owner: Owner::of(&xml),
            permissions: xml.child("PERMISSIONS").map(Permissions::of),
            lock: xml.parsed("LOCK/LOCKED").and_then(LockLevel::from_number),
            template: template("TEMPLATE"),
            user_template: template("USER_TEMPLATE"),
            xml: Arc::new(xml),
        })
    }

    /// The template that [`update`](crate::Client::update) writes, ready to edit and send back.
    pub fn editable(&self) -> Template {
        let mut template = self.written().clone();
        template.retain(|attribute| !TRANSIENT.contains(&attribute.name()));
        template
    }

    /// The last error that the server noted on the object. It outlives later successes.
    pub fn error(&self) -> Option<&str> {
        let template = self.written();
        let error = template
            .get("ERROR")
            .or_else(|| template.vector("ERROR")?.get("MESSAGE"));
        error.filter(|text| !text.is_empty())
    }

    /// The whole description, for what has no accessor.
    pub fn xml(&self) -> &Element {
        &self.xml
    }

    /// The text at a path such as `LOCK/OWNER`, which may be empty.
    pub fn field(&self, path: &str) -> Option<&str> {
        self.xml.field(path)
    }

    /// The value at a path, if it is there and is a `T`. The server's `-1` is no [`Id`].
    pub fn parsed<T: FromStr>(&self, path: &str) -> Option<T> {
        self.xml.parsed(path)
    }

    /// The IDs in a collection such as `CLUSTERS`.
    pub fn ids<Member>(&self, path: &str) -> Vec<Id<Member>> {
        self.xml.ids(path)
    }

    /// Whether this is a VM that has ended, which the server goes on describing.
    pub(crate) fn is_gone(&self) -> bool {
        kind::same::<K, kind::Vm>() && self.number("STATE") == VmState::Done.number()
    }

    /// Whether this is an image or a network that a driver is removing.
    pub(crate) fn is_being_deleted(&self) -> bool {
        let state = self.number("STATE");
        (kind::same::<K, kind::Image>() && state == ImageState::Delete.number())
            || (kind::same::<K, kind::Network>() && state == NetworkState::LockDelete.number())
    }

    /// The text at a path, unless it is empty.
    fn filled(&self, path: &str) -> Option<&str> {
        self.field(path).filter(|text| !text.is_empty())
    }

    /// The number of a state or type; -1, which names none, if it is missing.
    pub(crate) fn number(&self, path: &str) -> i32 {
        self.parsed(path).unwrap_or(-1)
    }

    fn written(&self) -> &Template {
        if kind::same::<K, kind::Vm>() {
            &self.user_template
        } else {
            &self.template
        }
    }
}

impl<K: Kind> fmt::Display for Object<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ({:?})", K::NOUN, self.id, self.name)
    }
}

// The content stays out: it may hold passwords and tokens.
impl<K: Kind> fmt::Debug for Object<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
