//! VMs and what they are made of.

mod vm_template;

pub use vm_template::VmTemplate;

use crate::cloud::{Methods, Pool};

pub struct Compute {
    pub templates: Pool<VmTemplate>,
}

impl Compute {
    pub fn new() -> Self {
        Self {
            templates: Pool::default(),
        }
    }
}

pub fn register(methods: &mut Methods) {
    vm_template::register(methods);
}
