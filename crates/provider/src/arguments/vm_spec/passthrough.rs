//! PCI devices of the host.

use tfplugin::{Attr, Diagnostic, Diagnostics, Model, Path};

use crate::framework::{Pairs, checks};

#[derive(Clone, Default, PartialEq, Model)]
pub struct Passthrough {
    /// A device of the host, such as a GPU. Repeat the block for several. They replace the template's.
    #[block(exact, key = "PCI", on_change = Restart)]
    pub pci: Attr<Vec<Pci>>,
}

#[derive(Clone, Default, PartialEq, Model)]
pub struct Pci {
    /// The vendor's ID in hexadecimal, such as `10de`.
    #[arg(ignore_case, check = hexadecimal, key = "VENDOR", on_change = Update)]
    pub vendor: Attr<String>,
    /// The device's ID in hexadecimal.
    #[arg(ignore_case, check = hexadecimal, key = "DEVICE", on_change = Update)]
    pub device: Attr<String>,
    /// The class in hexadecimal, such as `0302` for a 3D controller.
    #[arg(ignore_case, check = hexadecimal, key = "CLASS", on_change = Update)]
    pub class: Attr<String>,
    /// One device by its address on the host, such as `3b:00.0`.
    #[arg(ignore_case, conflicts_with(vendor, device, class), key = "SHORT_ADDRESS", on_change = Update)]
    pub short_address: Attr<String>,
    /// The vGPU profile.
    #[arg(key = "PROFILE", on_change = Update)]
    pub profile: Attr<String>,
    /// Any other attributes of the device.
    #[arg(check_keys = checks::tag_key, key = "*", on_change = Update)]
    pub attributes: Attr<Pairs>,
}

impl Passthrough {
    pub fn validate(&self, diagnostics: &mut Diagnostics) {
        for (index, pci) in self.pci.items().iter().enumerate() {
            if [&pci.vendor, &pci.device, &pci.class, &pci.short_address]
                .into_iter()
                .all(Attr::is_unset)
            {
                let detail = "It needs `vendor`, `device`, `class` or `short_address`.";
                diagnostics.push(Diagnostic::invalid(Path::from("pci").index(index), detail));
            }
        }
    }
}

fn hexadecimal(text: &str) -> Result<(), String> {
    u16::from_str_radix(text, 16)
        .map(drop)
        .map_err(|_| format!("{text:?} is not up to four hexadecimal digits, such as \"10de\"."))
}
