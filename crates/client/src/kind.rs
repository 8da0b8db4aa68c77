//! The kinds of object that oned keeps, and which of the common calls each supports.

use std::{fmt::Debug, hash::Hash};

/// A kind of object.
pub trait Kind: Copy + Debug + Ord + Hash + Send + Sync + 'static {
    /// What people call it: "virtual machine".
    const NOUN: &'static str;
    /// Its part of a method's name: the `vm` of `one.vm.info`.
    const API: &'static str;
    /// The XML element that describes one.
    const ELEMENT: &'static str;
    /// The common calls that it has, beside `info` and `update`.
    const CALLS: &'static [Call];
    /// The number that tells it from other documents, if it is kept as one.
    const DOCUMENT_TYPE: Option<i32> = None;

    /// Whether objects of this kind have `call`.
    fn supports(call: Call) -> bool {
        Self::CALLS.contains(&call)
    }
}

/// A call that many kinds have, but not all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    /// `rename`.
    Rename,
    /// `chmod` and `chown`.
    Own,
    /// `lock` and `unlock`.
    Lock,
    /// `delete`.
    Delete,
    /// A pool listing that takes an owner filter and a range of IDs.
    Filter,
}

macro_rules! kinds {
    ($($kind:ident: $noun:literal, $api:literal, $element:literal, [$($call:ident),*] $(, $type:literal)?;)*) => {$(
        #[doc = concat!("The kind of every ", $noun, ".")]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $kind;

        impl Kind for $kind {
            const NOUN: &'static str = $noun;
            const API: &'static str = $api;
            const ELEMENT: &'static str = $element;
            const CALLS: &'static [Call] = &[$(Call::$call),*];
            $(const DOCUMENT_TYPE: Option<i32> = Some($type);)?
        }
    )*};
}

kinds! {
    Appliance: "marketplace appliance", "marketapp", "MARKETPLACEAPP", [Rename, Own, Lock, Delete, Filter];
    BackupJob: "backup job", "backupjob", "BACKUPJOB", [Rename, Own, Lock, Delete, Filter];
    Cluster: "cluster", "cluster", "CLUSTER", [Rename, Delete];
    Datastore: "datastore", "datastore", "DATASTORE", [Rename, Own, Delete];
    Document: "document", "document", "DOCUMENT", [Rename, Own, Lock, Delete, Filter];
    Group: "group", "group", "GROUP", [Delete];
    Hook: "hook", "hook", "HOOK", [Rename, Lock, Delete, Filter];
    Host: "host", "host", "HOST", [Rename, Delete];
    Image: "image", "image", "IMAGE", [Rename, Own, Lock, Delete, Filter];
    Marketplace: "marketplace", "market", "MARKETPLACE", [Rename, Own, Delete];
    Network: "virtual network", "vn", "VNET", [Rename, Own, Lock, Delete, Filter];
    NetworkTemplate: "virtual network template", "vntemplate", "VNTEMPLATE", [Rename, Own, Lock, Delete, Filter];
    Router: "virtual router", "vrouter", "VROUTER", [Rename, Own, Lock, Delete, Filter];
    SecurityGroup: "security group", "secgroup", "SECURITY_GROUP", [Rename, Own, Delete, Filter];
    Service: "service", "document", "DOCUMENT", [Rename, Own, Lock, Delete, Filter], 100;
    ServiceTemplate: "service template", "document", "DOCUMENT", [Rename, Own, Lock, Delete, Filter], 101;
    User: "user", "user", "USER", [Delete];
    Vdc: "virtual data center", "vdc", "VDC", [Rename, Delete];
    Vm: "virtual machine", "vm", "VM", [Rename, Own, Lock, Filter];
    VmGroup: "virtual machine group", "vmgroup", "VM_GROUP", [Rename, Own, Lock, Delete, Filter];
    VmTemplate: "template", "template", "VMTEMPLATE", [Rename, Own, Lock, Delete, Filter];
    Zone: "zone", "zone", "ZONE", [Rename, Delete];
}

pub(crate) fn same<A: Kind, B: Kind>() -> bool {
    A::API == B::API
}

pub(crate) fn method<K: Kind>(verb: &str) -> String {
    format!("one.{}.{verb}", K::API)
}
