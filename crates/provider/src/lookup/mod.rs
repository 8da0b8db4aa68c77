//! Finding objects. One filter engine serves every data source, list resource and command.
//!
//! A [`Subject`] in `kinds` lists its objects as [`Candidate`]s, and [`Criteria`] choose among them.
//! What a lookup returns is what importing the object would give, so nothing is declared twice.

mod candidate;
mod criteria;
mod explain;
mod finder;
mod kinds;
mod list;
mod order;
mod shape;
mod source;
mod subject;
mod version;

pub use candidate::{Candidate, Standing};
pub use criteria::Criteria;
pub use finder::{AT_ONCE, Finder};
pub use kinds::{made_by_services, subjects};
pub use subject::{Age, Subject};
use tfplugin::Plugin;

/// Adds every data source and list resource. The resources must be registered already.
pub fn register(mut plugin: Plugin) -> Plugin {
    for subject in subjects() {
        if subject.is_primary() && plugin.surveyor(subject.resource).is_some() {
            plugin = plugin.list_resource(subject.resource, list::Importable::new(subject));
        }
        if let Some(name) = subject.singular {
            let finder = Finder::new(&plugin, subject);
            plugin = plugin.dynamic_data_source(name, source::One::new(finder));
        }
        if let Some(plural) = &subject.plural {
            let finder = Finder::new(&plugin, subject);
            plugin = plugin.dynamic_data_source(plural.name, source::Many::new(finder, plural));
        }
    }
    plugin.data_source::<version::Version>()
}
