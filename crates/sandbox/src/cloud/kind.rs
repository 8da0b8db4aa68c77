//! The kinds of object, and the names that the server has for each.

macro_rules! kinds {
    ($($kind:ident: $label:literal, $noun:literal, $element:literal, $prefix:literal;)*) => {
        /// In the order of their bits in an ACL rule.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Kind {
            $($kind,)*
        }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$kind),*];

            /// The name in ACL rules and refusals.
            pub fn label(self) -> &'static str {
                match self { $(Self::$kind => $label,)* }
            }

            /// The name in other messages.
            pub fn noun(self) -> &'static str {
                match self { $(Self::$kind => $noun,)* }
            }

            /// The root element of its XML.
            pub fn element(self) -> &'static str {
                match self { $(Self::$kind => $element,)* }
            }

            /// The middle word of its methods.
            pub fn prefix(self) -> &'static str {
                match self { $(Self::$kind => $prefix,)* }
            }
        }
    };
}

kinds! {
    Vm: "VM", "virtual machine", "VM", "vm";
    Host: "HOST", "host", "HOST", "host";
    Network: "NET", "virtual network", "VNET", "vn";
    Image: "IMAGE", "image", "IMAGE", "image";
    User: "USER", "user", "USER", "user";
    Template: "TEMPLATE", "virtual machine template", "VMTEMPLATE", "template";
    Group: "GROUP", "group", "GROUP", "group";
    Acl: "ACL", "ACL", "ACL", "acl";
    Datastore: "DATASTORE", "datastore", "DATASTORE", "datastore";
    Cluster: "CLUSTER", "cluster", "CLUSTER", "cluster";
    Document: "DOCUMENT", "document", "DOCUMENT", "document";
    Zone: "ZONE", "zone", "ZONE", "zone";
    SecurityGroup: "SECGROUP", "security group", "SECURITY_GROUP", "secgroup";
    Vdc: "VDC", "VDC", "VDC", "vdc";
    Router: "VROUTER", "virtual router", "VROUTER", "vrouter";
    Marketplace: "MARKETPLACE", "marketplace", "MARKETPLACE", "market";
    Appliance: "MARKETPLACEAPP", "marketplaceapp", "MARKETPLACEAPP", "marketapp";
    VmGroup: "VMGROUP", "vm group", "VM_GROUP", "vmgroup";
    NetworkTemplate: "VNTEMPLATE", "virtual network template", "VNTEMPLATE", "vntemplate";
    Hook: "HOOK", "hook", "HOOK", "hook";
    BackupJob: "BACKUPJOB", "backup job", "BACKUPJOB", "backupjob";
}

impl Kind {
    /// Its bit in the resource part of an ACL rule.
    pub fn bit(self) -> u64 {
        1 << (36 + self as u32)
    }
}
