//! Finds one.

use opennebula_client::kind;
use tfplugin::Object;

use crate::lookup::{Criteria, Lookup};

/// Finds exactly one image.
#[derive(Clone, Default, Object)]
pub struct ImageLookup {
    #[flatten]
    criteria: Criteria,
}

impl Lookup for ImageLookup {
    type Kind = kind::Image;

    const NAME: &'static str = "opennebula_image";
}
