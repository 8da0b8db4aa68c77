//! What a VM's declarations cannot check by themselves.

use tfplugin::{Diagnostic, Diagnostics, Path};

use super::{VirtualMachine, boot, persistent_copies};
use crate::arguments::vm_spec::context;
use crate::framework::pairs;

impl VirtualMachine {
    pub(super) fn check(&self, diagnostics: &mut Diagnostics) {
        let vm_sections = &self.machine.vm_sections;
        vm_sections.validate(diagnostics);
        self.machine
            .fixed_hardware
            .validate(&self.machine.capacity, diagnostics);
        self.machine.passthrough.validate(diagnostics);
        let plain = pairs(&vm_sections.context).map(|pair| ("context", pair));
        for (name, (key, value)) in
            plain.chain(pairs(&vm_sections.context_wo).map(|pair| ("context_wo", pair)))
        {
            if let Err(reason) = context::variables(key, value) {
                diagnostics.push(Diagnostic::invalid(
                    Path::from(name).key(key),
                    format!("{reason} {}", context::way_round(key)),
                ));
            }
        }
        if let Some(Err(entry)) = vm_sections
            .os
            .items()
            .first()
            .map(|os| boot::parse(os.boot.text()))
        {
            let detail = format!(
                "{entry:?} is not a device. Join entries such as disk0 and nic0 with commas."
            );
            diagnostics.push(Diagnostic::invalid(
                Path::from("os").index(0).attribute("boot"),
                detail,
            ));
        }
        self.machine.placement.validate(diagnostics);
        persistent_copies::validate(self, diagnostics);
        self.machine.disks.validate(diagnostics);
        self.networking.validate(diagnostics);
    }
}
