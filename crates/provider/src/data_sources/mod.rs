//! Finding objects. The runtime's filter serves every data source, list resource and command.
//!
//! A [`LookupKind`] in `kinds` lists its objects as [`Entry`]s, and [`Criteria`] choose among them.
//! What a data source returns is what importing the object would give, so nothing is declared twice.

mod criteria;
mod entry;
mod finder;
mod kind;
mod kinds;
mod list;
mod order;
mod outputs;
mod source;
mod version;

pub use criteria::Criteria;
pub use entry::{Entry, Ownership};
pub use finder::{AT_ONCE, Finder};
pub use kind::{Freshness, LookupKind};
pub use kinds::{lookup_kinds, made_by_services};
use tfplugin::Plugin;

/// Adds every data source and list resource. The resources must be registered already.
pub fn register(mut plugin: Plugin) -> Plugin {
    for lookup_kind in lookup_kinds() {
        if lookup_kind.is_primary() && plugin.surveyor(lookup_kind.resource).is_some() {
            plugin = plugin.list_resource(lookup_kind.resource, list::Importable::new(lookup_kind));
        }
        if let Some(name) = lookup_kind.singular {
            let finder = Finder::new(lookup_kind, plugin.surveyor(lookup_kind.resource));
            plugin = plugin.dynamic_data_source(name, source::One::new(finder));
        }
        if let Some(plural) = &lookup_kind.plural {
            let finder = Finder::new(lookup_kind, plugin.surveyor(lookup_kind.resource));
            plugin = plugin.dynamic_data_source(plural.name, source::Many::new(finder, plural));
        }
    }
    plugin.data_source::<version::Version>()
}
