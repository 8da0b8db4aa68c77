//! IDs that know which kind of object they name.

use std::{cmp::Ordering, fmt, hash, marker::PhantomData, num::ParseIntError, str::FromStr};

use crate::kind;

/// The ID of an object of kind `K`. Zero is an ID like any other.
pub struct Id<K>(u32, PhantomData<fn() -> K>);

impl<K> Id<K> {
    /// The ID with this number.
    pub const fn new(number: u32) -> Self {
        Self(number, PhantomData)
    }

    /// The ID's number.
    pub const fn get(self) -> u32 {
        self.0
    }
}

// Deriving these would demand the same traits of `K`.
impl<K> Copy for Id<K> {}

impl<K> Clone for Id<K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K> Eq for Id<K> {}

impl<K> PartialEq for Id<K> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<K> Ord for Id<K> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

impl<K> PartialOrd for Id<K> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<K> hash::Hash for Id<K> {
    fn hash<H: hash::Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<K> fmt::Debug for Id<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl<K> fmt::Display for Id<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl<K> FromStr for Id<K> {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim().parse().map(Self::new)
    }
}

impl<K> From<u32> for Id<K> {
    fn from(number: u32) -> Self {
        Self::new(number)
    }
}

impl<K> From<Id<K>> for u32 {
    fn from(id: Id<K>) -> Self {
        id.0
    }
}

impl<K> serde::Serialize for Id<K> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u32(self.0)
    }
}

impl<'de, K> serde::Deserialize<'de> for Id<K> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        u32::deserialize(deserializer).map(Self::new)
    }
}

macro_rules! aliases {
    ($($alias:ident = $kind:ident),* $(,)?) => {$(
        #[doc = concat!("The ID of a [`kind::", stringify!($kind), "`].")]
        pub type $alias = Id<kind::$kind>;
    )*};
}

aliases! {
    ApplianceId = Appliance,
    BackupJobId = BackupJob,
    ClusterId = Cluster,
    DatastoreId = Datastore,
    DocumentId = Document,
    GroupId = Group,
    HookId = Hook,
    HostId = Host,
    ImageId = Image,
    MarketplaceId = Marketplace,
    NetworkId = Network,
    NetworkTemplateId = NetworkTemplate,
    RouterId = Router,
    SecurityGroupId = SecurityGroup,
    ServiceId = Service,
    ServiceTemplateId = ServiceTemplate,
    UserId = User,
    VdcId = Vdc,
    VmGroupId = VmGroup,
    VmId = Vm,
    VmTemplateId = VmTemplate,
    ZoneId = Zone,
}
