//! An image to create.

use super::yes_no;
use crate::{ImageType, Template};

/// An image to create.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct ImageSpec(Template);

impl ImageSpec {
    /// An empty data block of `mib` MiB.
    pub fn empty(name: &str, mib: u64) -> Self {
        Self(Template::new().with("NAME", name).with("SIZE", mib)).image_type(ImageType::Datablock)
    }

    /// A copy of the file at a URL, or at a path on the front-end.
    pub fn from_path(name: &str, path: &str) -> Self {
        Self(Template::new().with("NAME", name).with("PATH", path))
    }

    /// What it is for.
    pub fn image_type(self, image_type: ImageType) -> Self {
        Self(self.0.with("TYPE", image_type.name()))
    }

    /// Whether VMs write to the image itself instead of a copy.
    pub fn persistent(self, persistent: bool) -> Self {
        Self(self.0.with("PERSISTENT", yes_no(persistent)))
    }

    /// The format of an empty image, such as `qcow2`.
    pub fn format(self, format: &str) -> Self {
        Self(self.0.with("FORMAT", format))
    }

    /// Sets any attribute.
    pub fn attribute(self, key: &str, value: impl ToString) -> Self {
        Self(self.0.with(key, value))
    }
}

impl From<ImageSpec> for Template {
    fn from(spec: ImageSpec) -> Self {
        spec.0
    }
}
