//! The arguments of an ACL rule.

use tfplugin::{Attr, Model};

use super::syntax;
use crate::arguments::Identity;

/// A rule that gives users rights beyond what objects' own permissions do. Rules only allow: none
/// can take a right away.
#[derive(Clone, Default, Model)]
pub struct Acl {
    #[flatten]
    pub identity: Identity,
    /// Whom it is for: `#ID` for a user, `@ID` for a group's members, or `*` for everyone.
    #[arg(required, check = |text| syntax::user(text).map(drop), same = |a, b| same(syntax::user, a, b), on_change = Replace)]
    pub user: Attr<String>,
    /// Kinds of object joined by `+`, a slash, and which of them: `#ID` for one, `@ID` for a
    /// group's, `%ID` for a cluster's, or `*` for all. An example is `"VM+IMAGE/@100"`.
    ///
    /// The kinds are `VM`, `HOST`, `NET`, `IMAGE`, `USER`, `TEMPLATE`, `GROUP`, `ACL`, `DATASTORE`,
    /// `CLUSTER`, `DOCUMENT`, `ZONE`, `SECGROUP`, `VDC`, `VROUTER`, `MARKETPLACE`,
    /// `MARKETPLACEAPP`, `VMGROUP`, `VNTEMPLATE` and `BACKUPJOB`.
    #[arg(required, check = |text| syntax::resource(text).map(drop), same = |a, b| same(syntax::resource, a, b), on_change = Replace)]
    pub resource: Attr<String>,
    /// Any of `USE`, `MANAGE`, `ADMIN` and `CREATE`, joined by `+`.
    #[arg(required, check = |text| syntax::rights(text).map(drop), same = |a, b| same(syntax::rights, a, b), on_change = Replace)]
    pub rights: Attr<String>,
    /// Where it holds: `#ID` for one zone, or `*` for all. Unset, it is the provider's zone.
    #[arg(check = |text| syntax::zone(text).map(drop), same = |a, b| same(syntax::zone, a, b), on_change = Replace)]
    pub zone: Attr<String>,
}

fn same(parse: fn(&str) -> Result<u64, String>, a: &str, b: &str) -> bool {
    parse(a).is_ok_and(|mask| parse(b) == Ok(mask))
}
