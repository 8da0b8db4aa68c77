//! Map arguments.

/// A map argument.
pub type Pairs = std::collections::BTreeMap<String, String>;

/// The pairs of a map argument; none if it is unset or unknown.
pub fn pairs(map: &tfplugin::Attr<Pairs>) -> impl Iterator<Item = (&String, &String)> {
    map.get().into_iter().flatten()
}
